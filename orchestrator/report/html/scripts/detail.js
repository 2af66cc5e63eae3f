// Everything about one test, as the contents of the dialog.

const card = (title, ...parts) => html("div", { class: "card" }, title && html("h3", {}, title), ...parts);
const paragraph = (...parts) => html("p", {}, ...parts);
const spaced = (parts) => parts.flatMap((part) => [part, " "]);

function facts(entries) {
  const known = Object.entries(entries).filter(([, value]) => value && [value].flat().length);
  return html("dl", { class: "facts" }, known.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)]));
}

/** `fitted(draw)` gives a place for a chart, in which `draw(width)` is called once the width is known. */
function detailCards(test, detail, fitted) {
  const ran = detail.runs.length > 0;
  return [
    summaryCard(test, detail),
    detail.failure && failureCard(detail.failure),
    explanationCard(test, detail),
    detail.cases.length > 0 && casesCard(test, detail),
    detail.onsets.map(onsetCard),
    ran ? historyCard(detail, fitted) : card("History", paragraph(dim("No run is recorded.")), unrecordedNote(detail)),
    ran && html("div", { class: "tiles" }, rateCard(test, detail, fitted), durationCard(detail, fitted)),
    ran && html("div", { class: "tiles" }, detail.paths.map((path) => pathCard(path, detail, fitted))),
    detail.pastFailures.length > 0 && pastFailuresCard(detail.pastFailures),
  ];
}

function summaryCard(test, detail) {
  const { since, mute, cost } = detail;
  const change = [
    detail.previousState !== test.state && `was ${words(detail.previousState)} before this command`,
    since.time && `since ${moment(since.time)}`,
    since.reason,
  ];
  const { declarations } = test;
  const statement = (key, show) => (node) =>
    node[key] && html("div", {}, show(node[key]), node.members && dim(" from ", searchLink(node.label)));
  const stated = (key, show) => declarations.map(statement(key, show)).filter(Boolean);
  const dependencies = new Set(declarations.flatMap((node) => node.dependsOn ?? []));
  return card(
    "",
    facts({
      Result: [badge(test.result), " ", test.blocking && !data.fromHistory ? "blocks: " : "", detail.reason],
      State: [spaced([test.state, ...test.tags].map(badge)), change.filter(Boolean).join("; ")],
      Asserts: stated("assertion", String),
      Requirement: stated("requirement", searchLink),
      "Depends on": spaced([...dependencies].map(declarationLink)),
      Owner: test.owners.join(", "),
      Muted: mute && `until ${mute.until}: ${mute.reason}`,
      Upkeep: detail.advice,
      "Flakes cost": cost.builds && counted(cost.builds, "red build") + (cost.time ? ` and ${duration(cost.time)}` : ""),
      "Last recorded": detail.lastRun && moment(detail.lastRun),
    }),
    detail.commands.map(command),
  );
}

/** What `explain` last found, and how the test has done since its fix. */
function explanationCard(test, { explanation, fix }) {
  if (!explanation && !fix) return null;
  const isProved = fix && test.state === "stable";
  return card(
    [isProved ? "Why it flaked " : "Why it flakes ", explanation && dim(`as of ${moment(explanation.time)}`)],
    facts({
      Cause: explanation ? [explanation.text, html("div", {}, explanation.meaning)] : "It was not explained.",
      "Usual fix": !fix && explanation.fix,
      "Its fix": fix && `${isProved ? "proved" : "not yet proved"}: ${fix}`,
    }),
  );
}

const unrecordedNote = ({ unrecorded }) =>
  unrecorded > 0 && paragraph(dim(`This command made ${counted(unrecorded, "run")} that the history does not hold.`));

function failureCard({ signature, error, cases, moreCases, tail, log }) {
  if (!(signature || error || cases.length || tail || log)) return null;
  const more = moreCases ? `and ${number(moreCases)} more` : "";
  return card(
    ["Failure ", signature && dim(`signature ${signature}`)],
    error && html("p", { class: "error" }, error),
    cases.length > 0 && html("p", { class: "cases" }, dim("Failing cases "), spaced(cases.map(code)), more),
    tail && html("pre", { class: "log", tabindex: 0 }, code(tail)),
    log && paragraph(dim("Whole log: ", log)),
    data.fromHistory && !log && paragraph(dim("The history keeps no logs. The report of a run has them.")),
  );
}

function casesCard(test, { cases, moreCases }) {
  const row = ({ name, runs, failures, muted, rate, interval, first, last, error }) =>
    html(
      "tr",
      {},
      html("td", { class: "cases" }, code(name), muted && [" ", badge("muted")], error && paragraph(dim(error))),
      html("td", { class: "number" }, `${number(failures)} of ${number(runs)}`),
      html("td", { class: "number" }, rate && [percent(rate), paragraph(dim(interval.map(percent).join(" to ")))]),
      [first, last].map((time) => html("td", { class: "wide" }, time && moment(time))),
    );
  const headings = { Case: "", Failed: "number", "Flake rate": "number", First: "wide", Last: "wide" };
  const head = html("tr", {}, Object.entries(headings).map(([name, kind]) => html("th", { class: kind }, name)));
  return card(
    ["Cases that have failed ", test.owners.length > 0 && dim(`owned by ${test.owners.join(", ")}`)],
    html("table", { id: "cases" }, html("thead", {}, head), html("tbody", {}, cases.map(row))),
    moreCases > 0 && paragraph(dim(`and ${number(moreCases)} more`)),
  );
}

function onsetCard({ kind, good, bad, passedAtBad, command: bisect }) {
  let range = ["No later than ", code(bad), ". The history shows no good commit before that."];
  if (good) range = [kind === "flake" ? "Most likely after " : "After ", code(good), ", and no later than ", code(bad), "."];
  if (passedAtBad) range = ["At ", code(bad), ", where it had passed before. Look at uncommitted changes, or the machine."];
  return card(`Began to ${kind}`, paragraph(range), bisect && command(bisect));
}

function historyCard(detail, fitted) {
  const spans = commitSpans(detail.runs).reverse();
  const cell = (content, kind = "number") => html("td", { class: kind }, content);
  const row = ({ commit, time, runs, failures }) =>
    html("tr", {}, cell(code(commit || "unknown"), ""), cell(time && moment(time), "wide"), cell(number(runs)), cell(number(failures)));
  const headings = { Commit: "", "Tested around": "wide", Runs: "number", Failures: "number" };
  const head = html("tr", {}, Object.entries(headings).map(([name, kind]) => html("th", { class: kind }, name)));
  const table = html("table", {}, html("thead", {}, head), html("tbody", {}, spans.map(row)));
  return card(
    ["History ", dim(`${counted(detail.runs.length, "run")}, oldest first; a tick marks each commit`)],
    fitted((width) => historyStrip(detail, width)),
    stripLegend(detail),
    unrecordedNote(detail),
    remembered(html("details", {}, html("summary", {}, "Runs by commit"), table), "commits"),
  );
}

function rateCard(test, { interval, marks }, fitted) {
  if (test.rate === null) return card("Flake rate", paragraph(dim("Unknown: it has neither passed nor flaked.")));
  const runs = test.flakes + test.passes;
  const remarks = [
    `${number(test.flakes)} of ${counted(runs, "run")}.`,
    `${percent(data.significance)} interval: ${interval.map(percent).join(" to ")}.`,
    test.flakes > marks.split("f").length - 1 && "It is flaky, so failures on inputs that never passed count too.",
    runs < test.runs && `Left out: ${counted(test.runs - runs, "failure")} that flakiness does not explain.`,
  ];
  return card(
    "Flake rate",
    html("p", { class: "figure" }, percent(test.rate)),
    paragraph(dim(remarks.filter(Boolean).join(" "))),
    fitted((width) => intervalChart(test.rate, interval, width)),
  );
}

function durationCard(detail, fitted) {
  const { timing } = detail;
  if (!timing) return card("Duration", paragraph(dim("None is recorded.")));
  const figures = `Median ${duration(timing.median)}, 95th percentile ${duration(timing.p95)}, newest ${duration(timing.newest)}.`;
  const key = detail.runs.some((run) => run.mark !== "p") && " A cross is a failure.";
  return card("Duration", fitted((width) => durationChart(detail, width)), paragraph(dim(figures, key)));
}

const pathCard = (path, { marks }, fitted) =>
  card(path.title, paragraph(dim(path.caption)), fitted((width) => sprtChart(path, marks, width)));

function pastFailuresCard(failures) {
  const entry = ({ signature, count, cases, commit }) =>
    html(
      "li",
      { class: "cases" },
      dim(`${counted(count, "time")}, signature ${signature}${commit ? `, last at ${commit}` : ""} `),
      spaced(cases.map(code)),
    );
  return card("Its commonest failures", html("ul", {}, failures.map(entry)));
}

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
    detail.explanation && explanationCard(detail.explanation),
    detail.cases.length > 0 && casesCard(test, detail),
    detail.onsets.map(onsetCard),
    ran ? historyCard(detail, fitted) : card("History", paragraph(dim("No run is recorded."))),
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
  const stated = (key) => [...new Set(test.wrappers.map((wrapper) => wrapper[key]).filter(Boolean))];
  const dependencies = test.wrappers.flatMap((wrapper) => wrapper.dependsOn);
  return card(
    "",
    facts({
      Result: [badge(test.result), " ", test.blocking && !data.fromHistory ? "blocks: " : "", detail.reason],
      State: [spaced([test.state, ...test.tags].map(badge)), change.filter(Boolean).join("; ")],
      Asserts: stated("assertion").join("\n"),
      Requirement: stated("requirement").join(", "),
      "Depends on": spaced(dependencies.map((label) => labelLink(nodes.get(label)?.test ?? label))),
      Owner: test.owners.join(", "),
      Muted: mute && `until ${mute.until}: ${mute.reason}`,
      "Its fix": detail.fix,
      Upkeep: detail.advice,
      "Flakes cost": cost.builds && counted(cost.builds, "red build") + (cost.time ? ` and ${duration(cost.time)}` : ""),
      "Newest run": detail.lastRun && moment(detail.lastRun),
    }),
    detail.commands.map(command),
  );
}

function explanationCard({ time, text, meaning, fix }) {
  return card(["Why it flakes ", dim(`as of ${moment(time)}`)], paragraph(text), paragraph(meaning, " ", dim(fix)));
}

function failureCard({ signature, error, cases, moreCases, tail, log }) {
  if (!(signature || error || cases.length || tail || log)) return null;
  const more = moreCases ? `and ${number(moreCases)} more` : "";
  return card(
    ["Failure ", signature && dim(`signature ${signature}`)],
    error && html("p", { class: "error" }, error),
    cases.length > 0 && html("p", { class: "cases" }, dim("Failing cases "), spaced(cases.map(code)), more),
    tail && html("pre", { class: "log", tabindex: 0 }, code(tail)),
    log && paragraph(dim("Whole log: ", log)),
    data.fromHistory && paragraph(dim("The history keeps no logs. The report of a run has them.")),
  );
}

function casesCard(test, { cases, moreCases }) {
  const row = ({ name, runs, failures, muted, interval, first, last, error }) =>
    html(
      "tr",
      {},
      html("td", { class: "cases" }, code(name), muted && [" ", badge("muted")], error && paragraph(dim(error))),
      html("td", { class: "number" }, `${number(failures)} of ${number(runs)}`),
      html("td", { class: "number wide" }, runs > 0 && `${percent(interval[0])} to ${percent(interval[1])}`),
      [first, last].map((time) => html("td", { class: "wide" }, time && moment(time))),
    );
  const headings = { Case: "", Failed: "number", Interval: "number wide", First: "wide", Last: "wide" };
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
  return card(
    ["History ", dim(`${counted(detail.runs.length, "run")}, oldest first; a tick marks each commit`)],
    fitted((width) => historyStrip(detail, width)),
    stripLegend(detail),
    html(
      "details",
      {},
      html("summary", {}, "Runs by commit"),
      html("table", {}, html("thead", {}, head), html("tbody", {}, spans.map(row))),
    ),
  );
}

function rateCard(test, { interval }, fitted) {
  const range = `${percent(data.significance)} interval: ${percent(interval[0])} to ${percent(interval[1])}`;
  return card(
    "Pass rate",
    html("p", { class: "figure" }, percent(test.rate)),
    paragraph(dim(`${number(test.passes)} of ${counted(test.runs, "run")}. ${range}`)),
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

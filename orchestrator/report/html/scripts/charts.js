// The charts of one test. Each is drawn for a width in pixels, so its text stays the same size on a phone.

const RUN_KINDS = {
  p: "passed",
  f: "flaked",
  s: "failed, on inputs that never passed",
  b: "failed, confirmed",
};
const RUN_HEIGHT = 16;

const picture = (width, height, description, ...parts) =>
  svg("svg", { width, height, role: "img", "aria-label": description }, ...parts);
const line = (points) => `M${points.map(([x, y]) => `${x.toFixed(1)} ${y.toFixed(1)}`).join("L")}`;
const text = (x, y, content, attributes = {}) => svg("text", { x, y, ...attributes }, content);

function runShape(mark, x, y, width) {
  if (mark === "p") return `M${x} ${y + 10}h${width}v6h${-width}z`;
  if (mark === "f") return `M${x} ${y}h${width}v7h${-width}zm0 9h${width}v7h${-width}z`;
  if (mark === "s") return `M${x + 0.5} ${y + 0.5}h${width - 1}v15h${1 - width}z`;
  return `M${x} ${y}h${width}v${RUN_HEIGHT}h${-width}z`;
}

/** One path for each kind of run, however many runs there are. */
function runPaths(marks, placeOf, width) {
  const shapes = {};
  [...marks].forEach((mark, index) => (shapes[mark] = (shapes[mark] ?? "") + runShape(mark, ...placeOf(index), width)));
  return Object.entries(shapes).map(([mark, d]) => svg("path", { class: `run-${mark}`, d }));
}

function smallStrip(marks) {
  const failed = marks.replaceAll("p", "").length;
  const paths = runPaths(marks, (index) => [150 - (marks.length - index) * 5, 0], 4);
  return picture(150, RUN_HEIGHT, `${failed} of the newest ${counted(marks.length, "run")} failed`, paths);
}

/** Stretches of runs on one commit. */
function commitSpans(runs) {
  const spans = [];
  runs.forEach((run, index) => {
    if (run.commit !== spans.at(-1)?.commit) {
      spans.push({ commit: run.commit, time: run.commitTime, start: index, runs: 0, failures: 0 });
    }
    spans.at(-1).runs += 1;
    spans.at(-1).failures += run.mark !== "p";
  });
  return spans;
}

function historyStrip({ runs, marks, since }, width) {
  const [pitch, rowHeight, nameWidth] = [runs.length > width / 4 ? 7 : 10, 42, 52];
  const perRow = Math.max(1, Math.floor(width / pitch));
  const placeOf = (index) => [(index % perRow) * pitch, 8 + Math.floor(index / perRow) * rowHeight];
  const spans = commitSpans(runs).filter((span) => span.commit);
  // Not every commit has room for its name. Those with failures get theirs first.
  const named = [];
  for (const span of spans.toSorted((a, b) => Math.sign(b.failures) - Math.sign(a.failures))) {
    const [start, y] = placeOf(span.start);
    const pushedLeft = start + nameWidth > width;
    const x = pushedLeft ? width - nameWidth + 8 : start + 2;
    const hasRoom = named.every((other) => other.y !== y || Math.abs(other.x - x) >= nameWidth);
    if (hasRoom && (!pushedLeft || span.failures)) named.push({ x, y, span, pushedLeft });
  }
  const leadsToName = new Set(named.filter(({ pushedLeft }) => !pushedLeft).map(({ span }) => span));
  const ticks = spans.map((span) => {
    const [x, y] = placeOf(span.start);
    return `M${x - 0.5} ${y + RUN_HEIGHT + 1}v${leadsToName.has(span) ? 14 : 3}`;
  });
  const tips = runs.map((run, index) => {
    const [x, y] = placeOf(index);
    const tip = `Run ${index + 1}: ${RUN_KINDS[run.mark]}${run.commit ? `, at ${run.commit}` : ""}`;
    return svg("rect", { class: "hover", x: x - 1, y, width: pitch, height: RUN_HEIGHT }, svg("title", {}, tip));
  });
  const [lastX, lastY] = placeOf(Math.min(since.run, runs.length) - 1);
  const chart = picture(
    width,
    Math.ceil(runs.length / perRow) * rowHeight,
    `${counted(runs.length, "run")}, oldest first, on ${counted(spans.length, "commit")}`,
    runPaths(marks, placeOf, pitch - 2),
    svg("path", { class: "tick", d: ticks.join("") }),
    named.map(({ x, y, span }) => text(x, y + RUN_HEIGHT + 14, span.commit.slice(0, 7), { class: "commit" })),
    since.run > 0 && stateMarker(lastX + pitch - 1, lastY),
    tips,
  );
  chart.classList.add("strip");
  return chart;
}

const stateMarker = (x, y) => svg("path", { class: "since", d: `M${x} ${y}l-4 -7h8z` });

function stripLegend({ marks, since }) {
  const entry = (shape, name) => html("li", {}, svg("svg", { width: 8, height: RUN_HEIGHT }, shape), name);
  const kinds = Object.keys(RUN_KINDS).filter((mark) => marks.includes(mark));
  return html(
    "ul",
    { class: "legend dim" },
    kinds.map((mark) => entry(runPaths(mark, () => [0, 0], 7), RUN_KINDS[mark])),
    since.run > 0 && entry(stateMarker(4, 12), "its present state began"),
  );
}

/** The log ratio before the first run and after each one. Failures count only where their mark is in `counting`. */
function logRatios(path, marks, counting) {
  const sums = [path.origin];
  for (const mark of marks.slice(path.start, path.end)) {
    const sum = sums.at(-1) + (mark === "p" ? data.passStep : counting.includes(mark) ? data.failureStep : 0);
    sums.push(path.capped ? Math.min(0, sum) : sum);
  }
  return sums;
}

function sprtChart(path, marks, width) {
  const [height, top, bottom] = [150, 16, 116];
  const sums = logRatios(path, marks, "f");
  const hasSuspects = !path.capped && marks.slice(path.start, path.end).includes("s");
  const doubtful = hasSuspects ? logRatios(path, marks, "fs") : [];
  const high = Math.max(path.upper[0], ...sums);
  const low = Math.min(path.lower[0], ...sums);
  const x = (runs) => 4 + (runs / Math.max(sums.length - 1, 1)) * (width - 8);
  const y = (sum) => top + ((high - Math.max(sum, low)) / (high - low)) * (bottom - top);
  const trace = (values) => line(values.map((sum, runs) => [x(runs), y(sum)]));
  const bound = ([value, name], tone, offset) => [
    svg("path", { class: `bound ${tone}`, d: `M0 ${y(value)}H${width}` }),
    text(0, y(value) + offset, `${name} at ${value.toFixed(2)}`, { class: `bound-name ${tone}` }),
  ];
  const ending = `${sums.at(-1).toFixed(2)} after ${counted(sums.length - 1, "run")}`;
  return [
    picture(
      width,
      height,
      `Log ratio ${ending}, between ${path.lower[0].toFixed(2)} and ${path.upper[0].toFixed(2)}`,
      !path.capped && svg("path", { class: "axis", d: `M0 ${y(0)}H${width}` }),
      bound(path.upper, "good", -5),
      bound(path.lower, "bad", 13),
      hasSuspects && svg("path", { class: "path doubtful", d: trace(doubtful) }),
      svg("path", { class: "path", d: trace(sums) }),
      svg("circle", { class: "point", cx: x(sums.length - 1), cy: y(sums.at(-1)), r: 3.5 }),
      text(width, height - 4, `log ratio ${ending}`, { "text-anchor": "end" }),
    ),
    hasSuspects && html("p", { class: "dim" }, "The dotted path also counts unconfirmed failures, which only delay promotion."),
  ];
}

function intervalChart(rate, [low, high], width) {
  const end = [0.01, 0.05, 0.1, 0.2, 0.5, 1].find((share) => share >= high);
  const x = (share) => 4 + (share / end) * (width - 8);
  return picture(
    width,
    34,
    `From ${percent(low)} to ${percent(high)}`,
    svg("path", { class: "axis", d: `M4 3v12m0 -6H${width - 4}m0 -6v12` }),
    svg("rect", { class: "span", x: x(low), y: 4, width: x(high) - x(low), height: 10, rx: 2 }),
    svg("circle", { class: "point", cx: x(rate), cy: 9, r: 4 }),
    text(0, 30, "0%"),
    text(width, 30, percent(end), { "text-anchor": "end" }),
  );
}

function durationChart({ runs, timing }, width) {
  const [left, top, bottom] = [56, 8, 72];
  const [passes, failures] = [[], []];
  runs.forEach((run, index) => {
    if (run.level === null) return;
    const x = left + 4 + (index / Math.max(runs.length - 1, 1)) * (width - left - 8);
    const y = bottom - run.level * (bottom - top);
    if (run.mark === "p") passes.push(`M${x} ${y}h0`);
    else failures.push(`M${x - 3} ${y - 3}l6 6m0 -6l-6 6`);
  });
  return picture(
    width,
    bottom + 8,
    `The duration of each run, from ${duration(timing.shortest)} to ${duration(timing.longest)}`,
    svg("path", { class: "axis", d: `M${left} ${top}H${width}M${left} ${bottom}H${width}` }),
    timing.longest > timing.shortest && text(0, top + 4, duration(timing.longest)),
    text(0, bottom + 4, duration(timing.shortest)),
    svg("path", { class: "timed-pass", d: passes.join("") }),
    svg("path", { class: "timed-failure", d: failures.join("") }),
  );
}

// The page's data. Rows are plain JSON; details are in compressed blocks, unpacked when a test is opened.

const data = JSON.parse(byId("data").textContent);
const nodes = new Map(Object.entries(data.nodes));

const wrappersByTest = new Map();
for (const node of nodes.values()) {
  if (node.test) wrappersByTest.set(node.test, [...(wrappersByTest.get(node.test) ?? []), node]);
}

const tests = data.rows.map((row, index) => {
  const test = { index };
  data.columns.forEach((column, position) => (test[column] = row[position]));
  test.rate = test.runs ? test.passes / test.runs : null;
  test.wrappers = wrappersByTest.get(test.label) ?? [];
  const facts = test.wrappers.flatMap((wrapper) => [wrapper.assertion, wrapper.requirement]);
  test.searchable = [test.label, ...facts, ...test.owners, ...test.tags].join("\n").toLowerCase();
  return test;
});
const testsByLabel = new Map(tests.map((test) => [test.label, test]));

const unpacked = new Map();

/** `form` is "json" or "arrayBuffer". */
function unpack(id, form) {
  if (!unpacked.has(id)) {
    const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
    unpacked.set(id, new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate")))[form]());
  }
  return unpacked.get(id);
}

/** The number of each run's commit, for all the tests of a block. */
function commitNumbers(buffer) {
  const bytes = new Uint8Array(buffer);
  const count = bytes.length / 3;
  let commit = 0;
  return Array.from({ length: count }, (_, run) => {
    const step = bytes[run] | (bytes[count + run] << 8) | (bytes[2 * count + run] << 16);
    return (commit += step % 2 ? -(step + 1) / 2 : step / 2);
  });
}

async function detailOf(test) {
  const [block, position] = [Math.floor(test.index / data.testsPerBlock), test.index % data.testsPerBlock];
  const [columns, steps, commits] = await Promise.all([
    unpack(`details-${block}`, "json"),
    unpack(`steps-${block}`, "arrayBuffer"),
    unpack("commits", "json"),
  ]);
  const detail = Object.fromEntries(Object.entries(columns).map(([key, column]) => [key, column[position]]));
  const numbers = commitNumbers(steps).slice(columns.marks.slice(0, position).join("").length);
  detail.runs = [...detail.marks].map((mark, index) => {
    const level = detail.levels.charCodeAt(index) - data.firstLevel;
    const [commit, commitTime] = commits[numbers[index]];
    return { mark, commit, commitTime, level: level >= 0 ? level / data.durationLevels : null };
  });
  return detail;
}

function badge(kind) {
  const [sign, tone] = data.badges[kind];
  return html("span", { class: `badge ${tone}` }, html("span", { "aria-hidden": "true" }, sign), ` ${words(kind)}`);
}

const addressOf = (label) => `#test=${encodeURIComponent(label).replace(/%2F|%3A|%40/g, decodeURIComponent)}`;

/** A link where the label is that of a test in this report, and otherwise plain text. */
function labelLink(label) {
  if (!testsByLabel.has(label)) return html("span", { class: "label" }, label);
  return html("a", { class: "label", href: addressOf(label) }, label);
}

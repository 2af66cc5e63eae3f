// The page's data. Rows are plain JSON; details are in compressed blocks, unpacked when a test is opened.

const data = JSON.parse(byId("data").textContent);
const nodes = new Map(Object.entries(data.nodes));

const parents = new Map();
for (const [label, node] of nodes) {
  node.label = label;
  for (const member of node.members ?? (node.test ? [node.test] : [])) {
    if (!parents.has(member)) parents.set(member, []);
    parents.get(member).push(node);
  }
}

/** The wrappers, suites and sets that a test is under, nearest first. */
function declarationsOver(label) {
  const found = new Set(parents.get(label));
  for (const node of found) for (const parent of parents.get(node.label) ?? []) found.add(parent);
  return [...found];
}

const tests = data.rows.map((row, index) => {
  const test = { index };
  data.columns.forEach((column, position) => (test[column] = row[position]));
  test.rate = test.flakes + test.passes ? test.flakes / (test.flakes + test.passes) : null;
  test.declarations = declarationsOver(test.label);
  const facts = test.declarations.flatMap((node) => [node.members && node.label, node.assertion, node.requirement]);
  // Each fact has a line to itself, so that a search can ask for the whole of one.
  test.searchable = ["", test.label, ...facts, ...test.owners, ...test.tags, ""].join("\n").toLowerCase();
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

const inAddress = (value) => encodeURIComponent(value).replace(/%2F|%3A|%40/g, decodeURIComponent);

/** A link to the tests that have exactly this requirement, or are in this set. */
const searchLink = (fact, attributes = {}) => html("a", { href: `#search=${inAddress(`"${fact}"`)}`, ...attributes }, fact);

/** To the test of a wrapper, or to the tests of a set. */
function declarationLink(label) {
  const target = nodes.get(label)?.test ?? label;
  return nodes.get(target)?.members ? searchLink(target, { class: "label" }) : labelLink(target);
}

/** A link where the label is that of a test in this report, and otherwise plain text. */
function labelLink(label) {
  if (!testsByLabel.has(label)) return html("span", { class: "label" }, label);
  return html("a", { class: "label", href: `#test=${inAddress(label)}` }, label);
}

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

function unpack(id) {
  if (!unpacked.has(id)) {
    const bytes = Uint8Array.from(atob(byId(id).textContent), (letter) => letter.charCodeAt(0));
    unpacked.set(id, new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json());
  }
  return unpacked.get(id);
}

async function detailOf(test) {
  const blockId = `block-${Math.floor(test.index / data.testsPerBlock)}`;
  const [block, commits] = await Promise.all([unpack(blockId), unpack("commits")]);
  const position = test.index % data.testsPerBlock;
  const detail = Object.fromEntries(Object.entries(block).map(([key, column]) => [key, column[position]]));
  const steps = detail.commits.split(",");
  let commit = 0;
  detail.runs = [...detail.marks].map((mark, index) => {
    commit += Number(steps[index]);
    const level = detail.levels.charCodeAt(index) - data.firstLevel;
    const [name, time] = commits[commit];
    return { mark, commit: name, commitTime: time, level: level >= 0 ? level / data.durationLevels : null };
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

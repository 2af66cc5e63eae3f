// The requirements, and the tree of sets. A set can be in many others, so a branch is built when it is opened.

const STATUSES = ["fails", "unproven", "holds"];
let rowsToOpen = 60;

function requirementRow({ id, status, reason, subject, assertions, statedBy, tests: count, proven }) {
  const more = (items) => (items.length > 3 ? "…" : "");
  const staters = statedBy.slice(0, 3).map((label, index) => [index > 0 && ", ", declarationLink(label)]);
  const why = subject ? [declarationLink(subject), reason.slice(subject.length)] : reason;
  const detail = status === "holds" ? ["shown by ", staters, more(statedBy)] : why;
  return html(
    "tr",
    {},
    html("td", {}, html("b", {}, searchLink(id, { title: "List its tests" }))),
    html("td", {}, badge(status)),
    html("td", {}, assertions.slice(0, 3).join("; "), more(assertions), html("div", { class: "dim" }, detail)),
    html("td", { class: "number" }, `${number(proven)} of ${counted(count, "test")}`),
  );
}

/** `path` names the branch, by the labels that lead to it. */
function fillTree(list, labels, path) {
  const rank = (label) => STATUSES.indexOf(nodes.get(label).status);
  rowsToOpen -= labels.length;
  paged(path, list, labels.toSorted((a, b) => rank(a) - rank(b)), (label) => treeItem(label, `${path} ${label}`));
}

function treeItem(label, path) {
  const node = nodes.get(label);
  const members = node.members ?? nodes.get(node.test)?.members ?? [];
  const subject = members.length ? label : (node.test ?? label);
  const heading = [
    badge(node.status),
    labelLink(subject),
    node.requirement && html("span", { class: "requirement" }, node.requirement),
    node.assertion && html("span", {}, node.assertion),
  ];
  if (!members.length) {
    const why = node.status !== "holds" && dim(node.reason.replace(`${subject}: `, ""));
    return html("li", { class: "leaf" }, heading, why);
  }
  const list = html("ul", { class: "tree" });
  const fill = () => branch.open && !list.children.length && fillTree(list, members, path);
  const branch = html("details", { toggle: fill, open: rowsToOpen > 0 }, html("summary", {}, heading), list);
  remembered(branch, path);
  fill();
  return html("li", {}, branch);
}

function showSets() {
  const table = document.querySelector("#requirements table");
  if (table) paged("requirements", table.tBodies[0], data.requirements, requirementRow, table);
  if (data.roots.length) fillTree(document.querySelector("#sets .tree"), data.roots, "sets");
}

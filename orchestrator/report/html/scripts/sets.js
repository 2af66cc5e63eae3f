// The requirements, and the tree of sets. A set can be in many others, so a branch is built when it is opened.

const STATUSES = ["fails", "unproven", "holds"];
let rowsToOpen = 60;

function requirementRow({ id, status, reason, assertions, statedBy, tests: count, proven }) {
  const detail = status === "holds" ? `stated by ${statedBy.slice(0, 3).join(", ")}${statedBy.length > 3 ? "…" : ""}` : reason;
  const assertion = assertions.slice(0, 3).join("; ") + (assertions.length > 3 ? "…" : "");
  return html(
    "tr",
    {},
    html("td", {}, html("b", {}, id)),
    html("td", {}, badge(status)),
    html("td", {}, assertion, html("div", { class: "dim" }, detail)),
    html("td", { class: "number" }, `${number(proven)} of ${counted(count, "test")}`),
  );
}

function fillTree(list, labels) {
  const rank = (label) => STATUSES.indexOf(nodes.get(label).status);
  rowsToOpen -= labels.length;
  paged(list, labels.toSorted((a, b) => rank(a) - rank(b)), treeItem);
}

function treeItem(label) {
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
  const fill = () => list.children.length || fillTree(list, members);
  const branch = html("details", { toggle: fill }, html("summary", {}, heading), list);
  if (rowsToOpen > 0) {
    branch.open = true;
    fill();
  }
  return html("li", {}, branch);
}

function showSets() {
  const table = document.querySelector("#requirements table");
  if (table) paged(table.tBodies[0], data.requirements, requirementRow, table);
  if (data.roots.length) fillTree(document.querySelector("#sets .tree"), data.roots);
}

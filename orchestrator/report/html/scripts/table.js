// The table of tests: search, filters and sorting.

const FILTERS = ["search", "state", "result"];
const names = new Intl.Collator("en", { numeric: true });
const urgency = (test) => (test.blocking ? 0 : data.results.length) + data.results.indexOf(test.result);
/** A test that lacks the figure goes last, in either direction. */
const byFigure = (key) => (a, b, sign) => (a[key] === null) - (b[key] === null) || sign * (a[key] - b[key]);
const ORDERS = {
  label: (a, b, sign) => sign * names.compare(a.label, b.label),
  result: (a, b, sign) => sign * (urgency(a) - urgency(b)),
  state: (a, b, sign) => sign * (data.states.indexOf(a.state) - data.states.indexOf(b.state)),
  rate: byFigure("rate"),
  runs: byFigure("runs"),
  median: byFigure("median"),
};
const LARGEST_FIRST = ["rate", "runs", "median", "state"];
const DEFAULT_SORT = "result";

/** Each word must occur somewhere. Words in double quotes must be the whole of a label, requirement or other fact. */
function termsOf(search) {
  const terms = search.toLowerCase().replaceAll("@@//", "//").match(/"[^"]+"|[^\s"]+/g) ?? [];
  return terms.map((term) => term.replaceAll('"', "\n"));
}

class TestTable {
  /** `change` is given what the reader asks for, such as `{ sort: "-runs" }`. */
  constructor(table, change) {
    this.table = table;
    this.body = table.tBodies[0];
    for (const heading of table.querySelectorAll("[data-sort]")) {
      heading.addEventListener("click", () => change({ sort: this.sortAfterClickOn(heading.dataset.sort) }));
    }
    for (const name of FILTERS) byId(name).addEventListener("input", () => change({ [name]: byId(name).value }));
    byId("clear").addEventListener("click", () => {
      change({ search: "", state: "", result: "" });
      byId("search").focus();
    });
  }

  sortAfterClickOn(key) {
    const descending = key === this.key ? this.sign > 0 : LARGEST_FIRST.includes(key);
    return descending ? `-${key}` : key === DEFAULT_SORT ? "" : key;
  }

  show({ search, state, result, sort }) {
    const listKey = JSON.stringify([search, state, result, sort]);
    if (listKey === this.listKey) return;
    this.listKey = listKey;
    this.sortBy(sort);
    if (byId("search").value !== search) byId("search").value = search;
    choose(byId("state"), state);
    choose(byId("result"), result);
    const terms = termsOf(search);
    this.matching = this.sorted.filter(
      (test) =>
        (!state || test.state === state) &&
        (!result || test.result === result) &&
        terms.every((term) => test.searchable.includes(term)),
    );
    this.lengthen = paged(listKey, this.body, this.matching, (test) => (test.row ??= testRow(test)), this.table);
    const count = this.matching.length;
    byId("shown").textContent = count === tests.length ? number(count) : `${number(count)} of ${number(tests.length)}`;
    byId("none").hidden = count > 0;
  }

  /** `sort` is a column's key, after a minus for the descending order. */
  sortBy(sort) {
    const named = sort.replace(/^-/, "");
    const [key, sign] = Object.hasOwn(ORDERS, named) ? [named, named === sort ? 1 : -1] : [DEFAULT_SORT, 1];
    if (key === this.key && sign === this.sign) return;
    Object.assign(this, { key, sign, sorted: tests.toSorted((a, b) => ORDERS[key](a, b, sign)) });
    this.table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    this.table.querySelector(`[data-sort=${key}]`).setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
  }

  /** Moves the focus by `step` rows, or onto the first row from outside the table. */
  moveFocus(step) {
    const row = document.activeElement.closest("#table tbody tr");
    this.focus(this.matching[row ? row.sectionRowIndex + step : 0]);
  }

  /** Does nothing for a test that the filters leave out. */
  focus(test, options) {
    const position = this.matching.indexOf(test);
    this.lengthen(position + 1);
    this.body.rows[position]?.querySelector("a").focus(options);
  }

  neighbour(test, step) {
    const order = this.matching.includes(test) ? this.matching : this.sorted;
    return order[order.indexOf(test) + step];
  }
}

/** An address may ask for what no test has. The dropdown then says so, and does not fall back to "any". */
function choose(select, value) {
  const isOffered = [...select.options].some((option) => option.value === value);
  if (!isOffered) select.add(new Option(`${words(value)} (0)`, value));
  select.value = value;
}

function testRow(test) {
  const why = test.result !== "passed" && html("div", { class: "dim" }, test.reason);
  return html(
    "tr",
    {},
    html("td", {}, labelLink(test.label), test.tags.map(badge), why),
    html("td", {}, badge(test.result)),
    html("td", {}, badge(test.state)),
    html("td", { class: "wide" }, test.runs > 0 && smallStrip(test.recent)),
    html("td", { class: "number rate" }, test.rate !== null && percent(test.rate)),
    html("td", { class: "number wide" }, number(test.runs)),
    html("td", { class: "number" }, test.median !== null && duration(test.median)),
  );
}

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
const LARGEST_FIRST = ["runs", "median", "state"];

class TestTable {
  constructor(table) {
    this.table = table;
    this.body = table.tBodies[0];
    for (const heading of table.querySelectorAll("[data-sort]")) {
      heading.addEventListener("click", () => this.sortBy(heading.dataset.sort));
    }
    for (const name of FILTERS) byId(name).addEventListener("input", () => this.filter());
    byId("clear").addEventListener("click", () => {
      this.setFilters(new URLSearchParams());
      byId("search").focus();
    });
    this.sortBy("result");
  }

  sortBy(key) {
    this.sign = key === this.key ? -this.sign : LARGEST_FIRST.includes(key) ? -1 : 1;
    this.key = key;
    this.sorted = tests.toSorted((a, b) => ORDERS[key](a, b, this.sign));
    this.table.querySelector("[aria-sort]")?.removeAttribute("aria-sort");
    this.table.querySelector(`[data-sort=${key}]`).setAttribute("aria-sort", this.sign > 0 ? "ascending" : "descending");
    this.filter();
  }

  setFilters(parameters) {
    for (const name of FILTERS) byId(name).value = parameters.get(name) ?? "";
    this.filter();
  }

  filter() {
    const [search, state, result] = FILTERS.map((name) => byId(name).value);
    const terms = search.toLowerCase().replaceAll("@@//", "//").split(/\s+/).filter(Boolean);
    this.matching = this.sorted.filter(
      (test) =>
        (!state || test.state === state) &&
        (!result || test.result === result) &&
        terms.every((term) => test.searchable.includes(term)),
    );
    this.showMore = paged(this.body, this.matching, (test) => (test.row ??= testRow(test)), this.table);
    const count = this.matching.length;
    byId("shown").textContent = count === tests.length ? number(count) : `${number(count)} of ${number(tests.length)}`;
    byId("none").hidden = count > 0;
  }

  /** Moves the focus by `step` rows, or onto the first row from outside the table. */
  moveFocus(step) {
    const row = document.activeElement.closest("#table tbody tr");
    const position = row ? row.sectionRowIndex + step : 0;
    if (position >= this.body.rows.length) this.showMore();
    this.body.rows[position]?.querySelector("a").focus();
  }

  neighbour(test, step) {
    const order = this.matching.includes(test) ? this.matching : this.sorted;
    return order[order.indexOf(test) + step];
  }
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
    html("td", { class: "number" }, test.rate !== null && percent(test.rate)),
    html("td", { class: "number wide" }, number(test.runs)),
    html("td", { class: "number" }, test.median !== null && duration(test.median)),
  );
}

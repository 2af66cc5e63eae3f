// The panel that shows one test. Its header outlives the test, so that a button there keeps the focus.

class TestPanel {
  test = null;
  charts = [];

  constructor(dialog, table) {
    Object.assign(this, { dialog, table, cards: dialog.querySelector(".cards") });
    addEventListener("resize", () => dialog.open && this.drawCharts());
  }

  async show(test, scrollTop) {
    if (test === this.test) return;
    if (!this.test) Object.assign(this, { first: test, opener: document.activeElement });
    this.test = test;
    const detail = await detailOf(test);
    if (test !== this.test) return;
    this.charts = [];
    const fitted = (draw) => {
      this.charts.push({ place: html("div"), draw });
      return this.charts.at(-1).place;
    };
    byId("detail-title").textContent = test.label;
    // Not `disabled`, which would drop the focus at the end of the list.
    for (const button of this.dialog.querySelectorAll("[data-step]")) {
      button.setAttribute("aria-disabled", !this.table.neighbour(test, Number(button.dataset.step)));
    }
    const isOnButton = this.dialog.open && document.activeElement.matches("dialog > header button");
    this.cards.replaceChildren();
    filled(this.cards, {}, detailCards(test, detail, fitted));
    if (!this.dialog.open) this.dialog.showModal();
    if (!isOnButton) this.dialog.focus();
    this.drawCharts();
    this.dialog.scrollTop = scrollTop;
  }

  /** The focus goes back to the link that opened the test; or, if the reader has moved on to another, to its row. */
  close() {
    const { test, first, opener } = this;
    if (!test) return;
    this.test = null;
    this.dialog.close();
    if (test !== first) this.table.focus(test);
    else if (opener.matches("a")) opener.focus({ preventScroll: true });
    else this.table.focus(test, { preventScroll: true });
  }

  drawCharts() {
    for (const { place } of this.charts) place.replaceChildren();
    for (const { place, draw } of this.charts) filled(place, {}, [draw(place.clientWidth)]);
  }
}

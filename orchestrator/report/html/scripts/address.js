// The address says what the page shows, as in `#suite&state=flaky&sort=-rate&test=//net:socket_test`.

const VIEW_KEYS = [...FILTERS, "sort", "test"];

function viewOf(address) {
  // A plus is part of many labels, and no space.
  const parameters = new URLSearchParams(address.slice(1).replaceAll("+", "%2B"));
  const view = Object.fromEntries(VIEW_KEYS.map((key) => [key, parameters.get(key) ?? ""]));
  view.section = [...parameters.keys()].find((key) => !VIEW_KEYS.includes(key) && byId(key)) ?? "";
  view.test = view.test.replace(/^@@?\/\//, "//");
  return view.test && !testsByLabel.has(view.test) ? { ...view, search: view.test, test: "" } : view;
}

function addressOf(view) {
  const parameters = VIEW_KEYS.filter((key) => view[key]).map((key) => `${key}=${inAddress(view[key])}`);
  return `#${[view.section, ...parameters].filter(Boolean).join("&")}`;
}

const hasFilters = (view) => FILTERS.some((name) => view[name]);

/**
 * Keeps the page and the browser's history in step. Following a link adds an entry; everything else changes the present
 * one. An entry's state holds an `id`, under which its scroll position is remembered, and its `depth`: how many
 * entries back the list is, where a test was opened from it.
 */
class Trail {
  /** While we are on our way back through the history, the changes to it that have to wait. */
  waiting = null;

  /** `show(view, place)` draws a view. `measure()` gives the present place. */
  constructor(show, measure) {
    Object.assign(this, { show, measure });
    history.scrollRestoration = "manual";
    addEventListener("popstate", () => (this.waiting ? this.catchUp() : this.arrive()));
    addEventListener("pagehide", () => {
      this.leave();
      storeMemory();
    });
    this.arrive();
  }

  change(changes) {
    this.view = { ...this.view, ...changes };
    this.write("replaceState");
    this.show(this.view, {});
  }

  /** A link to a test or a section keeps the filters; a link to a list replaces them. Each keeps the sort. */
  follow(address) {
    const [before, link] = [this.view, viewOf(address)];
    const kept = hasFilters(link) ? { ...link, sort: before.sort } : before;
    this.leave();
    this.view = link.test ? { ...before, test: link.test } : { ...kept, section: link.section, test: "" };
    if (addressOf(this.view) !== addressOf(before)) {
      const cameFromList = link.test && (!before.test || this.entry.depth);
      this.entry = this.newEntry(cameFromList ? this.entry.depth + 1 : 0, this.entry);
      this.write("pushState");
    }
    this.show(this.view, link.test ? {} : { anchor: link.section || "tests" });
  }

  /** Takes back the entries that opening it added, so that Back leads on from the list and not to the test again. */
  closeTest() {
    const { depth, list } = this.entry;
    if (!this.view.test) return;
    if (depth) {
      this.leave();
      this.entry = { id: list, depth: 0 };
      this.whenBack(() => {
        this.waiting = [];
        history.go(-depth);
      });
    }
    this.change({ test: "" });
  }

  arrive() {
    this.leave();
    this.view = viewOf(location.hash);
    this.entry = history.state?.id ? history.state : this.newEntry(0);
    this.write("replaceState");
    const anchor = this.view.section || ((hasFilters(this.view) || this.view.sort) && "tests");
    this.show(this.view, memory.places[this.entry.id] ?? { anchor });
  }

  leave() {
    if (this.entry) memory.places[this.entry.id] = this.measure();
  }

  newEntry(depth, previous) {
    return { id: Math.random().toString(36).slice(2), depth, list: depth && (previous.list || previous.id) };
  }

  write(method) {
    const [entry, address] = [this.entry, addressOf(this.view)];
    this.whenBack(() => {
      // Safari refuses more than 100 changes in quick succession. The next one puts the address right.
      try {
        history[method](entry, "", address === "#" ? location.href.split("#")[0] : address);
      } catch {}
    });
  }

  whenBack(step) {
    if (this.waiting) this.waiting.push(step);
    else step();
  }

  catchUp() {
    const steps = this.waiting;
    this.waiting = null;
    for (const step of steps) this.whenBack(step);
  }
}

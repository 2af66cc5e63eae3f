// Builds elements. A string child always becomes a text node, so nothing from a test can become markup.

// Drawing rows is most of what a keystroke in the search costs, so a long list starts short.
const [FIRST_ROWS, SHORT_LIST, MOST_ROWS_ADDED] = [25, 60, 500];

const byId = (id) => document.getElementById(id);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name, value);
    else if (value !== false) element.setAttribute(name, value);
  }
  element.append(...children.flat(Infinity).filter(Boolean));
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const dim = (...text) => html("span", { class: "dim" }, ...text);
const code = (text) => html("code", {}, text);
const words = (name) => name.replaceAll("_", " ");
const number = new Intl.NumberFormat("en-US").format;
const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;

const toTenths = (value) => Math.round(value * 10) / 10;

function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  return share > 0.999 && share < 1 ? ">99.9%" : `${toTenths(share * 100)}%`;
}

function duration(milliseconds) {
  const unit = [["h", 3600000], ["min", 60000], ["s", 1000]].find(([, size]) => milliseconds >= size);
  return unit ? `${toTenths(milliseconds / unit[1]).toFixed(1)} ${unit[0]}` : `${Math.round(milliseconds)} ms`;
}

/** Of seconds since the epoch, or of an ISO time, which is in UTC unless it says otherwise. */
function moment(time) {
  const date = new Date(typeof time === "number" ? time * 1000 : time.replace(/T[\d:.]+$/, "$&Z"));
  return Number.isNaN(date.getTime()) ? String(time) : `${date.toISOString().slice(0, 16).replace("T", " ")} UTC`;
}

function command(text) {
  const copy = html("button", { type: "button", class: "copy" }, "Copy");
  return html("div", { class: "command" }, dim("Next"), code(text), copy);
}

/**
 * Fills `list` a page at a time, with as many pages as it last had under that `key`. The button for more goes after
 * `anchor`. Returns what makes the list at least so long.
 */
function paged(key, list, items, render, anchor = list) {
  if (anchor.nextElementSibling?.matches(".show-more")) anchor.nextElementSibling.remove();
  list.replaceChildren();
  const button = html("button", { type: "button", class: "show-more", click: showMore });
  function showMore() {
    const shown = list.children.length;
    lengthen(shown + 1);
    list.children[shown].querySelector("a, summary")?.focus();
  }
  function lengthen(wanted) {
    while (list.children.length < Math.min(wanted, items.length)) {
      const shown = list.children.length;
      const count = items.length <= SHORT_LIST ? SHORT_LIST : Math.min(3 * shown || FIRST_ROWS, MOST_ROWS_ADDED);
      list.append(...items.slice(shown, shown + count).map(render));
      if (shown) memory.lengths[key] = list.children.length;
    }
    button.textContent = `Show more (${number(items.length - list.children.length)} left)`;
    button.hidden = list.children.length === items.length;
  }
  anchor.after(button);
  lengthen(memory.lengths[key] ?? 1);
  return lengthen;
}

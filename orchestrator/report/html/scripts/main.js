// Wires the page up: addresses, the dialog, the keyboard, copying and the theme.

document.documentElement.classList.add("has-scripts");
const dialog = byId("detail");
const table = tests.length ? new TestTable(byId("table")) : null;
let openTest = null;
let drawCharts = () => {};

async function showTest(test) {
  openTest = test;
  const detail = await detailOf(test);
  if (openTest !== test) return;
  const charts = [];
  const fitted = (draw) => {
    charts.push({ place: html("div"), draw });
    return charts.at(-1).place;
  };
  const step = (name, by) =>
    html("button", { type: "button", disabled: !table.neighbour(test, by), click: () => stepTest(by) }, name);
  const header = html(
    "header",
    {},
    html("h2", { id: "detail-title" }, test.label),
    step("Previous", -1),
    step("Next", 1),
    html("button", { type: "button", click: closeTest }, "Close"),
  );
  dialog.replaceChildren();
  filled(dialog, { tabindex: -1 }, [header, detailCards(test, detail, fitted)]);
  if (!dialog.open) dialog.showModal();
  dialog.focus();
  dialog.scrollTop = 0;
  drawCharts = () => {
    for (const { place } of charts) place.replaceChildren();
    for (const { place, draw } of charts) filled(place, {}, [draw(place.clientWidth)]);
  };
  drawCharts();
}

function stepTest(step) {
  const next = table.neighbour(openTest, step);
  if (!next) return;
  history.replaceState(null, "", addressOf(next.label));
  showTest(next);
}

function closeTest() {
  openTest = null;
  dialog.close();
  if (location.hash.startsWith("#test=")) history.pushState(null, "", "#");
}

/** `#test=LABEL` opens a test; `#search=`, `#state=` and `#result=` filter the table. */
function followAddress() {
  const parameters = new URLSearchParams(location.hash.slice(1).replaceAll("+", "%2B"));
  const label = parameters.get("test")?.replace(/^@@?\/\//, "//");
  if (testsByLabel.has(label)) return showTest(testsByLabel.get(label));
  openTest = null;
  dialog.close();
  if (label) parameters.set("search", label);
  if (table && FILTERS.some((name) => parameters.has(name))) {
    table.setFilters(parameters);
    byId("tests").scrollIntoView();
  }
}

function onKey(event) {
  if (!table || event.ctrlKey || event.metaKey || event.altKey || event.target.matches("select")) return;
  const inRows = event.target.closest("#table tbody");
  const step = { j: 1, k: -1, ...(inRows && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (event.target.matches("input")) {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    table.moveFocus(0);
  } else if (step) {
    if (openTest) stepTest(step);
    else table.moveFocus(step);
  } else if (event.key === "/" && !dialog.open) {
    byId("tests").scrollIntoView();
    byId("search").focus();
    byId("search").select();
  } else {
    return;
  }
  event.preventDefault();
}

async function copyCommand(button) {
  const source = button.previousElementSibling;
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // A page that is served over plain HTTP has no clipboard.
    getSelection().selectAllChildren(source);
    button.textContent = "Selected";
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

function onClick(event) {
  if (event.target.matches(".copy")) copyCommand(event.target);
  if (event.target === dialog && event.clientX < dialog.getBoundingClientRect().left) closeTest();
  // The address does not change when the same link is followed twice.
  if (event.target.closest("a")?.getAttribute("href") === location.hash) followAddress();
}

function setUpTheme() {
  const root = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)");
  const isDark = () => (root.dataset.theme ? root.dataset.theme === "dark" : system.matches);
  const nameButton = () => (byId("theme").textContent = isDark() ? "Light" : "Dark");
  byId("theme").addEventListener("click", () => {
    root.dataset.theme = isDark() ? "light" : "dark";
    nameButton();
  });
  system.addEventListener("change", nameButton);
  nameButton();
}

setUpTheme();
showSets();
dialog.addEventListener("cancel", closeTest);
addEventListener("keydown", onKey);
addEventListener("click", onClick);
addEventListener("resize", () => dialog.open && drawCharts());
addEventListener("hashchange", followAddress);
followAddress();

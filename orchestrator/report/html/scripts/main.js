// Wires the page up: the address, the keyboard and the mouse.

document.documentElement.classList.add("has-scripts");
document.querySelectorAll("main details").forEach(remembered);
showSets();

const dialog = byId("detail");
const table = tests.length ? new TestTable(byId("table"), (changes) => trail.change(changes)) : null;
const panel = new TestPanel(dialog, table);
const trail = new Trail(show, measure);

function measure() {
  const row = document.activeElement.closest("#table tbody tr");
  return { top: scrollY, panelTop: dialog.scrollTop, focused: row && table.matching[row.sectionRowIndex].label };
}

/** The place is as `measure` gave it, or else an `anchor` to scroll to. With neither, the page stays where it is. */
function show(view, { top, panelTop = 0, focused, anchor }) {
  table?.show(view);
  if (!view.test) panel.close();
  if (focused) table?.focus(testsByLabel.get(focused), { preventScroll: true });
  if (top !== undefined) scrollTo(0, top);
  if (anchor) goTo(byId(anchor));
  if (view.test) panel.show(testsByLabel.get(view.test), panelTop);
}

/** As a plain link would, so that Tab goes on from there. */
function goTo(section) {
  section?.setAttribute("tabindex", -1);
  section?.focus({ preventScroll: true });
  section?.scrollIntoView();
}

function stepTest(step) {
  const next = table.neighbour(panel.test, step);
  if (next) trail.change({ test: next.label });
}

function onKey(event) {
  if (!table || event.ctrlKey || event.metaKey || event.altKey) return;
  const inRows = event.target.closest("#table tbody");
  const step = { j: 1, k: -1, ...(inRows && { ArrowDown: 1, ArrowUp: -1 }) }[event.key];
  if (event.key === "Escape" && panel.test) {
    trail.closeTest();
  } else if (event.target.matches("input")) {
    if (event.key !== "Enter" && event.key !== "ArrowDown") return;
    table.moveFocus(0);
  } else if (step) {
    if (panel.test) stepTest(step);
    else table.moveFocus(step);
  } else if (event.key === "/" && !panel.test) {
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
  const { target } = event;
  const isOnBackdrop = target === dialog && event.clientX < dialog.getBoundingClientRect().left;
  const address = target.closest("a")?.getAttribute("href");
  if (target.matches(".copy")) copyCommand(target);
  if (target.matches("[data-step]")) stepTest(Number(target.dataset.step));
  if (target.matches("#close") || isOnBackdrop) trail.closeTest();
  if (address && !(event.ctrlKey || event.metaKey || event.shiftKey || event.altKey)) {
    event.preventDefault();
    trail.follow(address);
  }
}

// A phone's Back gesture cancels a dialog.
dialog.addEventListener("cancel", () => trail.closeTest());
addEventListener("keydown", onKey);
addEventListener("click", onClick);

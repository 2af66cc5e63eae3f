// What a reload must not lose, but a link need not say: what is unfolded, how long each list is, and where the reader is.

const MEMORY_KEY = `testset ${location.pathname}`;
const memory = { open: {}, lengths: {}, places: {} };

// A first visit has no state, and starts afresh. A sandboxed page has no storage.
try {
  if (history.state) Object.assign(memory, JSON.parse(sessionStorage[MEMORY_KEY]));
} catch {}

function storeMemory() {
  try {
    sessionStorage[MEMORY_KEY] = JSON.stringify(memory);
  } catch {}
}

/** Has a `details` element stay as the reader left it. */
function remembered(details, key) {
  details.open = memory.open[key] ??= details.open;
  // Not the toggle event, which may come only after the page has been left.
  new MutationObserver(() => (memory.open[key] = details.open)).observe(details, { attributeFilter: ["open"] });
  return details;
}

// Waiting for a condition, and for the document.

// Some changes announce nothing: a style sheet's rule, a property, what is inside a shadow root.
const POLL_INTERVAL = 20;

// A page hears of a scroll at its next frame. One that is not being drawn has no frames.
const nextFrame = () => canWait && new Promise((resolve) => {
  requestAnimationFrame(resolve);
  setTimeout(resolve, 500);
});

// Resolves when the page may have changed. After a costly look the page gets as long to itself.
async function nextChange(cost) {
  if (cost > 2) await new Promise((resolve) => setTimeout(resolve, cost));
  const signals = new AbortController();
  let observer, timer;
  await new Promise((resolve) => {
    observer = new MutationObserver(resolve);
    observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
    for (const type of ["readystatechange", "transitionend", "animationend", "change"]) {
      document.addEventListener(type, resolve, { capture: true, signal: signals.signal });
    }
    timer = setTimeout(resolve, POLL_INTERVAL);
  });
  observer.disconnect();
  signals.abort();
  clearTimeout(timer);
}

// False if the time is up first.
async function until(holds, milliseconds) {
  for (const end = performance.now() + milliseconds; ;) {
    const start = performance.now();
    if (holds()) return true;
    if (start >= end || !canWait) return false;
    await nextChange(performance.now() - start);
  }
}

const isCssProperty = (name) => name.startsWith("--") || name in document.createElement("p").style;
const inTransition = (node) => node.getAnimations().some((animation) => animation instanceof CSSTransition);
const each = (holds) => (found, value) => found.length > 0 && found.every((node) => holds(node, value));
// Until the document is parsed, an element that is missing may yet come.
const isParsed = () => document.readyState !== "loading";

const conditions = {
  present: (found, wanted) => (wanted ? found.length > 0 : isParsed() && found.length === 0),
  displayed: (found, wanted) => (wanted ? found.some(isShown) : isParsed() && !found.some(isShown)),
  changed: (found, field) => JSON.stringify(readAll(found, field)) !== JSON.stringify(lastRead),
  class: each((node, [name, wanted]) => node.classList.contains(name) === wanted),
  attribute: each((node, [name, value, wanted]) => (node.getAttribute(name) === value) === wanted),
  style: each((node, [name, value, wanted]) =>
    (getComputedStyle(connected(node)).getPropertyValue(name) === (value ?? "")) === wanted && !inTransition(node)),
};

Object.assign(methods, {
  wait(nodes, condition, milliseconds) {
    // A misspelt name would satisfy every wait for a style to go.
    if (condition.kind === "style" && !isCssProperty(condition.value[0])) {
      fail(`invalid argument: \`${condition.value[0]}\` is no CSS property`);
    }
    return until(() => conditions[condition.kind](find(nodes), condition.value), milliseconds);
  },

  loaded: () => document.readyState === "complete" || canWait && new Promise((resolve) => {
    document.addEventListener("readystatechange", () => document.readyState === "complete" && resolve(true));
  }),

  // For a page that an action has led to: its scripts have run, and it has loaded or had its time to.
  async arrived(milliseconds) {
    const [timing] = performance.getEntriesByType("navigation");
    const isReady = () => document.readyState === "complete" ||
      timing?.domContentLoadedEventEnd > 0 && performance.now() > timing.domContentLoadedEventEnd + 2000;
    // The listeners of `load` run in the same task as the change of state.
    const ready = await until(isReady, milliseconds);
    if (ready && canWait) await new Promise((resolve) => setTimeout(resolve));
    return ready;
  },
});

// Waiting for a condition, and for the document.

const isShown = (node) => isElement(node) && node.checkVisibility({ visibilityProperty: true }) &&
  [...node.getClientRects()].some((box) => box.width > 0 && box.height > 0);
const isCssProperty = (name) => name.startsWith("--") || name in document.createElement("p").style;
const inTransition = (node) => node.getAnimations().some((animation) => animation instanceof CSSTransition);
const each = (holds) => (found, value) => found.length > 0 && found.every((node) => holds(node, value));
// Until the document is parsed, an element that is missing may yet come.
const isParsed = () => document.readyState !== "loading";

const conditions = {
  present: (found, wanted) => (wanted ? found.length > 0 : isParsed() && found.length === 0),
  displayed: (found, wanted) => (wanted ? found.some(isShown) : isParsed() && !found.some(isShown)),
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
    const holds = () => conditions[condition.kind](find(nodes), condition.value);
    return holds() || canWait && new Promise((resolve, reject) => {
      const check = (isLast) => {
        try {
          const held = holds();
          if (!held && isLast !== true) return;
          resolve(held);
        } catch (error) {
          reject(error);
        }
        observer.disconnect();
        clearInterval(interval);
        clearTimeout(timer);
        for (const type of signals) document.removeEventListener(type, check, true);
      };
      const observer = new MutationObserver(check);
      observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true });
      const signals = ["readystatechange", "transitionend", "animationend", "change"];
      for (const type of signals) document.addEventListener(type, check, true);
      // Some changes announce nothing: a style sheet's rule, a property behind `:checked`.
      const interval = setInterval(check, 50);
      const timer = setTimeout(check, Math.min(milliseconds, 2 ** 31 - 1), true);
    });
  },

  loaded: () => document.readyState === "complete" || canWait && new Promise((resolve) => {
    document.addEventListener("readystatechange", () => document.readyState === "complete" && resolve(true));
  }),

  // Resolves after the tasks that are already queued, such as a form's submission.
  flush: () => canWait && new Promise((resolve) => setTimeout(resolve, 0, true)),
});

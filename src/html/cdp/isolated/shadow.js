// CSS that enters open shadow roots. What is inside one counts as inside its host, so
// `sl-input input` matches.

// The elements in the shadow trees below `root`, its own included.
function inShadows(root, isInside = false, all = []) {
  if (root.shadowRoot) inShadows(root.shadowRoot, true, all);
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    if (isInside) all.push(node);
    if (node.shadowRoot) inShadows(node.shadowRoot, true, all);
  }
  return all;
}

// Cuts each selector of a valid list at its descendant and child combinators.
function stepsOf(css) {
  const tokens = /\\[\da-f]{1,6}\s?|\\.|"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])*'|\s*[>+~,]\s*|\s+|./gis;
  const selectors = [[{ css: "" }]];
  let depth = 0;
  for (const [token] of css.trim().matchAll(tokens)) {
    const [steps, mark] = [selectors.at(-1), depth === 0 ? token.trim() : "inside"];
    if (mark === ",") selectors.push([{ css: "" }]);
    else if (mark === "" || mark === ">") steps.push({ css: "", isChild: mark === ">" });
    else steps.at(-1).css += token;
    depth += "([".includes(token) - ")]".includes(token);
  }
  return selectors;
}

function matchesSteps(node, steps, index, root) {
  const { css, isChild } = steps[index];
  if (!(css === ":scope" ? node === root : node.matches(css))) return false;
  if (index === 0) return true;
  for (let up = ownerOf(node); up; up = isChild ? null : ownerOf(up)) {
    if (matchesSteps(up, steps, index - 1, root)) return true;
  }
  return false;
}

// The matches in the root's own tree come first.
function findByCss(root, css, onlyFirst) {
  const own = onlyFirst ? [member(root, "querySelector").call(root, css)].filter(Boolean) :
    [...member(root, "querySelectorAll").call(root, css)];
  const inner = onlyFirst && own.length ? [] : inShadows(root);
  if (!inner.length) return own;
  const selectors = stepsOf(css);
  const isMatch = (node) => selectors.some((steps) => matchesSteps(node, steps, steps.length - 1, root));
  return own.concat(inner.filter(isMatch)).slice(0, onlyFirst ? 1 : undefined);
}

// What a person sees. Slots and open shadow roots are followed as the browser draws them.
// parsed/seen.rs answers the same for a static page.

const words = (list) => new Set(list.split(" "));
const WITHOUT_TEXT = words(tables.withoutText);

const normalize = (text) => text.replace(/[\u200b\u00ad]/g, "").replace(/\s+/g, " ").trim();
const isBox = (node) => node.localName === "input" && ["checkbox", "radio"].includes(node.type);

// The element around a node in its markup, or the host of its shadow root.
const ownerOf = (node) => (node.parentNode instanceof ShadowRoot ? node.parentNode.host : node.parentElement);

// The node, then each element that it is drawn in.
function lineage(node) {
  const all = [];
  for (let up = node; up; up = up.assignedSlot ?? ownerOf(up)) all.push(up);
  return all;
}

function drawnChildren(node) {
  const assigned = node instanceof HTMLSlotElement ? node.assignedNodes() : [];
  return assigned.length ? assigned : [...(node.shadowRoot ?? node).childNodes];
}

function drawnBelow(root, all = []) {
  for (const child of drawnChildren(root).filter(isElement)) {
    all.push(child);
    drawnBelow(child, all);
  }
  return all;
}

function isRendered(node) {
  if (!isElement(node)) return false;
  if (node.checkVisibility({ visibilityProperty: true, checkVisibilityCSS: true })) return true;
  // These have no box of their own.
  const { display, visibility } = getComputedStyle(node);
  const isOption = ["option", "optgroup"].includes(node.localName) && display !== "none";
  const parent = node.assignedSlot ?? ownerOf(node);
  return (isOption || display === "contents") && visibility === "visible" && !!parent && isRendered(parent);
}

function boxesOf(node) {
  let source = node;
  if (node.nodeType === Node.TEXT_NODE) {
    source = document.createRange();
    source.selectNode(node);
  }
  const boxes = [...source.getClientRects?.() ?? []].filter((box) => box.width > 0 && box.height > 0);
  const hasOnlyContent = !boxes.length && isElement(node) && getComputedStyle(node).display === "contents";
  return hasOnlyContent ? drawnChildren(node).flatMap(boxesOf) : boxes;
}

const isShown = (node) => isRendered(node) && boxesOf(node).length > 0;

// The text that sets an element apart from its neighbours; nothing if it is hidden even when those
// around it are not.
function gapAround(node) {
  const { display, visibility } = getComputedStyle(node);
  const parent = node.parentElement;
  const isFolded = parent?.localName === "details" && !parent.open && node.localName !== "summary";
  const isVeiled = visibility !== "visible" && parent && getComputedStyle(parent).visibility === "visible";
  if (display === "none" || isFolded || isVeiled) return undefined;
  return /^(inline|contents)/.test(display) && node.localName !== "br" ? "" : " ";
}

// The text of a node, without that of its hidden parts. `known` spares a search the same walk again.
function textOf(node, known = new Map()) {
  if (node.nodeType === Node.TEXT_NODE || node.nodeType === Node.ATTRIBUTE_NODE) return node.nodeValue;
  if (!known.has(node)) {
    known.set(node, drawnChildren(node).map((child) => {
      if (child.nodeType === Node.TEXT_NODE) return child.data;
      const gap = isElement(child) && !WITHOUT_TEXT.has(child.localName) ? gapAround(child) : undefined;
      return gap === undefined ? "" : gap + textOf(child, known) + gap;
    }).join(""));
  }
  return known.get(node);
}

// The control that a label stands for, or the one that a web component wraps; else the node itself.
function controlOf(node, css) {
  if (!isElement(node) || node.matches(css)) return node;
  const control = node.closest("label")?.control;
  if (control?.matches(css)) return control;
  const inner = node.shadowRoot ? drawnBelow(node).filter((child) => child.matches(css) && isRendered(child)) : [];
  return inner.length === 1 ? inner[0] : node;
}

function isDisabled(node) {
  const chain = lineage(element(node)).filter(isElement);
  const stated = chain.find((up) => up.hasAttribute("aria-disabled"))?.getAttribute("aria-disabled");
  const isOff = (up) => up.matches(":disabled:not(fieldset)") || isCustom(up) && up.matches("[disabled]:not([disabled=false])") ||
    up.localName === "label" && up.control?.matches(":disabled");
  return stated === "true" || chain.some(isOff);
}

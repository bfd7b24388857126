// The scripts in this folder are one function's body, which runs once in the isolated world of a
// document. They share a scope, and each adds to `methods`, which Lab calls by name. Selectors and
// values arrive as arguments, and `tables` is aria.json.
//
// Enums arrive as {kind, value}, and each has a table with the same names as in dom.rs and
// browser.rs. An element leaves as {$node: id}; ids start at `nextId`, above those of every earlier
// document, so that an element of an earlier one is never taken for one of this.

const methods = {};
const byId = new Map();
const ids = new WeakMap();

// In a sandboxed frame no timer or listener ever runs, so there Lab asks again instead.
const canWait = !matchMedia("(scripting: none)").matches;

const fail = (message) => { throw { failure: message }; };
const isDocument = (node) => node.nodeType === 9;
const isElement = (node) => node.nodeType === 1;
// A custom element's own properties are not in this world.
const isCustom = (node) => isElement(node) && (node.localName.includes("-") || node.hasAttribute("is"));
const element = (node) => (isDocument(node) ? node.documentElement : node);
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const fire = (node, type) => node.dispatchEvent(new Event(type, { bubbles: true, composed: true }));

// A field named "id" hides that property of its form, and a form named "title" that of its document.
function member(node, name) {
  const prototype = Object.getPrototypeOf(node);
  const isHidden = (node === document || node instanceof HTMLFormElement) && name in prototype;
  return isHidden ? Reflect.get(prototype, name, node) : node[name];
}

// For a message: `<button#save>` or `<div.backdrop>`.
function label(node) {
  const id = node.getAttribute?.("id");
  const classes = [...node.classList ?? []].slice(0, 2).map((name) => `.${name}`).join("");
  return `<${node.localName ?? node.nodeName}${id ? `#${id}` : classes}>`;
}

function connected(node) {
  return node.isConnected ? node : fail(`element detached: ${label(node)} is no longer in the page`);
}

function nodeOf(id) {
  if (id === 0) return document;
  return byId.get(id) ?? fail("element detached: its page has navigated since it was found");
}

function give(node) {
  if (node === document) return { $node: 0 };
  if (!isElement(node) && !(node instanceof ShadowRoot)) return node.textContent;
  if (!ids.has(node)) {
    ids.set(node, nextId);
    byId.set(nextId++, node);
  }
  return { $node: ids.get(node) };
}

// A scalar, a node or a list of them; anything else is null.
function plain(value, nested) {
  if (value instanceof Node) return give(value);
  if (typeof value === "object" && !nested && value?.[Symbol.iterator]) {
    return [...value].map((item) => plain(item, true));
  }
  return ["string", "number", "boolean"].includes(typeof value) ? value : null;
}

// An object, in a form that no key of the page's choosing can be confused with.
const record = (entries) => ({ $entries: entries });

globalThis.labNode = nodeOf;
globalThis.labGive = give;
globalThis.labCall = async (name, parameters) => {
  try {
    return { value: await methods[name](...parameters) };
  } catch (error) {
    return { failure: error?.failure ?? `invalid operation: ${error?.message ?? error}` };
  }
};

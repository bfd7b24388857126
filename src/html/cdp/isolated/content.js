// Reading and changing nodes.

function computedStyle(node) {
  const style = getComputedStyle(node);
  // Shorthands and custom properties are not listed, but those set on the element are wanted.
  const inline = (node.getAttribute("style") ?? "").split(";").map((text) => text.split(":")[0].trim());
  const names = [...style, ...inline.filter((name) => name && style.getPropertyValue(name))];
  return record(names.map((name) => [name, style.getPropertyValue(name)]));
}

const properties = {
  __proto__: null,
  innerText: (node) => element(node)?.innerText ?? element(node)?.textContent ?? "",
  innerHTML: (node) => element(node)?.innerHTML ?? element(node)?.textContent ?? "",
  length: (node) => node.childElementCount,
  attributes: (node) => record([...element(node).attributes].map(({ name, value }) =>
    [name, name === "style" ? computedStyle(element(node)) : value])),
  style: (node) => computedStyle(element(node)),
  classes: (node) => record([...node.classList].map((name) => [name, true])),
  dataset: (node) => record(Object.entries(node.dataset ?? {})),
};

function property(node, name) {
  if (properties[name]) return properties[name](node);
  // The page's scripts may have added it, or given a custom element its own meaning of it.
  const mayBePages = isElement(node) && (!(name in node) || isCustom(node) && !(name in Element.prototype));
  return mayBePages ? { $property: [give(node).$node, name] } : plain(member(node, name));
}

const fields = {
  itself: give,
  property,
  attribute: (node, name) => element(node).getAttribute?.(name) ?? null,
  ownText: (node) => [...node.childNodes].map((child) => (child.nodeType === 3 ? child.data : "")).join(""),
  child: (node, index) => plain(member(node, "children")[index]),
  matches: (node, css) => member(node, "matches")?.call(node, css),
  has: (node, css) => member(node, "querySelector").call(node, css) !== null,
  texts(node) {
    const own = normalize(textOf(element(node)));
    // It differs where a style changes the letter case.
    const drawn = isShown(element(node)) ? normalize(element(node).innerText ?? "") : "";
    return drawn.toLowerCase() === own.toLowerCase() ? [own, drawn] : [own];
  },
  value(node) {
    if (isCustom(node)) return { $property: [give(node).$node, "value"] };
    const field = controlOf(node, FIELDS);
    if (field.multiple && field.options) return [...field.selectedOptions].map((option) => option.value);
    return isField(field) ? field.value : null;
  },
  isShown: (node) => isShown(element(node)),
  isUsable: (node) => isShown(node) && !isDisabled(node) && getComputedStyle(node).pointerEvents !== "none" &&
    !node.matches("[disabled], .disabled, li.disabled > *"),
  summary,
  closest: (node, css) => plain(member(node, "closest")?.call(node, css)),
};

const readAll = (found, field) => found.map((node) => fields[field.kind](node, field.value) ?? null);
// What Lab has read last, for a wait until that changes.
let lastRead;

const changes = {
  html: (node, html) => { element(node).innerHTML = html; },
  text: (node, text) => { element(node)["innerText" in element(node) ? "innerText" : "textContent"] = text; },
  attribute: (node, [name, value]) =>
    (value === null ? element(node).removeAttribute(name) : element(node).setAttribute(name, value)),
  style(node, [name, value]) {
    const bare = (value ?? "").replace(/!\s*important\s*$/i, "");
    element(node).style.setProperty(name, bare, value && bare !== value ? "important" : "");
  },
  removeChild: (node, index) => member(node, "children")[index]?.remove(),
};

Object.assign(methods, {
  read(nodes, field) {
    if (["matches", "has", "closest"].includes(field.kind)) {
      search(document.createDocumentFragment(), { kind: "css", value: field.value }, true);
    }
    lastRead = readAll(find(nodes), field);
    return lastRead;
  },

  write(nodes, list) {
    const [node] = find(nodes);
    if (node) list.forEach((change) => changes[change.kind](node, change.value));
    return node !== undefined;
  },

  source: () => [...document.childNodes].map((node) => node.outerHTML ?? new XMLSerializer().serializeToString(node)).join("\n"),
});

// The `BY::` selectors: roles, names and labels, function for function as in parsed/by.rs.

const ROLES = words(tables.roles);
const NAMED_BY_CONTENT = words(tables.namedByContent);
const SHOWS_VALUE = words(tables.showsValue);
const byTag = (table, node) => (Object.hasOwn(table, node.localName) ? table[node.localName] : undefined);

const given = (node, name) => normalize(node.getAttribute(name) ?? "");
const isAriaHidden = (node) => node.getAttribute("aria-hidden") === "true" || node.hasAttribute("inert");

// The text on an <input> that is a button.
function buttonText(node) {
  const fallback = node.localName === "input" ? { button: "", submit: "Submit", reset: "Reset" }[node.type] : undefined;
  return fallback === undefined ? "" : given(node, "value") || fallback;
}

const levelOf = (node) => Number(node.getAttribute("aria-level") ?? /^h(\d)$/.exec(node.localName)?.[1]);
const isChecked = (node) => (isBox(node) ? node.checked : { true: true, false: false }[node.getAttribute("aria-checked")]);
const labelsOf = (node) => (node.localName === "form" ? [] : [...node.labels ?? []]);

function labelledBy(node) {
  const ids = given(node, "aria-labelledby");
  return ids ? ids.split(" ").map((id) => node.getRootNode().getElementById?.(id)).filter(Boolean) : [];
}

const roleOf = (node) => given(node, "role").split(" ").find((role) => ROLES.has(role)) ??
  byTag(tables.rolesBySelector, node)?.find(([css]) => node.matches(css))?.[1] ??
  byTag(tables.fixedRoles, node);

// What `node` adds to the name of `named`, from its content. One aria-labelledby does not lead on to another.
function contentOf(node, named, isReferenced) {
  return drawnChildren(node).map((child) => {
    if (child.nodeType === Node.TEXT_NODE) return child.data;
    const gap = isElement(child) && child !== named && !isAriaHidden(child) ? gapAround(child) : undefined;
    if (gap === undefined) return "";
    const name = shownValue(child) || !isReferenced && referencedName(child, named) || given(child, "aria-label") || ownName(child);
    if (name) return ` ${name} `;
    if (WITHOUT_TEXT.has(child.localName) || child.localName === "select") return "";
    const content = contentOf(child, named, isReferenced);
    return content.trim() || !given(child, "title") ? gap + content + gap : ` ${given(child, "title")} `;
  }).join("");
}

// What the aria-labelledby of a part of `named` adds. A text that is shown in `named` is said only once.
function referencedName(node, named) {
  const sources = labelledBy(node).filter((source) => !(lineage(source).includes(named) && isRendered(source)));
  return normalize(sayings(sources, named, true).join(" "));
}

// What a field adds to the name of what it is in, such as a row. A password adds nothing.
function shownValue(node) {
  if (node.localName === "select") return normalize([...node.selectedOptions].map((option) => option.text).join(" "));
  return isField(node) && SHOWS_VALUE.has(node.type) ? normalize(node.value) : "";
}

// The name that HTML gives an image or a button.
const ownName = (node) => given(node, "alt") || buttonText(node) ||
  normalize(node.localName === "svg" && node.querySelector(":scope > title")?.textContent || "");

// What each of these elements says of `named`.
const sayings = (sources, named, isReferenced) => sources.map((source) =>
  given(source, "aria-label") || ownName(source) || normalize(contentOf(source, named, isReferenced)));

// The text that a style sheet draws in a node. A static page has none.
const styledText = (node) => normalize(["::before", "::after"].map((part) =>
  /"([^"]*)"$/.exec(getComputedStyle(node, part).content)?.[1] ?? "").join(" "));

function nameOf(node) {
  const joined = (sources, isReferenced) => normalize(sayings(sources, node, isReferenced).join(" "));
  const name = joined(labelledBy(node), true) || given(node, "aria-label") || joined(labelsOf(node)) || ownName(node);
  if (name) return name;
  const caption = byTag(tables.captions, node);
  const source = caption ? node.querySelector(`:scope > ${caption}`) : NAMED_BY_CONTENT.has(roleOf(node)) && node;
  return joined(source ? [source] : []) || given(node, "title") || given(node, "placeholder") ||
    (source === node ? styledText(node) : "");
}

// What a selector of each kind may call a node.
const namesOf = {
  role: (node) => [nameOf(node)],
  text: (node, known) => [buttonText(node) || normalize(textOf(node, known))],
  // A web component passes its own on to the field inside it.
  placeholder: (node) => (node.shadowRoot ? [] : [given(node, "placeholder")].filter(Boolean)),
  testId: (node) => (node.hasAttribute("data-testid") ? [node.getAttribute("data-testid")] : []),
  label(node) {
    const sources = [...labelledBy(node), ...labelsOf(node)];
    const names = [...sayings(labelledBy(node), node, true), ...sayings(labelsOf(node), node)];
    if (names.length > 1) names.push(names.join(" "));
    // With the marks that a screen reader skips, such as the star of a required field.
    names.push(...sources.map((source) => normalize(textOf(source))));
    return node.hasAttribute("aria-label") ? [...names, given(node, "aria-label")] : names;
  },
};

function isHidden(node, kind) {
  if (kind === "role") return !isRendered(node) || lineage(node).filter(isElement).some(isAriaHidden) || isBehindModal(node);
  // A page may hide the control and draw its label in its place.
  const isDrawn = () => kind === "label" && (isBox(node) || node.type === "file") && labelsOf(node).some(isRendered);
  return !isRendered(node) && !isDrawn();
}

const isBehindModal = (node) => document.querySelector("dialog:modal") !== null &&
  !lineage(node).some((up) => up.matches?.("dialog:modal"));

function findBy(root, { kind, role, name, exact, level, checked, takesHidden }) {
  const comparable = (text) => (kind === "testId" ? text : normalize(text).toLowerCase());
  const wanted = name === null ? null : comparable(name);
  const isNamed = (own) => wanted === null || (exact ? comparable(own) === wanted : comparable(own).includes(wanted));
  const known = new Map();
  const isOfKind = (node) => {
    // A slot only shows what belongs to its host.
    if (kind !== "role") return kind !== "text" || !WITHOUT_TEXT.has(node.localName) && node.localName !== "slot";
    const own = roleOf(node);
    return own !== undefined && (role ?? own) === own && (level === null || levelOf(node) === level) &&
      (checked === null || isChecked(node) === checked);
  };
  const found = [];
  for (const node of drawnBelow(root)) {
    const isAnyName = kind === "role" && wanted === null;
    if (!isOfKind(node) || !(isAnyName || namesOf[kind](node, known).some(isNamed)) || !takesHidden && isHidden(node, kind)) continue;
    // A text belongs to the innermost element that has it.
    if (kind === "text" && wanted !== null && lineage(node).includes(found.at(-1))) found.pop();
    found.push(node);
  }
  return found;
}

// See `Field::Summary`.
const summary = (node, kind) => (isElement(node) ? record([
  ["element", label(node)], ["role", roleOf(node) ?? null], ["name", namesOf[kind](node)[0] ?? ""], ["isHidden", isHidden(node, kind)],
]) : null);

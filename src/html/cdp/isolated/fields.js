// Form fields: focus, text, options, check marks and files.

const FIELDS = "input:not([type=hidden]), textarea, select";
const BOXES = "input[type=checkbox], input[type=radio], [aria-checked]";
// Fields that take no text from the keyboard, with a value of the form that each wants.
const SET_AS_A_WHOLE = {
  date: "2024-03-15", time: "13:45", "datetime-local": "2024-03-15T13:45", month: "2024-03", week: "2024-W11",
  color: "#3366ff", range: "50",
};
const TAKE_NO_TEXT = {
  file: "UPLOAD", checkbox: "CHECK", radio: "CHECK", "select-one": "SELECT", "select-multiple": "SELECT",
  button: "CLICK", submit: "CLICK", reset: "CLICK", image: "CLICK",
};

const isField = (node) => ["input", "textarea", "select"].includes(node.localName);

// A code editor may take keys through a <textarea> that is too small to see, and draw the text itself.
// The value and the caret of that field are not the editor's.
function relaysKeys(node) {
  if (node.localName !== "textarea") return false;
  const { width, height } = node.getBoundingClientRect();
  const parent = node.parentElement;
  const isClippedAway = parent?.clientHeight === 0 && getComputedStyle(parent).overflow === "hidden";
  return Math.min(width, height) <= 2 || isClippedAway;
}

function whyNotEditable(node) {
  if (!isField(node)) return node.isContentEditable ? undefined : `${label(node)} is not editable: it is no field`;
  const instead = TAKE_NO_TEXT[node.type];
  if (instead) fail(`invalid operation: ${label(node)} takes no text; use ${instead}`);
  return node.readOnly || node.getAttribute("aria-readonly") === "true" ? `${label(node)} is read-only` : undefined;
}

// Keys sent after a focus that did not take would land in some other field.
function focus(node, mayPassOn) {
  const isFocused = () => node.contains(node.getRootNode().activeElement) ||
    node.isContentEditable && node.getRootNode().activeElement?.contains(node) && document.activeElement.isContentEditable;
  let took = false;
  const notice = () => { took = true; };
  window.addEventListener("focus", notice, true);
  (node.isContentEditable ? lineage(node).findLast((up) => up.isContentEditable) : node).focus();
  window.removeEventListener("focus", notice, true);
  if (!isFocused() && !(took && mayPassOn)) block(`${label(node)} ${took ? "loses the focus at once" : "is not focusable"}`);
}

function selectText(node) {
  if (isField(node)) node.select();
  else getSelection().selectAllChildren(node);
}

// Sets a field such as a date, as its picker would.
function setAsAWhole(node, text) {
  const trial = node.cloneNode();
  trial.value = text;
  if (trial.value === "" ? text !== "" : ["color", "range"].includes(node.type) && trial.value !== text.toLowerCase()) {
    fail(`invalid argument: ${label(node)} does not take ${JSON.stringify(text)}; a ${node.type} is written as "${SET_AS_A_WHOLE[node.type]}"`);
  }
  node.value = text;
  fire(node, "input");
  fire(node, "change");
  return trial.value;
}

// These two give what Lab needs to go on: whether it has to type, and the value to expect afterwards.
const typing = (node, needsKeys, expected) => ({ node: give(node).$node, needsKeys, expected, isPassword: node.type === "password" });

function prepareToFill(node, text) {
  if (relaysKeys(node)) {
    block(`${label(node)} is out of sight, and may not hold the text that is shown; in an editor, select all with PRESS_SELECTOR, then use INPUT`);
  }
  focus(node);
  if (isField(node) && SET_AS_A_WHOLE[node.type]) return typing(node, false, setAsAWhole(node, text));
  selectText(node);
  return typing(node, true, text);
}

// Where the last input may have selected text on purpose: a double click, or a key such as Control+a.
let selectedIn;
addEventListener("mousedown", (event) => { selectedIn = event.detail > 1 && event.composedPath()[0]; }, true);
addEventListener("keydown", (event) => { selectedIn = event.key !== "Tab" && event.composedPath()[0]; }, true);

const keepsSelection = (node) => selectedIn && node.contains(selectedIn) &&
  node.getRootNode().activeElement === node && String(getSelection()) !== "";

// The browser drops the keys that such a field cannot hold, and tells nobody.
function mustTakeKeys(node, text) {
  // What follows a tab or a line break goes elsewhere.
  const keys = text.normalize("NFKC").split(/[\t\n]/)[0].trim();
  const takes = {
    number: () => /^[+-]?\d*\.?\d*(e[+-]?\d+)?$/i.test(keys.replace(decimalMark(), ".")),
    date: () => !/\p{L}/u.test(keys),
    time: () => !/\p{L}/u.test(keys.replace(/[ap]m?$/i, "")),
  };
  if (node.localName === "input" && takes[node.type === "datetime-local" ? "time" : node.type]?.() === false) {
    fail(`invalid argument: ${label(node)} is a ${node.type} field, and does not take ${JSON.stringify(text)}; PRESS sends keys all the same`);
  }
}

// The browser also drops the keys past a field's `maxlength`. Which field gets a key shows only while
// typing, since a page may move the focus on from a full one.
const HAVE_MAXLENGTH = ["text", "search", "url", "tel", "email", "password", "textarea"];
// While INPUT types: the first key that had no room, and its field.
let lengthWatch;

function watchLength() {
  lengthWatch = {};
  addEventListener("beforeinput", noteOverflow, true);
  addEventListener("keydown", holdKeysAfterOverflow, true);
}

// A page that cancels the event enters the text in its own way.
const hasOverflowed = () => lengthWatch?.event?.defaultPrevented === false;

function noteOverflow(event) {
  const field = event.composedPath()[0];
  if (!lengthWatch || hasOverflowed() || !HAVE_MAXLENGTH.includes(field.type) || field.maxLength < 0) return;
  const added = event.data ?? (field.type === "textarea" && event.inputType === "insertLineBreak" ? "\n" : "");
  const replaced = field.selectionStart === null ? String(getSelection()).length : field.selectionEnd - field.selectionStart;
  if (added && field.value.length - replaced + added.length > field.maxLength) lengthWatch = { event, field };
}

// A later Enter would submit the text that was cut short.
function holdKeysAfterOverflow(event) {
  if (!hasOverflowed()) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function endLengthWatch() {
  const field = hasOverflowed() && lengthWatch.field;
  lengthWatch = undefined;
  if (field) fail(`invalid argument: the text does not fit ${label(field)}, whose maxlength is ${field.maxLength}; PRESS sends keys all the same`);
}

function prepareToType(node, text) {
  if (isDocument(node)) {
    const focused = document.activeElement ?? element(node);
    mustTakeKeys(focused, text);
    watchLength();
    return typing(focused, true, text);
  }
  // Digits alone are keys for the parts of a date, in the order of the browser's language.
  const isWhole = ["color", "range"].includes(node.type) || /\d-|^\d\d:\d\d(:\d\d)?$/.test(text);
  if (isField(node) && SET_AS_A_WHOLE[node.type] && isWhole) return prepareToFill(node, text);
  mustTakeKeys(node, text);
  if (!keepsSelection(node)) focusAtEnd(node);
  watchLength();
  return typing(node, true, text);
}

function focusAtEnd(node) {
  // A code field may hand the focus to its next box.
  focus(node, true);
  // An editor keeps this field's caret where it needs it, so the keys go to the editor's own cursor.
  if (relaysKeys(node)) return;
  if (!isField(node)) {
    selectText(node);
    getSelection().collapseToEnd();
  } else if (node.selectionStart !== null) {
    node.setSelectionRange(node.value.length, node.value.length);
  } else if (!SET_AS_A_WHOLE[node.type]) {
    getSelection().modify("move", "forward", "documentboundary");
  }
}

// Whether the character that the page put at `index` makes another number of the digits: a sign or a decimal mark.
function changesNumber(node, held, index) {
  const [before, mark, after] = [held.slice(0, index).join(""), held[index], held.slice(index + 1).join("")];
  if (!/\d/.test(after) || /\p{L}/u.test(before + after)) return false;
  if ("-−".includes(mark)) return !/\d/.test(before);
  // A mark that repeats, or has another among the digits after it, only makes groups.
  const decimals = /^(\d+)\D*$/.exec(after)?.[1];
  if (!".,".includes(mark) || !decimals || before.includes(mark) || /\d\s*[-/)]/.test(before)) return false;
  return decimals.length !== 3 || !/\d/.test(before) || mark === decimalMark(node.closest("[lang]")?.lang);
}

function decimalMark(language) {
  try {
    return (0.5).toLocaleString(language || undefined, { numberingSystem: "latn" })[1];
  } catch {
    return ".";
  }
}

// A page may change the letter case of what is entered, and put separators into it.
function holdsText(node, text) {
  const [held, wanted] = [isField(node) ? node.value : node.innerText, text].map((own) => [...normalize(own).toLowerCase()]);
  const isShort = held.length < 100;
  let matched = 0;
  for (const [index, character] of held.entries()) {
    if (character === wanted[matched]) matched++;
    else if (/[\p{L}\p{N}]/u.test(character) || isShort && changesNumber(node, held, index)) return false;
  }
  return matched === wanted.length;
}

function optionFor(select, wanted) {
  const options = [...select.options];
  const isLabel = (option) => normalize(option.label).toLowerCase() === normalize(wanted).toLowerCase();
  const option = options.find((own) => own.value === wanted) ?? options.find((own) => own.label === wanted) ?? options.find(isLabel);
  if (option?.matches(":disabled") === false) return option;
  if (option) block(`the option ${JSON.stringify(wanted)} of ${label(select)} is disabled`);
  const known = options.slice(0, 20).map((own) => JSON.stringify(own.label) + (own.value === own.label ? "" : ` (${own.value})`));
  return block(`${label(select)} has no option ${JSON.stringify(wanted)}; it has ${known.join(", ") || "none"}${options.length > 20 ? " and more" : ""}`);
}

function choose(select, values) {
  if (select.localName !== "select") fail(`invalid operation: ${label(select)} is not a <select>; CLICK it, and then its option`);
  if (values.length > 1 && !select.multiple) fail(`invalid argument: ${label(select)} takes one option, not ${values.length}`);
  const options = values.map((value) => optionFor(select, value));
  select.selectedIndex = -1;
  for (const option of options) option.selected = true;
}

function enter(node, [values, events]) {
  if (values && isCustom(node)) return { $custom: give(node).$node };
  if (!("value" in node) && !isCustom(node)) fail(`invalid operation: ${label(node)} has no value`);
  if (values && node.localName === "select") choose(node, values);
  else if (values && node.readOnly) block(`${label(node)} is read-only`);
  else if (values) node.value = values.join(",");
  for (const type of events) fire(node, type);
}

function mustBeBox(node) {
  if (!node.matches(BOXES)) fail(`invalid operation: ${label(node)} is not a checkbox or radio button`);
}

function upload(node, files) {
  if (node.type !== "file") fail(`invalid operation: ${label(node)} is not a file field; name the <input type=file>, which may be hidden`);
  if (files.length > 1 && !node.multiple) fail(`invalid argument: ${label(node)} takes one file, not ${files.length}`);
  const transfer = new DataTransfer();
  for (const { name, mediaType, base64 } of files) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let index = 0; index < text.length; index++) bytes[index] = text.charCodeAt(index);
    transfer.items.add(new File([bytes], name, { type: mediaType }));
  }
  node.files = transfer.files;
  fire(node, "input");
  fire(node, "change");
}

// The file field that a label, a button or a drop zone holds.
function fileFieldOf(node) {
  const inner = drawnBelow(node).filter((child) => child.matches("input[type=file]"));
  return inner.length === 1 ? inner[0] : controlOf(node, "input[type=file]");
}

function form(node) {
  if (node.localName === "form") return node;
  return node.form ?? node.closest?.("form") ?? fail(`invalid operation: ${label(node)} is in no form`);
}

Object.assign(methods, {
  // Each gives what is wrong when the time is up. A field that the page has taken away is done with.
  async readBack(id, text, milliseconds) {
    const node = byId.get(id);
    if (await until(() => !node?.isConnected || holdsText(node, text), milliseconds)) return null;
    const held = JSON.stringify((isField(node) ? node.value : node.innerText).slice(0, 200));
    return `${label(node)} does not keep the value${node.type === "password" ? "" : `: it holds ${held}`}`;
  },

  async readBackMark(id, state, milliseconds) {
    const node = byId.get(id);
    const holds = await until(() => !node?.isConnected || isChecked(node) === state, milliseconds);
    return holds ? null : `${label(node)} is still ${state ? "unchecked" : "checked"} after the click`;
  },
});

// Acting on nodes.

function connected(node) {
  return node.isConnected ? node : fail(`element detached: ${label(node)} is no longer in the page`);
}

// Keys sent after a focus that did not take would land in some other field.
function focus(node) {
  if (isDocument(node)) return;
  let took = connected(node).getRootNode().activeElement === node;
  const notice = () => { took = true; };
  window.addEventListener("focus", notice, true);
  node.focus();
  window.removeEventListener("focus", notice, true);
  if (!took && !node.contains(node.getRootNode().activeElement)) {
    fail(`invalid operation: ${label(node)} is not focusable: it is hidden, disabled or takes no input`);
  }
}

function enter(node, [values, events]) {
  if (values && isCustom(connected(node))) return { $custom: give(node).$node };
  if (!("value" in connected(node)) && !isCustom(node)) fail(`invalid operation: ${label(node)} has no value`);
  if (values && node.localName === "select") {
    const wanted = [...node.options].filter((option) => values.includes(option.value));
    node.selectedIndex = -1;
    for (const option of node.multiple ? wanted : wanted.slice(0, 1)) option.selected = true;
  } else if (values) {
    node.value = values.join(",");
  }
  for (const type of events) fire(node, type);
}

function form(node) {
  if (node.localName === "form") return node;
  return node.form ?? node.closest?.("form") ?? fail(`invalid operation: ${label(node)} is in no form`);
}

// A page hears of a scroll at its next frame. One that is not being drawn has no frames.
const nextFrame = () => canWait && new Promise((resolve) => {
  requestAnimationFrame(resolve);
  setTimeout(resolve, 250);
});

async function scroll(node, [{ kind, value }, style]) {
  if (kind.startsWith("intoView")) {
    const box = connected(element(node)).getBoundingClientRect();
    const shown = box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth;
    if (shown && kind === "intoViewIfHidden") return false;
    element(node).scrollIntoView(style);
  } else {
    const area = isDocument(node) ? node.scrollingElement ?? node.documentElement : connected(node);
    const { scrollLeft, scrollTop } = area;
    const [x, y] = {
      to: () => [value[0] ?? scrollLeft, value[1] ?? scrollTop],
      by: () => [scrollLeft + value[0], scrollTop + value[1]],
      top: () => [scrollLeft, 0],
      bottom: () => [scrollLeft, area.scrollHeight],
    }[kind]();
    const width = area.scrollWidth - area.clientWidth;
    const left = getComputedStyle(area).direction === "rtl" ? clamp(x, -width, 0) : clamp(x, 0, width);
    const top = clamp(y, 0, area.scrollHeight - area.clientHeight);
    if (Math.abs(left - scrollLeft) < 1 && Math.abs(top - scrollTop) < 1) return false;
    area.scrollTo({ left, top, behavior: style.behavior });
  }
  await nextFrame();
  return true;
}

const actions = {
  focus,
  selectText(node) {
    focus(node);
    const field = isDocument(node) ? node.activeElement : node;
    if (field.select) field.select();
    else getSelection().selectAllChildren(field);
  },
  blur: (node) => (isDocument(node) ? node.activeElement : node).blur(),
  choose(node, values) {
    if (node.localName !== "select") fail(`invalid operation: ${label(node)} is not a <select>`);
    enter(node, [values, ["input", "change"]]);
    return [...node.selectedOptions].map((option) => option.value);
  },
  enter,
  check(node, state) {
    if (!["checkbox", "radio"].includes(connected(node).type)) {
      fail(`invalid operation: ${label(node)} is not a checkbox or radio button`);
    }
    node.checked = state ?? !node.checked;
    for (const type of ["click", "input", "change"]) fire(node, type);
  },
  // A field named "submit" or "reset" hides the form's own method.
  submit: (node) => HTMLFormElement.prototype.requestSubmit.call(form(connected(node))),
  reset: (node) => HTMLFormElement.prototype.reset.call(form(connected(node))),
  assign(node, [name, value]) {
    if (isCustom(node)) return { $custom: give(node).$node };
    node[name] = value;
  },
  setClass: (node, [name, state]) => node.classList.toggle(name, state),
  scroll,
};

// The part of an element's first box that lies in the viewport.
function visibleBox(node) {
  const box = [...node.getClientRects()].find((box) => box.width > 0 && box.height > 0);
  if (!box) fail(`invalid operation: ${label(node)} is not visible: it has no box to point at`);
  const [left, right] = [box.left, box.right].map((x) => clamp(x, 0, innerWidth));
  const [top, bottom] = [box.top, box.bottom].map((y) => clamp(y, 0, innerHeight));
  return { left, right, top, bottom, x: (left + right) / 2, y: (top + bottom) / 2, origin: [box.left, box.top] };
}

Object.assign(methods, {
  // No result if there is no node; else the result in a list.
  async perform(nodes, action) {
    const [node] = find(nodes);
    return node ? [(await actions[action.kind](node, action.value)) ?? null] : [];
  },

  // Brings the first node into view and says where it is.
  locate(nodes) {
    const [found] = find(nodes);
    if (!found) return null;
    const node = connected(element(found));
    const { x, y } = visibleBox(node);
    if (window !== window.top || !node.contains(node.getRootNode().elementFromPoint(x, y))) {
      node.scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
    }
    const box = visibleBox(node);
    if (box.left === box.right || box.top === box.bottom) {
      fail(`invalid operation: ${label(node)} is not visible: it cannot be scrolled into the viewport`);
    }
    return { ...box, width: innerWidth, height: innerHeight };
  },

  viewport: () => ({ x: scrollX, y: scrollY, width: innerWidth, height: innerHeight }),
});

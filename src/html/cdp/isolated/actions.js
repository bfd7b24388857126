// Find, check, act, retry: the one way in which every action reaches its element.

// Stops an action that has done nothing yet, to be tried again.
const block = (obstacle) => { throw { obstacle }; };

// Where an element is scrolled to when it is not hit. A sticky bar may lie over one of these.
const ALIGNMENTS = ["center", "end", "start"];

// An action's `aim` takes the match to the element that is meant. That element must then be
//   enabled:  not disabled;
//   editable: a field that takes text;
//   rendered: not hidden, though it may have no size;
//   pointer:  visible, still and in the viewport. With "hit" it is also what the pointer would hit,
//             and with "near" that may be a decoration of it.
// Then `run` is called, with no pause in between.
const asField = { aim: (node) => controlOf(node, FIELDS), enabled: true, pointer: "near" };

const actions = {
  focus: (node) => (isDocument(node) ? { run() {} } : {
    aim: (match) => (match.shadowRoot ? controlOf(match, `${FIELDS}, ${CLICKABLE}`) : match),
    enabled: true, rendered: true, run: (target) => focus(target, true),
  }),
  blur: () => ({ run: (node) => (isDocument(node) ? node.activeElement : controlOf(node, FIELDS)).blur() }),
  type: (node, [text]) => ({ ...(isDocument(node) ? {} : { ...asField, editable: true }), run: (field) => prepareToType(field, text) }),
  fill: (_, text) => ({
    ...asField, editable: true,
    aim: (node) => controlOf(isDocument(node) ? node.activeElement : node, FIELDS),
    run: (field) => prepareToFill(field, text),
  }),
  choose: (_, values) => ({
    ...asField,
    run(select) {
      choose(select, values);
      enter(select, [null, ["input", "change"]]);
      return [...select.selectedOptions].map((option) => option.value);
    },
  }),
  upload: (_, files) => ({ aim: fileFieldOf, enabled: true, run: (node) => upload(node, files) }),

  mouse: (_, { gesture, offset }) => ({
    aim: element, offset, run: (_node, place) => place,
    enabled: ["click", "doubleClick", "down"].includes(gesture),
    // What is being dragged may lie over the place where it is let go.
    pointer: ["leave", "up", "drag"].includes(gesture) ? "anywhere" : "hit",
    firstEvents: { hover: ["pointerover", "pointermove"], leave: null, up: null, drag: null, drop: null }[gesture],
  }),
  mark(node, state) {
    const box = controlOf(element(node), BOXES);
    mustBeBox(box);
    if (isChecked(box) === state) return { run: () => null };
    if (!state && (box.type === "radio" || roleOf(box) === "radio")) {
      fail(`invalid operation: ${label(box)} is a radio button; CHECK another of its group`);
    }
    return { aim: () => box, enabled: true, pointer: "hit", run: (_box, place) => [give(box).$node, place] };
  },

  // These send events as a script would, so the element may be hidden.
  enter: (_, value) => ({ enabled: true, run: (node) => enter(node, value) }),
  check: (_, state) => ({
    enabled: true,
    run(node) {
      if (!isBox(node)) fail(`invalid operation: ${label(node)} is not a checkbox or radio button`);
      node.checked = state ?? !node.checked;
      for (const type of ["click", "input", "change"]) fire(node, type);
    },
  }),
  // A field named "submit" or "reset" hides the form's own method.
  submit: () => ({ run: (node) => HTMLFormElement.prototype.requestSubmit.call(form(node)) }),
  reset: () => ({ run: (node) => HTMLFormElement.prototype.reset.call(form(node)) }),
  scroll: (_, value) => ({ run: (node) => scroll(node, value) }),
  appear: () => ({ run() {} }),

  assign: (_, [name, value]) => ({
    mayBeDetached: true,
    run(node) {
      if (isCustom(node)) return { $custom: give(node).$node };
      node[name] = value;
    },
  }),
  setClass: (_, [name, state]) => ({ mayBeDetached: true, run: (node) => node.classList.toggle(name, state) }),
};

// What may be clicked for a node. A page may hide a checkbox, and draw its label in its place.
const surfacesOf = (node) => [node, ...(isBox(node) ? labelsOf(node) : [])].filter(isShown);

// An editor or a picker often hides a field, and draws its own beside it.
function hintAtVisibleField(node) {
  const css = `${FIELDS}, [contenteditable]:not([contenteditable=false]), [role=combobox]`;
  const isUsable = (it) => it.matches(css) && isShown(it) && !isBox(it) && !TAKE_NO_TEXT[it.type];
  for (const up of lineage(node).slice(0, 3)) {
    const beside = [up.nextElementSibling, up.previousElementSibling].filter(Boolean);
    const fields = beside.flatMap((it) => [it, ...it.querySelectorAll(css)]).filter(isUsable);
    const field = fields.find((it) => it.isContentEditable) ?? fields[0];
    if (!field) continue;
    if (relaysKeys(field)) {
      const box = field.parentElement ?? field;
      return `; to type in the editor beside it, use INPUT on the <${field.localName}> in ${label(box.closest("[id], [class]") ?? box)}`;
    }
    const named = field.closest("[id], [class]") ?? field;
    return `; the nearest visible field is ${label(field)}${named === field ? "" : ` in ${label(named)}`}`;
  }
  return "";
}

function checkState(node, needs) {
  if (needs.pointer && !surfacesOf(node).length || needs.rendered && !isRendered(node)) {
    block(`${label(node)} is not visible${needs.pointer === "near" ? hintAtVisibleField(node) : ""}`);
  }
  if (needs.enabled && isDisabled(node)) block(`${label(node)} is disabled`);
  const reason = needs.editable && whyNotEditable(node);
  if (reason) block(reason);
}

// Gives {place} if the pointer would hit the node there, and else the {obstacle}.
function aimPointer(node, { pointer, offset }) {
  let cover;
  for (const surface of surfacesOf(node)) {
    // The middle of a label may be a link.
    const place = placeOf(surface, surface === node ? offset : [4, null]);
    const hit = place && hitAt(place);
    const isInView = hit && (pointer === "anywhere" ? !isClipped(surface, place) : reaches(hit, node) || pointer === "near" && isDecoration(hit, node));
    // An offset may point outside the element on purpose.
    if (isInView || hit && isBeside(surface, place)) return { place, isOffTarget: !isInView };
    cover ??= hit;
  }
  return { obstacle: describeCover(cover, node) };
}

const holdsPoint = (box, { x, y }) => x >= box.left && x <= box.right && y >= box.top && y <= box.bottom;
const isBeside = (node, place) => !holdsPoint(boxesOf(node)[0], place);
const isClipped = (node, place) => lineage(node).slice(1).some((up) => scrolls(up) && !holdsPoint(up.getBoundingClientRect(), place));
const scrolls = (node) => isElement(node) && node !== document.body && node !== document.documentElement &&
  /auto|scroll/.test(getComputedStyle(node).overflow);

// The matches of an action's target. Of several, CSS and XPath take the first.
const matchesFor = (nodes) => find(nodes.kind === "first" && nodes.value[1].kind === "by" ? { ...nodes, kind: "all" } : nodes)
  .slice(0, nodes.kind === "all" ? 1 : undefined);

// Gives an `Attempt` of actions.rs.
methods.attempt = async (nodes, { kind, value }, waitsForMatch, milliseconds) => {
  const end = performance.now() + milliseconds;
  let motion;
  let scrollCount = 0;

  // Gives nothing if it needs the next frame.
  function step() {
    const [match, other] = matchesFor(nodes);
    if (!match || other) return match ? "several" : "missing";
    if (!isElement(match) && !isDocument(match)) fail(`invalid operation: ${label(match)} is not an element`);
    const needs = actions[kind](match, value);
    if (!needs.mayBeDetached) connected(match);
    const node = needs.aim?.(match) ?? match;
    checkState(node, needs);
    if (!needs.pointer) return { done: needs.run(node) ?? null };

    const [surface] = surfacesOf(node);
    motion ??= motionWatcher(needs.pointer === "hit");
    const state = motion(surface);
    if (state === "moving" && performance.now() > end + LONGEST_TICK * 4) block(`${label(node)} is still moving`);
    if (state !== "still") return undefined;

    const { place, obstacle, isOffTarget } = aimPointer(node, needs);
    // A frame cannot tell whether it is in view itself.
    const needsScroll = obstacle || window !== window.top && scrollCount === 0 && needs.pointer !== "near";
    if (needsScroll && scrollCount < ALIGNMENTS.length) {
      const side = obstacle ? ALIGNMENTS[scrollCount] : "nearest";
      scrollCount++;
      surface.scrollIntoView({ block: side, inline: side === "center" ? side : "nearest", behavior: "instant" });
      motion = undefined;
      return undefined;
    }
    if (obstacle) block(obstacle);
    if (needs.pointer === "hit" && needs.firstEvents !== null && !isOffTarget) {
      guardPointer(node, needs.firstEvents ?? ["pointerdown", "mousedown"], (hit) => {
        const again = node.isConnected ? undefined : matchesFor(nodes)[0];
        const target = again ? actions[kind](again, value).aim?.(again) ?? again : node;
        // `finish` asks what became of the element that was pressed.
        guard.node = target;
        if (needs.enabled && isDisabled(target)) return `${label(target)} is disabled`;
        return reaches(hit, target) ? undefined : describeCover(hit, target);
      });
    }
    return { done: needs.run(node, place) ?? null };
  }

  for (let lastScroll = performance.now(); ;) {
    const start = performance.now();
    let outcome;
    try {
      outcome = step();
    } catch (error) {
      if (!error?.obstacle) throw error;
      outcome = { blocked: error.obstacle };
    }
    if (outcome?.done !== undefined) return { done: (await outcome.done) ?? null };
    if (outcome && (start >= end || !canWait || outcome === "missing" && !waitsForMatch)) return outcome;
    if (outcome) {
      // The page may have moved the element out of view since it was scrolled to.
      if (start - lastScroll > 500 && start + 500 < end) [scrollCount, lastScroll] = [0, start];
      await nextChange(performance.now() - start);
    }
    if (!outcome || motion) await nextFrame();
  }
};

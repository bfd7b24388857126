// The part of the driver that runs inside a document. It is called once for each document, and the
// object that it returns is known to Lab alone. Selectors and values arrive as arguments.
//
// Enums arrive as {kind, value}, and each has a table here with the same names as in dom.rs and
// browser.rs. An element leaves as {$node: id}; ids start at `nextId`, above those of every earlier
// document, so that an element of an earlier one is never taken for one of this.
function (nextId, reportBinding) {
  "use strict";

  // A page may have a Node, a Map or an Event of its own, so those names are not relied on.
  const Promise = (async () => {})().constructor;
  const Event = document.createEvent("Event").constructor;
  const nodePrototype = Object.getPrototypeOf(Object.getPrototypeOf(HTMLElement.prototype));
  const byId = { __proto__: null };
  const ids = new WeakMap();
  const listeners = { __proto__: null };
  const { setTimeout, clearTimeout, setInterval, clearInterval, requestAnimationFrame } = window;

  // In a sandboxed frame no timer or listener ever runs, so there Lab asks again instead.
  const canWait = !matchMedia("(scripting: none)").matches;

  const fail = (message) => { throw { failure: message }; };
  const isDocument = (node) => node.nodeType === 9;
  const isElement = (node) => node.nodeType === 1;
  const element = (node) => (isDocument(node) ? node.documentElement : node);
  const label = (node) => `<${node.localName ?? node.nodeName}${node.getAttribute?.("id") ? "#" + node.getAttribute("id") : ""}>`;
  const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
  const fire = (node, type) => node.dispatchEvent(new Event(type, { bubbles: true, composed: true }));

  // A field named "id" hides that property of its form, and a form named "title" that of its document.
  function member(node, name) {
    const prototype = Object.getPrototypeOf(node);
    const isHidden = (node === document || node instanceof HTMLFormElement) && name in prototype;
    return isHidden ? Reflect.get(prototype, name, node) : node[name];
  }

  function nodeOf(id) {
    if (id === 0) return document;
    return byId[id] ?? fail("element detached: its page has navigated since it was found");
  }

  function give(node) {
    if (node === document) return { $node: 0 };
    if (!isElement(node)) return node.textContent;
    if (!ids.has(node)) {
      ids.set(node, nextId);
      byId[nextId++] = node;
    }
    return { $node: ids.get(node) };
  }

  // A scalar, a node or a list of them; anything else is null.
  function plain(value, nested) {
    if (nodePrototype.isPrototypeOf(value)) return give(value);
    if (typeof value === "object" && !nested && value?.[Symbol.iterator]) {
      return [...value].map((item) => plain(item, true));
    }
    return ["string", "number", "boolean"].includes(typeof value) ? value : null;
  }

  // An object, in a form that no key of the page's choosing can be confused with.
  const record = (entries) => ({ $entries: entries });

  // Finding

  function checked(selector, search) {
    try {
      return search();
    } catch (error) {
      const language = selector.kind === "css" ? "CSS selector" : "XPath";
      const reason = error.name === "TypeError" ? "its result is not a set of nodes" : "it cannot be parsed";
      return fail(`invalid argument: \`${selector.value}\` is not a valid ${language}: ${reason}`);
    }
  }

  function search(root, selector, onlyFirst) {
    return checked(selector, () => {
      if (selector.kind === "css") {
        const found = member(root, onlyFirst ? "querySelector" : "querySelectorAll").call(root, selector.value);
        return onlyFirst ? [found].filter(Boolean) : [...found];
      }
      const result = document.evaluate(selector.value, root, null, XPathResult.ORDERED_NODE_SNAPSHOT_TYPE);
      const found = [];
      while (found.length < result.snapshotLength && !(onlyFirst && found.length)) {
        found.push(result.snapshotItem(found.length));
      }
      return found;
    });
  }

  const finders = {
    one: (id) => [nodeOf(id)],
    these: (list) => list.map(nodeOf),
    first: ([root, selector]) => search(nodeOf(root), selector, true),
    all: ([root, selector]) => search(nodeOf(root), selector, false),
  };
  const find = (nodes) => finders[nodes.kind](nodes.value);

  // Reading and writing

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

  const fields = {
    itself: give,
    property: (node, name) => (properties[name] ? properties[name](node) : plain(member(node, name))),
    attribute: (node, name) => element(node).getAttribute?.(name) ?? null,
    ownText: (node) => [...node.childNodes].map((child) => (child.nodeType === 3 ? child.data : "")).join(""),
    child: (node, index) => plain(member(node, "children")[index]),
    matches: (node, css) => member(node, "matches")?.call(node, css),
    has: (node, css) => member(node, "querySelector").call(node, css) !== null,
    closest: (node, css) => plain(member(node, "closest")?.call(node, css)),
  };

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

  // Acting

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

  // Frameworks such as React shadow a property on the element itself, and then miss the change.
  const setNatively = (node, name, value) => Reflect.set(Object.getPrototypeOf(node), name, value, node);

  function enter(node, [values, events]) {
    if (!("value" in connected(node))) fail(`invalid operation: ${label(node)} has no value`);
    if (values && node.localName === "select") {
      const wanted = [...node.options].filter((option) => values.includes(option.value));
      node.selectedIndex = -1;
      for (const option of node.multiple ? wanted : wanted.slice(0, 1)) option.selected = true;
    } else if (values) {
      setNatively(node, "value", values.join(","));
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
      setNatively(node, "checked", state ?? !node.checked);
      for (const type of ["click", "input", "change"]) fire(node, type);
    },
    // A field named "submit" or "reset" hides the form's own method.
    submit: (node) => HTMLFormElement.prototype.requestSubmit.call(form(connected(node))),
    reset: (node) => HTMLFormElement.prototype.reset.call(form(connected(node))),
    assign: (node, [name, value]) => { setNatively(node, name, value); },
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

  // Waiting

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

  // Events

  function data(value, depth) {
    if (depth === 0 || value === null || typeof value !== "object") return depth === 0 ? null : plain(value);
    if (Array.isArray(value)) return value.map((item) => data(item, depth - 1));
    if (![Object.prototype, null].includes(Object.getPrototypeOf(value))) return null;
    return record(Object.keys(value).map((key) => [key, data(value[key], depth - 1)]));
  }

  function describe(event, { props, maxDepth }) {
    const names = ["type", ...(props ?? [])];
    if (!props) {
      for (const name in event) {
        if (typeof event[name] !== "function" && name !== name.toUpperCase()) names.push(name);
      }
    }
    return record(names.map((name) => [name, data(event[name], maxDepth)]));
  }

  const methods = {
    read(nodes, field) {
      if (["matches", "has", "closest"].includes(field.kind)) {
        search(document.createDocumentFragment(), { kind: "css", value: field.value }, true);
      }
      return find(nodes).map((node) => fields[field.kind](node, field.value) ?? null);
    },

    count: (nodes) => find(nodes).length,

    write(nodes, list) {
      const [node] = find(nodes);
      if (node) list.forEach((change) => changes[change.kind](node, change.value));
      return node !== undefined;
    },

    evaluate(context, xpath) {
      const root = nodeOf(context);
      const result = checked(xpath, () => document.evaluate(xpath.value, root));
      switch (result.resultType) {
        // JSON has no NaN.
        case XPathResult.NUMBER_TYPE: return { $float: String(result.numberValue) };
        case XPathResult.STRING_TYPE: return result.stringValue;
        case XPathResult.BOOLEAN_TYPE: return result.booleanValue;
        default: return search(root, xpath, false).map(give);
      }
    },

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

    source: () => [...document.childNodes].map((node) => node.outerHTML ?? new XMLSerializer().serializeToString(node)).join("\n"),

    listen(key, id, type, options) {
      const root = nodeOf(id);
      const first = (value) => search(root, { kind: "css", value }, true)[0];
      if (options.delegate) first(options.delegate);
      const target = options.target ? first(options.target) : root;
      if (!target) fail(`element(s) not found: \`${options.target}\`, the targetSelector of the event`);
      const report = window[reportBinding];
      const listener = (event) => {
        if (options.delegate && !root.contains(event.target.closest?.(options.delegate) ?? null)) return;
        // The replacer undoes a `toJSON` that the page has given to all arrays.
        report(`${key} ${JSON.stringify(describe(event, options), function (name) { return this[name]; })}`);
      };
      const controller = new AbortController();
      target.addEventListener(type, listener, { ...options.listener, signal: controller.signal });
      listeners[key] = controller;
    },

    unlisten(key) {
      listeners[key]?.abort();
      delete listeners[key];
    },
  };

  return {
    async call(name, parameters) {
      try {
        return { value: await methods[name](...parameters) };
      } catch (error) {
        return { failure: error?.failure ?? `invalid operation: ${error?.message ?? error}` };
      }
    },
  };
}

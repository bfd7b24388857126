// Listens on `this`, in the page's own world: an event's `detail` does not reach an isolated one.
// It reports values in the form of isolated/nodes.js, and gives what removes the listener again.
function (binding, key, type, { delegate, listener, props, maxDepth }) {
  const report = window[binding];
  const record = (names, read) => ({ $entries: names.map((name) => [name, read(name)]) });

  function data(value, depth) {
    if (depth === 0) return null;
    if (["string", "number", "boolean"].includes(typeof value)) return value;
    if (Array.isArray(value)) return value.map((item) => data(item, depth - 1));
    const isPlain = value && typeof value === "object" && [Object.prototype, null].includes(Object.getPrototypeOf(value));
    return isPlain ? record(Object.keys(value), (name) => data(value[name], depth - 1)) : null;
  }

  function describe(event) {
    const names = ["type", ...(props ?? [])];
    if (!props) {
      for (const name in event) {
        if (typeof event[name] !== "function" && name !== name.toUpperCase()) names.push(name);
      }
    }
    return record(names, (name) => data(event[name], maxDepth));
  }

  const controller = new AbortController();
  this.addEventListener(type, (event) => {
    if (delegate && !this.contains(event.target.closest?.(delegate) ?? null)) return;
    // The replacer undoes a `toJSON` that the page has given to all arrays.
    report(`${key} ${JSON.stringify(describe(event), function (name) { return this[name]; })}`);
  }, { ...listener, signal: controller.signal });
  return controller;
}

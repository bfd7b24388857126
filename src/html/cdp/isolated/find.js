// Finding nodes by selector.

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
  if (selector.kind === "by") return findBy(root, selector.value).slice(0, onlyFirst ? 1 : undefined);
  return checked(selector, () => {
    if (selector.kind === "css") return findByCss(root, selector.value, onlyFirst);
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

Object.assign(methods, {
  count: (nodes) => find(nodes).length,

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

  // The id of the node to listen on.
  eventTarget(id, { delegate, target }) {
    const first = (value) => search(nodeOf(id), { kind: "css", value }, true)[0];
    if (delegate) first(delegate);
    if (!target) return id;
    return give(first(target) ?? fail(`element(s) not found: \`${target}\`, the targetSelector of the event`)).$node;
  },
});

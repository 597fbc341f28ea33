// Makes an element equal to a newer copy by changing only what differs. So the focus, a selection,
// scroll positions, typed text and opened details all outlast an update.

export function morph(node, fresh) {
  if (node.isEqualNode(fresh)) return;
  if (node.nodeType !== Node.ELEMENT_NODE) {
    node.nodeValue = fresh.nodeValue;
  } else if (!node.hasAttribute("data-own")) {
    morphAttributes(node, fresh);
    morphChildren(node, fresh);
  }
}

function morphAttributes(node, fresh) {
  for (const name of new Set([...node.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
}

function morphChildren(node, fresh) {
  const [present, wanted] = [byKey(node), byKey(fresh)];
  const kept = new Set([...wanted.keys()].map((key) => present.get(key)));
  for (const child of [...node.childNodes]) if (!kept.has(child)) child.remove();
  let next = node.firstChild;
  for (const [key, child] of wanted) {
    const old = present.get(key);
    // An element loses the focus when it is moved, so the siblings before it make way instead.
    if (old?.contains(document.activeElement)) {
      while (next !== old) {
        next = next.nextSibling;
        next.previousSibling.remove();
      }
    }
    if (old && old === next) next = next.nextSibling;
    else node.insertBefore(old ?? child, next);
    if (old) morph(old, child);
  }
}

/** A child is known by its `data-key` or its id, or else by its order among those of its tag. */
function byKey(parent) {
  const children = new Map();
  const counts = new Map();
  for (const child of [...parent.childNodes].filter(matters)) {
    const name = `${child.nodeName} ${child.dataset?.key ?? child.id ?? ""}`;
    counts.set(name, (counts.get(name) ?? 0) + 1);
    children.set(`${name} ${counts.get(name)}`, child);
  }
  return children;
}

/** The templates' indentation would get in the way of matching by order. */
function matters(node) {
  return node.nodeType !== Node.TEXT_NODE || !/^\s*\n\s*$/.test(node.nodeValue);
}

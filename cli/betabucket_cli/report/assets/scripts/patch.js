// Changes the page only where it differs from what was drawn anew. An element that stays keeps its
// scroll, its focus, its selected text and its open menu.

import { byId, element, HANDLERS } from "dom";

// A part of the page that has nothing in it is hidden.
export function fill(id, content) {
  patchChildren(byId(id), element("div", {}, content));
  byId(id).hidden = !byId(id).hasChildNodes();
}

const kindOf = (node) => `${node.nodeName}#${node.id ?? ""}`;

// The nth child of each tag and id is taken to be the same as before.
function patchChildren(parent, wanted) {
  const spare = Map.groupBy(parent.childNodes, kindOf);
  const children = [...wanted.childNodes].map((node) => {
    const old = spare.get(kindOf(node))?.shift();
    return old ? patched(old, node) : node;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = parent.firstChild;
  for (const node of children) {
    if (node === next) next = next.nextSibling;
    else parent.insertBefore(node, next);
  }
}

function patched(old, node) {
  if (!(node instanceof Element)) {
    if (old.data !== node.data) old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) {
    if (!node.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of node.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of HANDLERS) old[name] = node[name];
  const chosen = node.value;
  patchChildren(old, node);
  // Once the reader has used a menu, it no longer goes by its options' attributes.
  if (old instanceof HTMLSelectElement && old.value !== chosen) old.value = chosen;
  return old;
}

// Making elements. A name only ever enters the document as text.

export const NARROW = matchMedia("(max-width: 760px)"); // as in the styles
export const byId = (id) => document.getElementById(id);
export const HANDLERS = new Set(); // the names of those in use, such as "onclick"

// Content is text, elements or lists of them. `false`, `null` and `undefined` are left out, of
// attributes too, so that a part can be conditional. An attribute that is a function is a handler.
export const element = (tag, attributes, content) =>
  filled(document.createElement(tag), attributes, content);
export const shape = (tag, attributes, content) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, content);

const isPresent = (part) => part !== false && part !== null && part !== undefined;
export const parts = (content) => [content].flat(Infinity).filter(isPresent);

function filled(node, attributes, content) {
  node.append(...parts(content));
  for (const [name, value] of Object.entries(attributes ?? {})) {
    if (typeof value === "function") {
      node[name] = value;
      HANDLERS.add(name);
    } else if (isPresent(value)) node.setAttribute(name, value === true ? "" : value);
  }
  return node;
}

export const note = (...sentences) =>
  element(
    "p",
    { class: "note" },
    parts(sentences).map((each) => [each, " "]),
  );
export const tag = (kind, text = kind) => element("span", { class: `tag ${kind}` }, text);

// It can take the focus, which goes to it when the address names its view.
export const heading = (view, content) =>
  element("h2", { id: `${view}-title`, tabindex: -1 }, content);

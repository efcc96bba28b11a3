// Menus and buttons that change the state. Each has an id, by which it is known when redrawn.

import { change } from "address";
import { element } from "dom";
import { whole } from "format";

// `options` are [value, text]. `changes` gives the changes to the state for a value.
export function menu(id, label, options, chosen, changes) {
  const items = options.map(([value, text]) =>
    element("option", { value, selected: value === chosen }, text),
  );
  return element(
    "select",
    { id, "aria-label": label, onchange: (event) => change(changes(event.target.value)) },
    items,
  );
}

export const button = (id, content, changes, attributes) =>
  element("button", { id, type: "button", onclick: () => change(changes), ...attributes }, content);

// The page that the address asks for, or the nearest that there is.
export function pageOf(asked, count, size) {
  const pages = Math.max(Math.ceil(count / size), 1);
  const number = Math.min(Math.max(parseInt(asked) || 1, 1), pages);
  return { number, pages, count, first: (number - 1) * size, end: Math.min(number * size, count) };
}

// At either end a button does nothing, but is not disabled, which would lose the focus.
export function stepper(id, things, page, changes) {
  const step = (name, sign, number) =>
    button(`${id}-${name}`, sign, changes(number), {
      "aria-label": `${name} ${things}`,
      ...((number < 1 || number > page.pages) && { "aria-disabled": "true", onclick: null }),
    });
  return element("span", { class: "stepper" }, [
    element(
      "span",
      { id: `${id}-range` },
      `${whole(page.first + 1)}–${whole(page.end)} of ${whole(page.count)} ${things}`,
    ),
    page.pages > 1 && [step("previous", "‹", page.number - 1), step("next", "›", page.number + 1)],
  ]);
}

// All that the reader has chosen is in the address, after the #. So a view can be linked to, and
// back, forward and reload return to it. `view` is the one that the address is about.

import { element } from "dom";

export const readState = () => Object.fromEntries(new URLSearchParams(location.hash.slice(1)));

export function addressOf(state) {
  const chosen = Object.entries(state).filter(([, value]) => value !== null && value !== "");
  return `#${new URLSearchParams(chosen)}`;
}

// Following a link takes the reader to the view that it names.
export const link = (state, content, attributes) =>
  element("a", { href: addressOf(state), ...attributes }, content);

// A control changes the state and leaves the reader where they are.
export function change(changes, { replace = false } = {}) {
  const address = addressOf({ ...readState(), ...changes });
  if (replace) location.replace(address);
  else location.hash = address;
  dispatchEvent(new Event("statechange"));
}

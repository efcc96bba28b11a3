// Keeps the page, the scroll and the focus in step with the address.

import { change, readState } from "address";
import { NEW_SEARCH } from "bucket_filters";
import { rowId } from "bucket_table";
import { byId, NARROW } from "dom";

// Calls `drawState` now, and whenever the state changes. Returns a function that calls it again and
// leaves the reader where they are, for when there are new figures.
export function followAddress(drawState) {
  let state;
  let drawnAddress;

  function redraw() {
    const { id } = document.activeElement;
    const section = document.activeElement.closest("section");
    drawState(state);
    if (!id || document.activeElement.id === id) return;
    // The focus goes with a row that has moved. If the row has gone, it stays close by.
    (byId(id) ?? section?.querySelector("[tabindex]"))?.focus({ preventScroll: true });
  }

  function draw() {
    [state, drawnAddress] = [readState(), location.hash];
    const wasAbove = isAbove(document.activeElement);
    redraw();
    // A button that has just put its rows away is followed up the page.
    if (!wasAbove && isAbove(document.activeElement))
      document.activeElement.scrollIntoView({ block: "center" });
  }

  history.scrollRestoration = "manual";
  addEventListener("statechange", draw);
  NARROW.addEventListener("change", draw);
  addEventListener("hashchange", () => {
    if (location.hash === drawnAddress) return;
    const from = state;
    draw();
    arrive(state, from);
  });
  // A link to where the reader already is changes no address.
  addEventListener("click", ({ target }) => {
    if (target.closest("a")?.hash === drawnAddress) arrive(state);
  });
  // One search is one step back, however many letters it took.
  byId("search").addEventListener("input", ({ target }) => {
    change(
      { ...NEW_SEARCH, find: target.value },
      { replace: "find" in state && !("bucket" in state) },
    );
  });

  draw();
  if (state.view) arrive(state);
  return redraw;
}

const isAbove = (node) => node !== document.body && node.getBoundingClientRect().top < 0;

// Go to the view that the address names. Coming back to the list, go to the row that was left.
function arrive(state, from = {}) {
  const view = state.view ?? "summary";
  const returned = from.view === "detail" && ["buckets", undefined].includes(state.view);
  const row = returned && byId(rowId(from.bucket));
  const target = row || byId(`${view}-title`);
  target?.focus({ preventScroll: true });
  if (view === "summary" && !row) scrollTo(0, 0);
  else target?.scrollIntoView({ block: row ? "center" : "start" });
}

// Opens the report, and keeps the page, the scroll and the focus in step with the address.

import { change, readState } from "address";
import { NEW_SEARCH } from "bucket_filters";
import { rowId } from "bucket_table";
import { readReport } from "data";
import { byId, NARROW } from "dom";
import { drawPage } from "page";

const report = await readReport(
  JSON.parse(byId("data").textContent),
  byId("other-buckets").textContent,
);
let state;
let drawnAddress;

function draw() {
  [state, drawnAddress] = [readState(), location.hash];
  drawPage(report, state);
}

// Go to the view that the address names. Coming back to the list, go to the row that was left.
function arrive(from = {}) {
  const view = state.view ?? "summary";
  const returned = from.view === "detail" && ["buckets", undefined].includes(state.view);
  const row = returned && byId(rowId(from.bucket));
  const target = row || byId(`${view}-title`);
  target?.focus({ preventScroll: true });
  if (view === "summary" && !row) scrollTo(0, 0);
  else target?.scrollIntoView({ block: row ? "center" : "start" });
}

history.scrollRestoration = "manual";
addEventListener("statechange", draw);
NARROW.addEventListener("change", draw);
addEventListener("hashchange", () => {
  if (location.hash === drawnAddress) return;
  const from = state;
  draw();
  arrive(from);
});
// A link to where the reader already is changes no address.
addEventListener("click", ({ target }) => {
  if (target.closest("a")?.hash === drawnAddress) arrive();
});
// One search is one step back, however many letters it took.
byId("search").addEventListener("input", ({ target }) => {
  change(
    { ...NEW_SEARCH, find: target.value },
    { replace: "find" in state && !("bucket" in state) },
  );
});

draw();
if (state.view) arrive();

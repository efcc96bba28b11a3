// Puts the views in the page. Each is a function of the report and the state, and keeps nothing.

import { link } from "address";
import { arms } from "arms";
import { bucketDetail } from "bucket_detail";
import { bucketFilters } from "bucket_filters";
import { bucketList } from "bucket_list";
import { bucketTable } from "bucket_table";
import { byId, parts } from "dom";
import { features } from "features";
import { capitalised, counted } from "format";
import { heatMap } from "heat_map";
import { lift } from "lift";
import { timeline } from "timeline";

export function drawPage(report, state) {
  const list = bucketList(report, state);
  const focused = document.activeElement.id;
  const wasAbove = isAbove(document.activeElement);
  const scrolled = [...document.querySelectorAll(".scroll")].map(({ id, scrollLeft }) => [
    id,
    scrollLeft,
  ]);

  fill("features", features(report, state));
  fill("filters", bucketFilters(report, state, list));
  fill("heat", heatMap(report, state, list));
  fill("list", bucketTable(report, state, list));
  fill("detail", bucketDetail(report, state, list));
  fill("lift", lift(report, state));
  fill("time", timeline(report));
  fill("arms", arms(report, state));
  byId("buckets").hidden = report.buckets.length < 2;
  fill("contents", contents(report, state));
  // The search box is never replaced, which would break off typing.
  if (byId("search").value !== (state.find ?? "")) byId("search").value = state.find ?? "";
  byId("found").textContent = state.find ? `${counted(list.page.count, report.noun)} found` : "";

  for (const [id, scrollLeft] of scrolled) byId(id)?.scrollTo(scrollLeft, 0);
  // A button that has just put its rows away is followed up the page.
  const control = focused ? byId(focused) : null;
  control?.focus({ preventScroll: !isAbove(control) || wasAbove });
}

const isAbove = (node) => node.getBoundingClientRect().top < 0;

function fill(id, content) {
  byId(id).replaceChildren(...parts(content));
  byId(id).hidden = !byId(id).hasChildNodes();
}

function contents(report, state) {
  const views = {
    summary: "Summary",
    features: "Features",
    buckets: `${capitalised(report.noun)}s`,
    lift: "Lift",
    time: "Time",
    arms: "Arms",
  };
  return Object.entries(views).map(
    ([view, text]) => !byId(view).hidden && link({ ...state, view }, text, { id: `to-${view}` }),
  );
}

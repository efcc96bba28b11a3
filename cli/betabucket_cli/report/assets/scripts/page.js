// Puts the views in the page. Each is a function of the report and the state, and keeps nothing.

import { link } from "address";
import { arms } from "arms";
import { bucketDetail } from "bucket_detail";
import { bucketFilters } from "bucket_filters";
import { bucketList } from "bucket_list";
import { bucketTable } from "bucket_table";
import { byId } from "dom";
import { features } from "features";
import { capitalised, counted } from "format";
import { heatMap } from "heat_map";
import { lift } from "lift";
import { fill } from "patch";
import { timeline } from "timeline";

const SOUGHT = {
  segment: "a segment",
  bucket: "a feature's value, a bucket",
  value: "a feature, a value",
};

export function drawPage(report, state) {
  const list = bucketList(report, state);
  fill("features", features(report, state));
  fill("filters", bucketFilters(report, state, list));
  fill("heat", heatMap(report, state, list));
  fill("list", bucketTable(report, state, list));
  fill("detail", bucketDetail(report, state, list));
  fill("lift", lift(report, state));
  fill("time", timeline(report, state));
  fill("arms", arms(report, state));
  byId("buckets").hidden = report.buckets.length < 2;
  fill("contents", contents(report, state));
  searchBox(report, state, list);
  // A pointer that rests on a chart goes on showing its figures.
  document.querySelector(".target:hover")?.onpointerenter();
}

function searchBox({ noun }, { find = "" }, list) {
  const box = byId("search");
  box.placeholder = box.ariaLabel = `Find ${SOUGHT[noun]} or a leader`;
  // The box is never drawn anew, which would break off typing.
  if (box.value !== find) box.value = find;
  fill("found", find && `${counted(list.page.count, noun)} found`);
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
  return [...document.querySelectorAll("main > section:not([hidden])")].map(
    ({ id: view }) => view in views && link({ ...state, view }, views[view], { id: `to-${view}` }),
  );
}

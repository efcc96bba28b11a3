// Opens the dashboard on the list of bandits or, at ?bandit=NAME, on that bandit's report.

import { bandits } from "bandits";
import { readReport } from "data";
import { byId } from "dom";
import { liveBar, trouble } from "live";
import { printable } from "names";
import { followAddress } from "navigation";
import { drawPage } from "page";
import { fill } from "patch";
import { poll } from "polling";

const name = new URLSearchParams(location.search).get("bandit");
let drawFigures; // draws the latest, for a state
let redraw;
let report;

async function takeFigures(answer) {
  if (name === null) {
    drawFigures = (state) => fill("bandits", bandits(answer.rows, state));
  } else {
    const { figures } = answer;
    report = inSameColours(await readReport(figures.report, figures.other_buckets), report);
    drawFigures = (state) => {
      fill("summary", parsed(figures.summary));
      fill("guide", parsed(figures.guide));
      drawPage(report, state);
    };
  }
  if (redraw) redraw();
  else redraw = followAddress((state) => drawFigures(state));
}

// From the report's own templates, which have escaped every name.
const parsed = (html) => [...new DOMParser().parseFromString(html, "text/html").body.children];

// An arm's colour goes by its place in the timeline, so it keeps that place when another overtakes it.
function inSameColours(next, previous) {
  const { arms } = next.timeline;
  const before = (previous?.timeline.arms ?? []).slice(0, arms.length);
  const kept = arms.map((_, place) => arms.find(({ arm }) => arm === before[place]?.arm));
  const others = arms.filter((arm) => !kept.includes(arm));
  return { ...next, timeline: { ...next.timeline, arms: kept.map((arm) => arm ?? others.shift()) } };
}

function drawStatus(status) {
  fill("live", liveBar(status, name));
  fill("trouble", [trouble(status, name), ""]); // Never hidden, or a screen reader would miss it.
  document.body.classList.toggle("has-figures", status.age !== null);
}

if (name !== null) {
  document.title = `${printable(name)} · betabucket`;
  byId("name").textContent = printable(name);
}
poll(takeFigures, drawStatus);

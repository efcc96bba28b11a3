// The buckets that the reader has asked for, a page at a time, and the one that is chosen.

import { link } from "address";
import { menu, pageOf, stepper } from "controls";
import { leaderOf, observed } from "data";
import { element, NARROW, note, tag } from "dom";
import { capitalised, chance, counted, interval, percent, points, signed, sum, whole } from "format";
import { quoted, shortener } from "names";
import { search } from "search";
import { drawTable, firstRows } from "table";

const ROWS = 12;
const STATUSES = ["starved", "learning", "tied", "settled"];

// The changes to the state that go with a new search: nothing is kept of the last one's results.
export const NEW_SEARCH = { view: "buckets", bucket: null, "bucket.page": null, "heat.page": null };

export const rowId = (name) => `row-${name}`;
export const statusTags = (bucket) => [tag(bucket.status), bucket.differs && tag("differs")];

// What the heat map, the table and the detail all draw from.
export function bucketList(report, state) {
  const { buckets: found, contextOf } = search(report, state);
  const page = pageOf(state["bucket.page"], found.length, ROWS), list = { page };
  list.table = {
    id: "bucket",
    view: "buckets",
    label: `${capitalised(report.noun)}s`,
    columns: columns(report, list),
    order: report.byValue || state.find ? null : "-traffic",
  };
  const shown = firstRows(list.table, state, found, page.end).slice(page.first);
  const chosen = state.bucket === undefined
    ? (!state.find && shown.find(({ status }) => status === "settled")) || shown[0]
    : report.buckets.find(({ bucket }) => String(bucket) === state.bucket);
  const bucketName = shortener(shown.map(({ bucket }) => bucket));
  const contextName = shortener(shown.map(contextOf).filter(Boolean), 60);
  return Object.assign(list, {
    shown,
    chosen,
    armName: shortener(report.arms.map(({ arm }) => arm), NARROW.matches ? 16 : 32),
    contextOf: (bucket) => bucket.contexts.length > 0 && element("small", [
      contextName(contextOf(bucket)),
      bucket.contexts.length > 1 && ` (+${bucket.contexts.length - 1} more)`,
    ]),
    linkTo: (bucket, attributes) => link({ ...state, view: "detail", bucket: bucket.bucket }, bucketName(bucket.bucket), attributes),
    rowAttributes: (bucket) => ({
      class: bucket === chosen ? "choice chosen" : "choice",
      onclick: ({ target, currentTarget }) => void (target.closest("a") || currentTarget.querySelector("a").click()),
    }),
  });
}

function columns(report, list) {
  const { byValue, summary } = report;
  const ofLeader = (figure) => (bucket) => (leaderOf(bucket) === null ? null : figure(bucket));
  const name = (bucket) => [
    list.linkTo(bucket, { id: rowId(bucket.bucket), "aria-current": bucket === list.chosen && "true" }),
    list.contextOf(bucket),
  ];
  const leaders = ({ leader, tied_arms: tied = [] }) => [
    list.armName(leader),
    tied.length > 1 && element("small", ["level with ", tied.length > 2 ? counted(tied.length - 1, "other") : list.armName(tied.find((arm) => arm !== leader))]),
  ];
  return [
    { key: "name", title: capitalised(report.noun), kind: "text", value: ({ bucket }) => bucket, show: name },
    { key: "status", title: "Status", kind: "text", value: ({ status }) => -STATUSES.indexOf(status), show: statusTags },
    { key: "leader", title: "Leader", kind: "text", value: leaderOf, show: ofLeader(leaders) },
    { key: "chance", title: "Chance best", value: ofLeader((bucket) => bucket.probability_best), write: chance },
    { key: "traffic", title: "Traffic", value: ({ share }) => share, write: percent },
    { key: "trials", title: "Trials", value: ({ trials }) => trials, write: whole },
    byValue
      ? { key: "rate", title: "Leader's rate", value: ofLeader((bucket) => leadersRate(report, bucket)), write: percent }
      : { key: "rate", title: "Rate", value: observed, write: percent },
    { key: "loss", title: "Expected loss", value: ofLeader((bucket) => bucket.expected_loss), write: points },
    !byValue && summary.lift?.lift != null && {
      key: "lift", title: "Lift (95%)", value: ({ lift }) => lift?.lift, show: ({ lift }) => lift && interval(lift, signed),
    },
  ];
}

const leadersRate = (report, bucket) => report.cellsOf({ ...bucket, length: 1 })[0].rate;

export function bucketFilters(report, state, list) {
  const { noun, summary } = report;
  const statuses = [
    ["settled", "Settled", summary.settled],
    ["tied", "Tied", summary.tied],
    ["learning", "Still learning", summary.learning],
    ["starved", "Starved", summary.starved],
    ["differs", "Differs from overall", summary.differing],
  ].map(([value, text, count]) => [value, `${text} (${whole(count)})`]);
  const features = report.features.filter((each) => each.judged_values).map(({ name }) => [name, name]);
  return [
    report.byValue && menu("feature", "Which feature", [["", "All features"], ...features], state.feature, (feature) => ({ ...NEW_SEARCH, feature })),
    menu("filter", `Which ${noun}s`, [["", `All ${noun}s`], ...statuses], state.status, (status) => ({ ...NEW_SEARCH, status })),
    list.page.count > 0 && stepper("bucket", `${noun}s`, list.page, (number) => ({ view: "buckets", "bucket.page": number, "heat.page": null })),
  ];
}

export function bucketTable(report, state, list) {
  if (list.page.count === 0) return nothingFound(report, state);
  return [
    drawTable(list.table, state, list.shown, list.rowAttributes),
    note(
      "Choose a row to see its arms.",
      report.byValue && "A trial counts under a value of every feature, so rows of different features overlap. A value that begins with # is known only by its hash.",
      limits(report),
    ),
  ];
}

function nothingFound(report, { find, status, feature }) {
  const filtered = status || feature ? " with these filters" : "";
  return element("div", [
    element("p", find ? `No ${report.noun} matches ${quoted(find)}${filtered}.` : `There is no ${report.noun}${filtered}.`),
    note(
      limits(report),
      report.noun === "bucket" && "A bucket is known by a few of its contexts, so a rare value may not be found.",
      report.noun !== "segment" && [element("code", `betabucket status ${report.bandit} --context NAME=VALUE`), " answers for any context."],
    ),
  ], { id: "nothing-found", class: "empty" });
}

// What there was no room for.
function limits({ noun, summary, features, buckets, detailed }) {
  const unjudged = sum(features.map((each) => each.common_values - each.judged_values));
  return [
    buckets.length < summary.buckets && `This report has the busiest ${whole(buckets.length)} of ${whole(summary.buckets)} ${noun}s; its totals cover all.`,
    detailed.length < buckets.length && `The busiest ${whole(detailed.length)} ${noun}s have their arms here, and the rest their verdict, leader and traffic.`,
    unjudged > 0 && `There was no room to judge ${counted(unjudged, "more common value")}.`,
  ];
}

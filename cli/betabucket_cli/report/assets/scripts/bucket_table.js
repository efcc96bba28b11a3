// The table of buckets, or why it is empty.

import { leaderOf, observed } from "data";
import { element, note, tag } from "dom";
import {
  capitalised,
  chance,
  counted,
  interval,
  percent,
  signed,
  sum,
  whole,
} from "format";
import { quoted } from "names";
import { drawTable } from "table";

const STATUSES = ["settled", "tied", "learning", "starved"];

export const rowId = (name) => `row-${name}`;
export const statusTags = (bucket) => [tag(bucket.status), bucket.differs && tag("differs")];

// Sorting needs no `list`; drawing does.
export const tableOfBuckets = (report, state, list) => ({
  id: "bucket",
  view: "buckets",
  label: `${capitalised(report.noun)}s`,
  columns: columns(report, list),
  order: report.byValue || state.find ? null : "-traffic",
});

function columns(report, list) {
  const { byValue, summary, measure } = report;
  const ofLeader = (figure) => (bucket) => (leaderOf(bucket) === null ? null : figure(bucket));
  const name = (bucket) => [
    list.linkTo(bucket, {
      id: rowId(bucket.bucket),
      "aria-current": bucket === list.chosen && "true",
    }),
    list.contextLabel(bucket),
  ];
  const leaders = ({ leader, tied_arms: tied = [] }) => [
    list.armName(leader),
    tied.length > 1 &&
      element("small", {}, [
        "level with ",
        tied.length > 2
          ? counted(tied.length - 1, "other")
          : list.armName(tied.find((arm) => arm !== leader)),
      ]),
  ];
  return [
    {
      key: "name",
      title: capitalised(report.noun),
      kind: "text",
      value: ({ bucket }) => bucket,
      show: name,
    },
    {
      key: "status",
      title: "Status",
      kind: "text",
      value: ({ status }) => STATUSES.indexOf(status),
      show: statusTags,
    },
    { key: "leader", title: "Leader", kind: "text", value: leaderOf, show: ofLeader(leaders) },
    {
      key: "chance",
      title: "Chance best",
      value: ofLeader((bucket) => bucket.probability_best),
      write: chance,
    },
    { key: "traffic", title: "Traffic", value: ({ share }) => share, write: percent },
    { key: "trials", title: "Trials", value: ({ trials }) => trials, write: whole },
    byValue
      ? {
          key: "rate",
          title: `Leader's ${measure.noun}`,
          value: ofLeader((bucket) => leadersRate(report, bucket)),
          write: measure.write,
        }
      : { key: "rate", title: capitalised(measure.noun), value: observed, write: measure.write },
    {
      key: "loss",
      title: "Expected loss",
      value: ofLeader((bucket) => bucket.expected_loss),
      write: measure.loss,
    },
    !byValue &&
      summary.lift?.lift != null && {
        key: "lift",
        title: "Lift (95%)",
        value: ({ lift }) => lift?.lift,
        show: ({ lift }) => lift && interval(lift, signed),
      },
  ];
}

const leadersRate = (report, bucket) => report.cellsOf({ ...bucket, length: 1 })[0].rate;

export function bucketTable(report, state, list) {
  if (list.page.count === 0) return nothingFound(report, state);
  return [
    drawTable(tableOfBuckets(report, state, list), state, list.shown, list.rowAttributes),
    note(
      "Choose a row to see its arms.",
      report.byValue && [
        "A trial counts under a value of every feature, so rows of different features overlap.",
        "A value that begins with # is known only by its hash.",
      ],
      limits(report),
    ),
  ];
}

function nothingFound(report, { find, status, feature }) {
  const filtered = status || feature ? " with these filters" : "";
  return element("div", { id: "nothing-found", class: "empty" }, [
    element(
      "p",
      {},
      find
        ? `No ${report.noun} matches ${quoted(find)}${filtered}.`
        : `There is no ${report.noun}${filtered}.`,
    ),
    note(
      limits(report),
      report.noun === "bucket" &&
        "A bucket is known by a few of its contexts, so a rare value may not be found.",
      report.noun !== "segment" && [
        element("code", {}, `betabucket status ${report.bandit} --context NAME=VALUE`),
        " answers for any context.",
      ],
    ),
  ]);
}

// What there was no room for.
function limits({ noun, summary, features, buckets, detailed, time_range: range }) {
  const unjudged = sum(features.map((each) => each.common_values - each.judged_values));
  return [
    buckets.length < summary.buckets &&
      `This report has the busiest ${whole(buckets.length)} of ${whole(summary.buckets)} ${noun}s; its totals cover all.`,
    detailed.length < buckets.length &&
      `The busiest ${whole(detailed.length)} ${noun}s have their arms here, and the rest their verdict, leader and traffic.`,
    range?.has_every_bucket === false && `Only the busiest ${noun}s have counts for this time.`,
    unjudged > 0 && `There was no room to judge ${counted(unjudged, "more common value")}.`,
  ];
}

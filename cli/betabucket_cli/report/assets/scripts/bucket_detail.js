// The chosen bucket: its verdict, and each arm's figures there.

import { link } from "address";
import { statusTags } from "bucket_table";
import { coloursOf, GREY, intervalColumn } from "charts";
import { hasCells, isStarved, markOf, observed } from "data";
import { element, heading, note } from "dom";
import {
  amount,
  capitalised,
  chance,
  counted,
  interval,
  percent,
  sum,
  whole,
} from "format";
import { isInValue, partsOfValue } from "measure";
import { named, quoted, shortener } from "names";
import { axisFor, posteriors } from "posteriors";
import { drawTable, moreRows, shownRows } from "table";
import { verdict } from "verdict";

const CURVES = 6;
const ARMS_IN_STATUS = 30; // unless the command is told otherwise

export function bucketDetail(report, state, { chosen: bucket }) {
  if (!bucket) {
    return (
      state.bucket !== undefined &&
      heading("detail", `This report has no ${report.noun} ${quoted(state.bucket)}`)
    );
  }
  const cells = report.cellsOf(bucket);
  const traffic = [
    counted(bucket.trials, "trial"),
    bucket.share !== null && `${percent(bucket.share)} of traffic`,
    observed(bucket) !== null &&
      (isInValue(report)
        ? `value ${report.measure.write(observed(bucket))} a trial`
        : `reward rate ${percent(observed(bucket))}`),
  ];
  return [
    element("div", { class: "titled" }, [
      heading("detail", [
        report.byValue ? "For " : `${capitalised(report.noun)} `,
        named(bucket.bucket),
      ]),
      report.buckets.length > 1 &&
        link({ ...state, view: "buckets" }, "↑ Back to the list", { id: "back", class: "back" }),
    ]),
    element("p", { id: "traffic", class: "note" }, [
      statusTags(bucket),
      traffic.filter(Boolean).join(" · "),
    ]),
    element("p", { id: "verdict" }, verdict(report, bucket, cells)),
    bucket.contexts.map((context) => note("Seen here:", named(context))),
    cells.length > 0 && arms(report, state, bucket, cells),
    leftOut(report, bucket, cells),
  ];
}

function arms(report, state, bucket, cells) {
  const { measure } = report;
  const likeliest = cells.filter((cell) => cell.low !== null).slice(0, CURVES);
  const colours = coloursOf(
    report,
    likeliest.map(({ arm }) => arm),
  );
  const armName = shortener(cells.map(({ arm }) => arm));
  const table = {
    id: "cell",
    view: "detail",
    label: "Arms",
    order: isStarved(bucket) && !report.byValue ? "-trials" : "-chance",
    columns: [
      {
        key: "arm",
        title: "Arm",
        kind: "text",
        value: ({ arm }) => arm,
        show: ({ arm }) => [armName(arm), " ", markOf(bucket, arm)],
      },
      {
        key: "chance",
        title: "Chance best",
        value: (cell) => cell.probability_best,
        write: chance,
      },
      {
        key: "rate",
        title: `Estimated ${measure.noun}`,
        value: ({ rate }) => rate,
        write: measure.write,
      },
      {
        key: "low",
        title: "95% interval",
        value: ({ low }) => low,
        show: (cell) => interval(cell, measure.write),
      },
      !report.byValue && [
        { key: "trials", title: "Trials", value: ({ trials }) => trials, write: whole },
        !isInValue(report) && {
          key: "rewards",
          title: "Rewards",
          value: ({ successes }) => successes,
          write: amount,
        },
        ...partsOfValue(report),
        bucket.pending > 0 && {
          key: "pending",
          title: "Pending",
          value: ({ pending }) => pending,
          write: whole,
        },
      ],
      {
        key: "loss",
        title: "Expected loss",
        value: (cell) => cell.expected_loss,
        write: measure.loss,
      },
    ],
  };
  const shown = shownRows(table, state, cells);
  const plotted = (cell) => ({
    ...cell,
    value: cell.rate,
    colour: colours[likeliest.indexOf(cell)] ?? GREY,
  });
  table.columns.splice(3, 0, intervalColumn(axisFor(measure, shown, 0.04, 5), plotted));
  return [
    drawTable(table, state, shown),
    moreRows(table, shown.length, cells.length, "arms"),
    likeliest.length > 0 && posteriors(measure, likeliest, colours, armName),
  ];
}

// Which arms are not in the table, and why.
function leftOut(report, bucket, cells) {
  const others = report.summary.arms - cells.length;
  if (report.byValue || others <= 0) return null;
  const segment = report.noun === "bucket" ? bucket.bucket : "NAME";
  const everyArm = report.summary.arms > ARMS_IN_STATUS ? ` --arms ${report.summary.arms}` : "";
  const sameTime = report.time_range ? ", with this report's --since and --until" : "";
  const command = element(
    "code",
    {},
    `betabucket status ${report.bandit} --segment ${segment}${everyArm}`,
  );
  if (!hasCells(bucket)) {
    return note(
      `This report has the arms of the busiest ${whole(report.detailed.length)} ${report.noun}s.`,
      command,
      `gives this one's${sameTime}.`,
    );
  }
  const trials = sum(cells.map((cell) => cell.trials));
  if (trials > bucket.trials - 0.5)
    return note(`${counted(others, "other arm")} had no trials here.`);
  return note(
    `This report has the ${cells.length} likeliest of the ${whole(report.summary.arms)} arms here,`,
    `which had ${percent(trials / bucket.trials)} of the trials.`,
    command,
    `gives the rest${sameTime}.`,
  );
}

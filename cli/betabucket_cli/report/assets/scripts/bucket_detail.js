// The chosen bucket: its verdict, and each arm's figures there.

import { link } from "address";
import { statusTags } from "bucket_list";
import { area, chart, coloursOf, figure, GREY, intervalColumn, legend, line, percentAxis } from "charts";
import { hasCells, isStarved, markOf, observed } from "data";
import { element, heading, note } from "dom";
import { amount, capitalised, chance, counted, interval, percent, points, sum, whole } from "format";
import { named, quoted, shortener } from "names";
import { drawTable, moreRows, shownRows } from "table";
import { verdict } from "verdict";

const CURVES = 6, POINTS_PER_CURVE = 160;

export function bucketDetail(report, state, { chosen: bucket }) {
  if (!bucket) {
    return state.bucket !== undefined && heading("detail", `This report has no ${report.noun} ${quoted(state.bucket)}`);
  }
  const cells = report.cellsOf(bucket);
  const traffic = [
    counted(bucket.trials, "trial"),
    bucket.share !== null && `${percent(bucket.share)} of traffic`,
    observed(bucket) !== null && `reward rate ${percent(observed(bucket))}`,
  ];
  return [
    element("div", [
      heading("detail", [report.byValue ? "For " : `${capitalised(report.noun)} `, named(bucket.bucket)]),
      report.buckets.length > 1 && link({ ...state, view: "buckets" }, "↑ Back to the list", { class: "back" }),
    ], { class: "titled" }),
    element("p", [statusTags(bucket), traffic.filter(Boolean).join(" · ")], { id: "traffic", class: "note" }),
    element("p", verdict(report, bucket, cells), { id: "verdict" }),
    bucket.contexts.map((context) => note("Seen here:", named(context))),
    cells.length > 0 && arms(report, state, bucket, cells),
    leftOut(report, bucket, cells),
  ];
}

function arms(report, state, bucket, cells) {
  const likeliest = cells.filter((cell) => cell.low !== null).slice(0, CURVES);
  const colours = coloursOf(report, likeliest.map(({ arm }) => arm));
  const armName = shortener(cells.map(({ arm }) => arm));
  const table = {
    id: "cell",
    view: "detail",
    label: "Arms",
    order: isStarved(bucket) && !report.byValue ? "-trials" : "-chance",
    columns: [
      { key: "arm", title: "Arm", kind: "text", value: ({ arm }) => arm, show: ({ arm }) => [armName(arm), " ", markOf(bucket, arm)] },
      { key: "chance", title: "Chance best", value: (cell) => cell.probability_best, write: chance },
      { key: "rate", title: "Estimated rate", value: ({ rate }) => rate, write: percent },
      { key: "low", title: "95% interval", value: ({ low }) => low, show: interval },
      !report.byValue && [
        { key: "trials", title: "Trials", value: ({ trials }) => trials, write: whole },
        { key: "rewards", title: "Rewards", value: ({ successes }) => successes, write: amount },
        bucket.pending > 0 && { key: "pending", title: "Pending", value: ({ pending }) => pending, write: whole },
      ],
      { key: "loss", title: "Expected loss", value: (cell) => cell.expected_loss, write: points },
    ],
  };
  const shown = shownRows(table, state, cells);
  const plotted = (cell) => ({ ...cell, value: cell.rate, colour: colours[likeliest.indexOf(cell)] ?? GREY });
  table.columns.splice(3, 0, intervalColumn(axisFor(shown, 0.04, 5), plotted));
  return [
    drawTable(table, state, shown),
    moreRows(table, shown.length, cells.length, "arms"),
    likeliest.length > 0 && posteriors(likeliest, colours, armName),
  ];
}

function axisFor(cells, margin, ticks) {
  const low = Math.min(...cells.map((cell) => cell.low)), high = Math.max(...cells.map((cell) => cell.high));
  return percentAxis(Math.max(low - margin * (high - low), 0), Math.min(high + margin * (high - low), 1), { ticks });
}

function posteriors(cells, colours, armName) {
  const x = axisFor(cells, 0.15, 6), label = "Where the likeliest arms' rates may lie, each scaled to one height";
  const marks = cells.map((cell, place) => {
    const curve = density(cell, x);
    return [area([[curve[0][0], 0], ...curve, [curve.at(-1)[0], 0]], colours[place], 0.12), line(curve, colours[place])];
  });
  const names = legend(cells.map(({ arm }, place) => [armName(arm), colours[place]]));
  return figure(label, names, chart({ id: "curves", label, x, marks: marks.reverse() }));
}

// The Beta density, ∝ r^(α−1) (1−r)^(β−1). Each curve has points of its own, so that a sharp one
// beside a wide one stays smooth.
function density({ alpha, beta, low, high }, x) {
  const reach = 0.8 * (high - low), from = Math.max(low - reach, x.low), to = Math.min(high + reach, x.high);
  const rates = Array.from({ length: POINTS_PER_CURVE }, (_, step) => from + ((to - from) * (step + 0.5)) / POINTS_PER_CURVE)
    .map((rate) => Math.min(Math.max(rate, Number.MIN_VALUE), 1 - Number.EPSILON));
  const logs = rates.map((rate) => (alpha - 1) * Math.log(rate) + (beta - 1) * Math.log1p(-rate));
  const peak = Math.max(...logs);
  return rates.map((rate, place) => [x.at(rate), 96 * Math.exp(logs[place] - peak)]);
}

// Which arms are not in the table, and why.
function leftOut(report, bucket, cells) {
  const others = report.summary.arms - cells.length;
  if (report.byValue || others <= 0) return null;
  const segment = report.noun === "bucket" ? bucket.bucket : "NAME";
  const command = element("code", `betabucket status ${report.bandit} --segment ${segment} --arms ${report.summary.arms}`);
  if (!hasCells(bucket)) {
    return note(`This report has the arms of the busiest ${whole(report.detailed.length)} ${report.noun}s.`, command, "gives this one's.");
  }
  const trials = sum(cells.map((cell) => cell.trials));
  if (trials > bucket.trials - 0.5) return note(`The other ${others === 1 ? "arm has" : `${whole(others)} arms have`} no trials here.`);
  return note(
    `This report has room for the ${cells.length} likeliest of the ${whole(report.summary.arms)} arms here, which had ${percent(trials / bucket.trials)} of the trials.`,
    command,
    "gives the rest.",
  );
}

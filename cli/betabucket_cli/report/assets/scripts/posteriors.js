// The arms' posteriors, as curves.

import { area, chart, figure, legend, line } from "charts";

const POINTS_PER_CURVE = 160;

// An axis that holds the cells' intervals, with a `margin` that is a share of their span.
export function axisFor(measure, cells, margin, ticks) {
  const low = Math.min(...cells.map((cell) => cell.low));
  const high = Math.max(...cells.map((cell) => cell.high));
  return measure.axis(
    Math.max(low - margin * (high - low), 0),
    Math.min(high + margin * (high - low), measure.most),
    { ticks },
  );
}

export function posteriors(measure, cells, colours, armName) {
  const x = axisFor(measure, cells, 0.15, 6);
  const label = `Where the likeliest arms' ${measure.noun}s may lie, each scaled to one height`;
  const marks = cells.map((cell, place) => {
    const curve = density(cell, x);
    return [
      area([[curve[0][0], 0], ...curve, [curve.at(-1)[0], 0]], colours[place], 0.12),
      line(curve, colours[place]),
    ];
  });
  const names = legend(cells.map(({ arm }, place) => [armName(arm), colours[place]]));
  return figure(label, names, chart({ id: "curves", label, x, marks: marks.reverse() }));
}

// A rate has the Beta density, ∝ r^(α−1) (1−r)^(β−1). A value is drawn as the log-normal that has
// its estimate in the middle, and the upper end of its interval.
function logDensity({ alpha, beta, value_per_trial: value, high }, at) {
  if (value !== undefined)
    return -0.5 * ((1.96 * Math.log(at / value)) / Math.log(high / value)) ** 2;
  const rate = Math.min(at, 1 - Number.EPSILON);
  return (alpha - 1) * Math.log(rate) + (beta - 1) * Math.log1p(-rate);
}

// Each curve has points of its own, so that a sharp one beside a wide one stays smooth.
function density(cell, x) {
  const { low, high } = cell;
  const reach = 0.8 * (high - low);
  const from = Math.max(low - reach, x.low);
  const to = Math.min(high + reach, x.high);
  const rates = Array.from(
    { length: POINTS_PER_CURVE },
    (_, step) => from + ((to - from) * (step + 0.5)) / POINTS_PER_CURVE,
  ).map((rate) => Math.max(rate, Number.MIN_VALUE));
  const logs = rates.map((rate) => logDensity(cell, rate));
  const peak = Math.max(...logs);
  return rates.map((rate, place) => [x.at(rate), 96 * Math.exp(logs[place] - peak)]);
}

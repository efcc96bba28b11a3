// Traffic and reward over time.

import {
  area,
  axis,
  chart,
  coloursOf,
  countAxis,
  figure,
  GREY,
  legend,
  line,
  percentAxis,
} from "charts";
import { menu } from "controls";
import { element, heading, note, shape } from "dom";
import { amount, clock, counted, day, moment, month, percent, sum, whole } from "format";
import { isInValue } from "measure";
import { shortener } from "names";
import { fill } from "patch";

const MINUTE = 60;
const HOUR = 60 * MINUTE;
const DAY = 24 * HOUR;
const MOST_STEPS = 100;
const MOST_TICKS = 5;
const TICK_GAPS = [
  ...[1, 2, 5, 10, 15, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 4, 7, 14, 28, 56, 91, 182].map((count) => count * DAY),
];

function timeAxis(from, to) {
  const least = (to - from) / MOST_TICKS;
  const gap = TICK_GAPS.find((each) => each >= least) ?? DAY * Math.ceil(least / DAY);
  return axis(from, to, gap, (time) =>
    gap > 56 * DAY ? month(time) : time % DAY ? clock(time) : day(time),
  );
}

function inWords(length) {
  const [noun, unit] =
    length >= DAY ? ["day", DAY] : length >= HOUR ? ["hour", HOUR] : ["minute", MINUTE];
  return length === unit ? `one ${noun}` : `${amount(length / unit)} ${noun}s`;
}

// The bins, merged into steps. Steps with no trials are left out.
function stepsOf({ starts, width, trials, successes, values, arms }) {
  const length = width * Math.ceil((starts.at(-1) + width - starts[0]) / width / MOST_STEPS);
  const merged = Map.groupBy(
    starts.keys(),
    (bin) => starts[bin] - ((starts[bin] - starts[0]) % length),
  );
  const steps = [...merged].map(([start, bins]) => {
    const total = (series) => sum(bins.map((bin) => series[bin]));
    return {
      start,
      end: start + length,
      trials: total(trials),
      successes: total(successes),
      value: total(values),
      arms: arms.map((arm) => total(arm.trials)),
    };
  });
  return steps.filter((step) => step.trials > 0);
}

// Wilson's 95% bound: (s + z²/2 ± z √(s (n − s) / n + z²/4)) / (n + z²).
function wilson({ trials: n, successes: s }, sign) {
  const z = 1.96;
  return (
    (s + (z * z) / 2 + sign * z * Math.sqrt(Math.max((s * (n - s)) / n, 0) + (z * z) / 4)) /
    (n + z * z)
  );
}

const column = (x, step, bottom, top) => [
  [x.at(step.start), bottom],
  [x.at(step.end), bottom],
  [x.at(step.end), top],
  [x.at(step.start), top],
];

// A chart that gives the figures of the step that is pointed at.
function timeChart({ id, label, x, y, marks, key }, steps, describe) {
  const readout = element(
    "p",
    { id: `${id}-readout`, class: "note readout" },
    "Point at the chart for its figures.",
  );
  const targets = steps.map((step) =>
    shape("polygon", {
      points: column(x, step, 0, 100),
      class: "target",
      onpointerenter: () => fill(readout.id, [`${moment(step.start)}: `, describe(step)]),
    }),
  );
  return figure(label, chart({ id, label, x, y, marks: [marks, targets] }), key, readout);
}

// Each arm's trials, as shares of their step or, if `inNumbers`, as they are.
function traffic(report, steps, x, inNumbers) {
  const arms = report.timeline.arms.map(({ arm }) => arm);
  const armName = shortener(arms, 28);
  const colours = coloursOf(report, arms);
  const label = inNumbers ? "Trials in each step" : "Share of trials";
  const y = inNumbers
    ? countAxis(Math.max(...steps.map((step) => step.trials)))
    : percentAxis(0, 1, { ticks: 4 });
  const figureOf = (trials, step) => (inNumbers ? trials : trials / step.trials);
  const marks = steps.map((step) => {
    let top = 0;
    return [...step.arms, step.trials - sum(step.arms)].map((trials, place) =>
      area(column(x, step, top, (top += y.at(figureOf(trials, step)))), colours[place] ?? GREY),
    );
  });
  const entries = arms.map((arm, place) => [armName(arm), colours[place]]);
  if (steps.some((step) => step.trials - sum(step.arms) >= 1))
    entries.push(["all other arms", GREY]);
  const describe = (step) =>
    arms.flatMap((arm, place) => [
      place ? ", " : "",
      armName(arm),
      ` ${(inNumbers ? whole : percent)(figureOf(step.arms[place], step))}`,
    ]);
  return timeChart({ id: "shares", label, x, y, marks, key: legend(entries) }, steps, describe);
}

// A line through the steps, which is broken where one is missing.
function lines(steps, x, heightOf) {
  const unbroken = [];
  steps.forEach((step, place) => {
    if (steps[place - 1]?.end !== step.start) unbroken.push([]);
    unbroken.at(-1).push([x.at((step.start + step.end) / 2), heightOf(step)]);
  });
  return unbroken.map((points) => line(points, "var(--blue)"));
}

function values({ measure }, steps, x) {
  const valueOf = (step) => (step.trials ? step.value / step.trials : 0);
  const y = measure.axis(0, 1.25 * Math.max(...steps.map(valueOf)));
  const marks = [
    steps.map((step) => area(column(x, step, 0, y.at(valueOf(step))), "var(--blue)", 0.18)),
    lines(steps, x, (step) => y.at(valueOf(step))),
  ];
  const describe = (step) => [`${measure.write(valueOf(step))} over ${counted(step.trials, "trial")}`];
  return timeChart({ id: "values", label: "Value for each trial", x, y, marks }, steps, describe);
}

function rates(steps, x) {
  const rateOf = (step) => step.successes / step.trials;
  const label = "Reward rate, with a 95% band";
  // A thin step's band may run off the top, rather than flatten the rest.
  const y = percentAxis(0, Math.min(1.25 * Math.max(...steps.map(rateOf)), 1));
  const height = (rate) => Math.min(y.at(rate), 100);
  const marks = [
    steps.map((step) =>
      area(
        column(x, step, height(wilson(step, -1)), height(wilson(step, +1))),
        "var(--blue)",
        0.18,
      ),
    ),
    lines(steps, x, (step) => height(rateOf(step))),
  ];
  const describe = (step) => [`${percent(rateOf(step))} of ${counted(step.trials, "trial")}`];
  return timeChart({ id: "rates", label, x, y, marks }, steps, describe);
}

export function timeline(report, state) {
  if (!report.summary.trials) return null;
  const title = heading("time", "Over time");
  const steps = report.timeline.starts.length ? stepsOf(report.timeline) : [];
  if (!steps.length)
    return [
      title,
      note(
        "No outcomes with a time are recent enough to show. History has a time only if it was given one.",
      ),
    ];
  const from = steps[0].start;
  const to = steps.at(-1).end;
  const x = timeAxis(from, to);
  const last = Math.min(to, report.summary.made_at);
  const scales = [
    ["", "Traffic as shares"],
    ["numbers", "Traffic in numbers"],
  ];
  return [
    element("div", { class: "titled" }, [
      title,
      menu("scale", "How traffic is shown", scales, state.scale, (scale) => ({
        view: "time",
        scale,
      })),
    ]),
    element(
      "p",
      { id: "time-span", class: "note" },
      `${moment(from)} to ${moment(last)} UTC, in steps of ${inWords(steps[0].end - from)}.`,
    ),
    element("div", { class: "pair" }, [
      traffic(report, steps, x, state.scale === "numbers"),
      rates(steps, x),
      isInValue(report) && values(report, steps, x),
    ]),
  ];
}

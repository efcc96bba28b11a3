// What the charts have in common. Marks are placed in percent and labels are ordinary text, so a
// chart fits any screen or page, and takes the theme's colours, without being drawn again.

import { element, shape } from "dom";

const SERIES = 8;
const TICKS = 5;
export const GREY = "var(--neutral)";

// The arms that matter most keep one colour in every chart.
export function coloursOf(report, arms) {
  const palette = Array.from({ length: SERIES }, (_, place) => `var(--series-${place})`);
  const leading = (report.timeline.arms.length ? report.timeline.arms : report.arms).map(
    ({ arm }) => arm,
  );
  const fixed = arms.map((arm) => palette[leading.indexOf(arm)]);
  const spare = palette.filter((colour) => !fixed.includes(colour));
  return fixed.map((colour) => colour ?? spare.shift());
}

// `at` gives a value's place along the axis, in percent. A tick is at each multiple of `step`.
export function axis(low, high, step, write) {
  const first = Math.ceil(low / step - 1e-9);
  const last = Math.floor(high / step + 1e-9);
  const at = (value) => (100 * (value - low)) / (high - low);
  const ticks = Array.from({ length: last - first + 1 }, (_, place) => (first + place) * step);
  return { low, high, at, ticks: ticks.map((value) => ({ at: at(value), text: write(value) })) };
}

// Ticks are 1, 2, 2.5 or 5 times a power of ten apart.
function roundStep(span, ticks) {
  const power = 10 ** Math.floor(Math.log10(span / ticks));
  return power * [1, 2, 2.5, 5, 10].find((factor) => span / (factor * power) <= ticks);
}

const SHORT = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const countAxis = (high) => axis(0, high, Math.ceil(roundStep(high, TICKS)), SHORT.format);

export function valueAxis(low, high, { ticks = TICKS } = {}) {
  const span = high - low || 1;
  return axis(low, low + span, roundStep(span, ticks), SHORT.format);
}

export function percentAxis(low, high, { sign = "", ticks = TICKS } = {}) {
  const span = high - low || 0.01;
  return axis(
    low,
    low + span,
    roundStep(span, ticks),
    (share) => `${share > 0 ? sign : ""}${Number((100 * share).toPrecision(9))}%`,
  );
}

const tickLabels = ({ ticks }, kind, side) =>
  element(
    "div",
    { class: kind, "aria-hidden": "true" },
    ticks.map(({ at, text }) => element("span", { style: `${side}: ${at}%` }, text)),
  );

// `marks` are shapes in a square from 0 to 100, with y upwards.
export function chart({ id, label, x, y, marks }) {
  const grid = (y?.ticks ?? []).map(({ at }) =>
    shape("path", { d: `M0,${at}H100`, class: "grid" }),
  );
  const upwards = shape("g", { transform: "matrix(1 0 0 -1 0 100)" }, [grid, marks]);
  const plot = shape(
    "svg",
    { viewBox: "0 0 100 100", preserveAspectRatio: "none", role: "img", "aria-label": label },
    upwards,
  );
  return element("div", { id, class: "chart" }, [
    y && tickLabels(y, "y-axis", "bottom"),
    plot,
    tickLabels(x, "x-axis", "left"),
  ]);
}

// `points` are [x, y]. A line of one point is a dot.
const through = (points) => `M${points.map((point) => point.map((at) => at.toFixed(2))).join("L")}`;
export const line = (points, colour) =>
  shape("path", {
    d: `${through(points)}h0`,
    class: points.length > 1 ? "line" : "line dot",
    style: `stroke: ${colour}`,
  });
export const area = (points, colour, opacity = 1) =>
  shape("path", { d: `${through(points)}Z`, style: `fill: ${colour}; opacity: ${opacity}` });

export const figure = (caption, ...content) =>
  element("figure", {}, [element("figcaption", {}, caption), content]);

// `entries` are [label, colour].
export const legend = (entries) =>
  element(
    "ul",
    { class: "legend" },
    entries.map(([label, colour]) =>
      element("li", {}, [element("i", { style: `background: ${colour}` }), label]),
    ),
  );

// A table's column that draws each row's { value, low, high, colour } on one axis, with a rule at zero.
export function intervalColumn(x, figuresOf) {
  const show = (row) => {
    const { value, low, high, colour } = figuresOf(row);
    return (
      low !== null &&
      element("div", { class: "interval", style: `color: ${colour}` }, [
        x.low < 0 && element("i", { class: "zero", style: `left: ${x.at(0)}%` }),
        element("i", {
          class: "whisker",
          style: `left: ${x.at(low)}%; right: ${100 - x.at(high)}%`,
        }),
        element("i", { class: "point", style: `left: ${x.at(value)}%` }),
      ])
    );
  };
  return { title: tickLabels(x, "x-axis", "left"), kind: "plot", show };
}

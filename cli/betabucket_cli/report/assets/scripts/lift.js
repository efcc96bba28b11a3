// Explored traffic against the control group.

import { GREY, intervalColumn, percentAxis } from "charts";
import { heading, note } from "dom";
import { capitalised, interval, percent, signed, whole } from "format";
import { shortener } from "names";
import { drawTable, moreRows, shownRows } from "table";

const colourOf = ({ credible, lift }) =>
  !credible ? GREY : lift > 0 ? "var(--green)" : "var(--red)";

export function lift(report, state) {
  const { summary, noun, measure } = report;
  if (summary.lift?.lift == null) return null;
  const overall = { name: "All traffic", ...summary.lift };
  const measured = report.detailed
    .filter((bucket) => bucket.lift?.lift != null && summary.buckets > 1)
    .map((bucket) => ({ name: bucket.bucket, ...bucket.lift }));
  const table = {
    id: "lift",
    view: "lift",
    label: "Lift",
    order: "-requests",
    columns: [
      {
        key: "name",
        title: measured.length ? capitalised(noun) : "Among",
        kind: "text",
        value: ({ name }) => name,
        show: ({ name }) => shortName(name),
      },
      { key: "lift", title: "Lift", value: (row) => row.lift, write: signed },
      {
        key: "low",
        title: "95% interval",
        value: ({ low }) => low,
        show: (row) => interval(row, signed),
      },
      {
        key: "explored",
        title: `Explored ${measure.noun}`,
        value: (row) => row[`explored_${measure.noun}`],
        write: measure.write,
      },
      {
        key: "control",
        title: `Control ${measure.noun}`,
        value: (row) => row[`control_${measure.noun}`],
        write: measure.write,
      },
      {
        key: "requests",
        title: "Requests",
        value: (row) => row.explored_trials + row.control_trials,
        write: whole,
      },
    ],
  };
  const shown = [overall, ...shownRows(table, state, measured)];
  const shortName = shortener(shown.map(({ name }) => name));
  const low = Math.min(0, ...shown.map((row) => row.low));
  const high = Math.max(0, ...shown.map((row) => row.high));
  const x = percentAxis(low - (high - low) / 20, high + (high - low) / 20, { sign: "+", ticks: 4 });
  table.columns.splice(
    2,
    0,
    intervalColumn(x, (row) => ({ ...row, value: row.lift, colour: colourOf(row) })),
  );
  const ratio = summary.sample_ratio;
  return [
    heading("lift", "Did exploring pay?"),
    drawTable(table, state, shown, (row) => ({ class: row === overall && "total" })),
    moreRows(table, shown.length - 1, measured.length, `${noun}s that have a lift`),
    note(
      "Grey could be chance.",
      ratio && [
        `The control group has ${percent(ratio.observed)} of the outcomes`,
        `against ${percent(ratio.expected)} expected, which passes the sample-ratio check.`,
      ],
    ),
  ];
}

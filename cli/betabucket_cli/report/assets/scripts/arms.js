// Each arm over all of the traffic.

import { observed } from "data";
import { element, heading, note } from "dom";
import { capitalised, percent, whole } from "format";
import { partsOfValue } from "measure";
import { named } from "names";
import { drawTable, moreRows, shownRows } from "table";

export function arms(report, state) {
  const { summary, noun, byValue, measure } = report;
  if (!summary.trials) return null;
  const isAdjusted = report.arms.some((arm) => arm.adjusted_rate !== null);
  const table = {
    id: "arm",
    view: "arms",
    label: "Arms over all traffic",
    order: isAdjusted ? "-adjusted" : "-traffic",
    columns: [
      // Here alone a name is never shortened, so that each can be read whole, on paper too.
      {
        key: "name",
        title: "Arm",
        kind: "text",
        value: ({ arm }) => arm,
        show: ({ arm, active }) => [named(arm), !active && element("small", {}, "not in the pool")],
      },
      isAdjusted && {
        key: "adjusted",
        title: `Adjusted ${measure.noun}`,
        value: (arm) => arm.adjusted_value ?? arm.adjusted_rate,
        write: measure.write,
      },
      { key: "observed", title: `Observed ${measure.noun}`, value: observed, write: measure.write },
      ...partsOfValue(report),
      { key: "traffic", title: "Traffic", value: ({ share }) => share, write: percent },
      { key: "trials", title: "Trials", value: ({ trials }) => trials, write: whole },
      summary.buckets > 0 && {
        key: "wins",
        title: `${capitalised(noun)}s won`,
        value: ({ wins }) => wins,
        write: whole,
      },
    ],
  };
  const everyone = byValue ? "everyone" : `every ${noun}`;
  const shown = shownRows(table, state, report.arms);
  return [
    heading("arms", "Arms over all traffic"),
    drawTable(table, state, shown),
    moreRows(table, shown.length, report.arms.length, "arms"),
    note(
      report.arms.length < summary.arms &&
        `This report has the busiest ${whole(report.arms.length)} of ${whole(summary.arms)} arms.`,
      isAdjusted &&
        `The adjusted ${measure.noun} estimates what an arm would earn if ${everyone} were shown it.`,
      `An observed ${measure.noun} also reflects where and when it was shown.`,
      isAdjusted &&
        !summary.overall_settled &&
        "No arm in the pool is credibly ahead of all the others.",
    ),
  ];
}

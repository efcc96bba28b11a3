// Which features change the best arm.

import { link } from "address";
import { NEW_SEARCH } from "bucket_filters";
import { element, heading, note, tag } from "dom";
import { whole } from "format";
import { named } from "names";
import { drawTable, moreRows, shownRows } from "table";

export function features(report, state) {
  if (!report.features.length) return null;
  const top = Math.max(report.features[0].importance, 0.01);
  const toValues = ({ name, judged_values: judged }) =>
    judged
      ? link({ ...state, ...NEW_SEARCH, feature: name, find: null, status: null }, named(name), {
          id: `values-of-${name}`,
        })
      : named(name);
  const bar = ({ importance, matters }) =>
    element("i", {
      class: matters ? "bar matters" : "bar",
      style: `width: ${(100 * importance) / top}%`,
    });
  const table = {
    id: "feature",
    view: "features",
    label: "Features",
    order: "-importance",
    columns: [
      { key: "name", title: "Feature", kind: "text", value: ({ name }) => name, show: toValues },
      {
        key: "matters",
        title: "Matters",
        kind: "text",
        value: ({ matters }) => -matters,
        show: ({ matters }) => (matters ? tag("settled", "yes") : tag("", "not seen to")),
      },
      {
        key: "importance",
        title: "Importance",
        value: ({ importance }) => importance,
        write: (share) => `${(100 * share).toFixed(1)}%`,
      },
      { title: "", kind: "plot", show: bar },
      { key: "values", title: "Values", value: (each) => each.common_values, write: whole },
    ],
  };
  const shown = shownRows(table, state, report.features);
  return [
    heading("features", "Which features change the best arm"),
    drawTable(table, state, shown),
    moreRows(table, shown.length, report.features.length, "features"),
    note(
      "Importance is the share of the reward that choosing without the feature is estimated to lose.",
      "A feature that moves every arm's rate alike has none.",
      "Values are those that are common; for a number, its ranges.",
    ),
  ];
}

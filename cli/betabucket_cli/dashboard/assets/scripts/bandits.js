// The list of bandits: what each has found, and its key figures.

import { pageOf, stepper } from "controls";
import { observed } from "data";
import { element, note } from "dom";
import { counted, percent, signed, whole, worth } from "format";
import { ago } from "live";
import { isInValue, rewardRate } from "measure";
import { drawTable, firstRows } from "table";

const ROWS = 50;
const OLD = 15; // seconds, past which a row says its age

const nameOf = ({ name, set_up: setUp }) => [
  element("a", { id: `open-${name}`, href: `?${new URLSearchParams({ bandit: name })}` }, name),
  element("small", {}, setUp),
];

const findings = ({ answer, warnings = [], error, age }) => [
  answer ?? (error ? null : "Reading…"),
  [error, warnings].flat().map((text) => text && element("small", { class: "check" }, text)),
  age > OLD && element("small", {}, `Updated ${ago(age)}`),
];

// A lift that could be chance is not told.
const liftOf = ({ summary }) => (summary?.lift?.credible ? summary.lift.lift : null);

const valueOf = (row) => (row.summary && isInValue(row) ? observed(row.summary) : null);

const tableOf = (rows) => ({
  id: "bandit",
  view: "bandits",
  label: "Bandits",
  order: "name",
  columns: [
    { key: "name", title: "Bandit", kind: "text", value: ({ name }) => name, show: nameOf },
    {
      key: "findings",
      title: "Findings",
      kind: "text",
      value: ({ warnings, error }) => (error ? -Infinity : warnings && -warnings.length),
      show: findings,
    },
    { key: "trials", title: "Trials", value: ({ summary }) => summary?.trials, write: whole },
    {
      key: "rate",
      title: "Rate",
      value: ({ summary }) => summary && rewardRate(summary),
      write: percent,
    },
    rows.some((row) => valueOf(row) !== null) && {
      key: "value",
      title: "Value per trial",
      value: valueOf,
      write: worth,
    },
    {
      key: "settled",
      title: "Settled",
      value: ({ summary }) => (summary?.buckets ? summary.settled / summary.buckets : null),
      show: ({ summary }) =>
        summary?.buckets ? `${whole(summary.settled)} of ${whole(summary.buckets)}` : null,
    },
    { key: "lift", title: "Lift", value: liftOf, write: signed },
  ],
});

export function bandits(rows, state) {
  const title = (text) => element("h1", { id: "bandits-title", tabindex: -1 }, text);
  if (!rows.length) {
    return [
      title("There are no bandits yet"),
      note("Make one with", element("code", {}, "betabucket apply"), "and it will show here."),
    ];
  }
  const table = tableOf(rows);
  const page = pageOf(state["bandit.page"], rows.length, ROWS);
  return [
    title(counted(rows.length, "bandit")),
    drawTable(table, state, firstRows(table, state, rows, page.end).slice(page.first)),
    page.pages > 1 && stepper("bandit", "bandits", page, (number) => ({ "bandit.page": number })),
  ];
}

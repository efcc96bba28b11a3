// Tables that sort.
//
// A table is { id, view, label, columns, order }, where `order` is how it is sorted at first: a
// column's key, with "-" before it for the highest first. A column is
// { key, title, value, write, show, kind }. `value` gives what a row is sorted by, and `write` puts
// that in words, unless `show` draws the row's cell itself. `kind` is "text" if it is no number.

import { button } from "controls";
import { element, note, parts } from "dom";
import { inNaturalOrder, NONE, whole } from "format";

const FIRST_ROWS = 12;
const MORE_ROWS = 500;

function orderOf({ id, columns, order }, state) {
  const asked = state[`${id}.sort`] ?? order ?? "";
  const descending = asked.startsWith("-");
  return {
    column: parts(columns).find(({ key, value }) => value && key === asked.replace(/^-/, "")),
    descending,
  };
}

// The first `count` rows in the table's order. Rows that lack the figure come last, either way.
export function firstRows(table, state, rows, count) {
  const { column, descending } = orderOf(table, state);
  if (!column) return rows.slice(0, count);
  const compare = (one, other) => {
    const a = column.value(one) ?? null;
    const b = column.value(other) ?? null;
    if (a === null || b === null) return (a === null) - (b === null);
    return (typeof a === "string" ? inNaturalOrder(a, b) : a - b) * (descending ? -1 : 1);
  };
  // Sorting a million rows takes many seconds, so those that cannot be among the first are passed over.
  let kept = [];
  let last;
  for (const row of rows) {
    if (last === undefined || compare(row, last) < 0) kept.push(row);
    if (kept.length > 2 * count + 1000) {
      kept = kept.sort(compare).slice(0, count);
      last = kept.at(-1);
    }
  }
  return kept.sort(compare).slice(0, count);
}

// Draws rows that are in order already. `rowAttributes` gives those of a row's element.
export function drawTable(table, state, rows, rowAttributes = () => ({})) {
  const columns = parts(table.columns);
  const cell = ({ value, write, show, kind }, row, isName) =>
    element(
      isName ? "th" : "td",
      { class: kind, scope: isName && "row" },
      show ? (show(row) ?? NONE) : write(value(row)),
    );
  const line = (row) =>
    element(
      "tr",
      rowAttributes(row),
      columns.map((column, place) => cell(column, row, place === 0)),
    );
  return element(
    "div",
    { id: `${table.id}-scroll`, class: "scroll" },
    element("table", { id: `${table.id}-table`, "aria-label": table.label }, [
      element(
        "thead",
        {},
        element(
          "tr",
          {},
          columns.map((column) => columnHead(table, state, column)),
        ),
      ),
      element("tbody", {}, rows.map(line)),
    ]),
  );
}

function columnHead(table, state, column) {
  const { id, view } = table;
  const order = orderOf(table, state);
  const sorted = order.column === column;
  const descendingNext = sorted ? !order.descending : column.kind !== "text";
  const changes = {
    view,
    [`${id}.sort`]: (descendingNext ? "-" : "") + column.key,
    [`${id}.page`]: null,
  };
  return element(
    "th",
    {
      scope: "col",
      class: column.kind,
      "aria-sort": sorted && (order.descending ? "descending" : "ascending"),
    },
    column.value ? button(`${id}-by-${column.key}`, column.title, changes) : column.title,
  );
}

// The rows that a table with a button for more has on show.
export const shownRows = (table, state, rows) =>
  firstRows(table, state, rows, Math.max(parseInt(state[`${table.id}.rows`]) || 0, FIRST_ROWS));

export function moreRows({ id, view }, shown, all, things) {
  if (all <= FIRST_ROWS) return null;
  const next = Math.min(shown + MORE_ROWS, all);
  const [text, rows] =
    shown === all
      ? [`Show only ${FIRST_ROWS}`, null]
      : [next === all ? `Show all ${whole(all)}` : `Show ${MORE_ROWS} more`, next];
  return note(
    `${whole(shown)} of ${whole(all)} ${things}.`,
    button(`${id}-more`, text, { view, [`${id}.rows`]: rows }),
  );
}

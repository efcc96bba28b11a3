// The page of buckets that the reader has asked for, and the one that is chosen. The heat map, the
// table and the detail all draw from it.

import { link } from "address";
import { tableOfBuckets } from "bucket_table";
import { pageOf } from "controls";
import { element, NARROW } from "dom";
import { named, shortener } from "names";
import { search } from "search";
import { firstRows } from "table";

const ROWS = 12;
const LONGEST_CONTEXT = 60;

export function bucketList(report, state) {
  const { buckets, contextOf } = search(report, state);
  const page = pageOf(state["bucket.page"], buckets.length, ROWS);
  const shown = firstRows(tableOfBuckets(report, state), state, buckets, page.end).slice(
    page.first,
  );
  const chosen = chosenBucket(report, state, shown);

  const arms = report.arms.map(({ arm }) => arm);
  const armName = shortener(arms, NARROW.matches ? 16 : 32);
  const bucketName = shortener(shown.map(({ bucket }) => bucket));
  const contextName = contextShortener(shown.map(contextOf).filter(Boolean));

  function linkTo({ bucket }, attributes) {
    return link({ ...state, view: "detail", bucket }, bucketName(bucket), attributes);
  }
  function contextLabel(bucket) {
    const others = bucket.contexts.length - 1;
    if (others < 0) return null;
    return element("small", {}, [
      contextName(contextOf(bucket)),
      others > 0 && ` (+${others} more)`,
    ]);
  }
  function rowAttributes(bucket) {
    return { class: bucket === chosen ? "choice chosen" : "choice", onclick: followRowsLink };
  }
  return { page, shown, chosen, armName, linkTo, contextLabel, rowAttributes };
}

// Where contexts are long, their values alone are shown.
function contextShortener(contexts) {
  if (contexts.every((context) => context.length <= LONGEST_CONTEXT))
    return (context) => named(context);
  const values = (context) => context.replace(/(^|, )[^=,]*=/g, "$1");
  const short = shortener(contexts.map(values));
  return (context) => Object.assign(short(values(context)), { title: context });
}

// Until one is asked for, it is the best match of a search, or else the first with a winner.
function chosenBucket(report, state, shown) {
  if ("bucket" in state)
    return report.buckets.find(({ bucket }) => String(bucket) === state.bucket);
  if (state.find) return shown[0];
  return shown.find(({ status }) => status === "settled") ?? shown[0];
}

function followRowsLink({ target, currentTarget: row }) {
  if (!target.closest("a")) row.querySelector("a").click();
}

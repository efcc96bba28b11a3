// The figures that the views draw, made from what html.py packs.

import { isInValue, measureOf } from "measure";

// `figures` is the analysis, and `packed` the buckets that have no cells here, if there are any.
export async function readReport(figures, packed) {
  const {
    cells: { names, lengths, ...columns },
    ...report
  } = figures;
  let next = 0;
  const detailed = report.buckets.map((bucket, place) => {
    const first = next;
    next += lengths[place];
    return { ...bucket, first, length: lengths[place] };
  });
  const cellAt = (place) => {
    const cell = Object.fromEntries(
      Object.entries(columns).map(([name, column]) => [name, column[place]]),
    );
    const estimate = isInValue(report)
      ? { rate: cell.value_per_trial, low: cell.value_low, high: cell.value_high }
      : { rate: cell.alpha / (cell.alpha + cell.beta) };
    return { ...cell, arm: names[cell.arm], ...estimate };
  };
  const others = packed ? await unpacked(packed) : null;
  return {
    ...report,
    // With Features a bucket is a value. Its cells have estimates, and no counts.
    byValue: report.noun === "value",
    // A cell's `rate`, `low` and `high`, and what is `observed`, are in this measure.
    measure: measureOf(report),
    detailed,
    buckets: others ? detailed.concat(otherBuckets(others, report.summary)) : detailed,
    contexts: detailed.flatMap((bucket) => bucket.contexts).concat(others?.contexts ?? []),
    cellsOf: ({ first, length = 0 }) =>
      Array.from({ length }, (_, offset) => cellAt(first + offset)),
  };
}

function unpacked(base64) {
  const text = atob(base64);
  const bytes = new Uint8Array(text.length);
  for (let place = 0; place < text.length; place++) bytes[place] = text.charCodeAt(place);
  return new Response(
    new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip")),
  ).json();
}

function otherBuckets(others, summary) {
  const traffic = summary.trials + summary.pending || 1;
  const NO_CONTEXTS = [];
  let next = 0;
  const contexts = (count) => (count ? others.contexts.slice(next, (next += count)) : NO_CONTEXTS);
  return others.segments
    .concat(others.hash_buckets)
    .map((bucket, place) => ({
      bucket,
      trials: others.trials[place],
      successes: others.successes[place],
      total_value: others.total_value[place],
      share: (others.trials[place] + others.pending[place]) / traffic,
      status: others.statuses[place],
      leader: others.arms[others.leaders[place]] || null,
      probability_best: others.probability_best[place],
      differs: others.differs[place],
      contexts: contexts(others.context_counts[place]),
    }));
}

export const isStarved = (bucket) => bucket.status === "starved";
export const hasCells = (bucket) => bucket.length !== undefined;
export const observed = ({ trials, successes, total_value: value }) =>
  trials && successes !== null ? (value ?? successes) / trials : null;

// A starved bucket's leader is only the luckiest arm, so it is not told.
export const leaderOf = (bucket) => (isStarved(bucket) ? null : bucket.leader);

// "★" for a bucket's winner, and "=" for an arm that shares its lead.
export function markOf(bucket, arm) {
  if (bucket.status === "settled" && arm === bucket.leader) return "★";
  return bucket.tied_arms?.includes(arm) ? "=" : "";
}

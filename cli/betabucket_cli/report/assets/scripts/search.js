// Finding buckets by name, by leader, or by the values of their features.

import { leaderOf } from "data";

const escaped = (text) => text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
const anywhere = (text) => new RegExp(escaped(text), "iu");
const entirely = (text) => new RegExp(`^${escaped(text)}$`, "iu");
// In a context such as "country=DE, device=ios", a value or a name=value.
const asValue = (text) => new RegExp(`(^|=|, )${escaped(text)}($|, )`, "iu");

// A hash bucket's context has only the two ends of a long value: "name=start…end".
function isCutFrom(pair, text) {
  const [start, end] = pair.slice(pair.indexOf("=") + 1).split("…");
  return Boolean(end) && text.includes(start) && text.endsWith(end);
}

// A term that is some feature's value finds only that value: "DE" must not find "device".
function termsOf(report, query) {
  const contexts = report.byValue ? report.buckets.map(({ bucket }) => bucket) : report.contexts;
  const cutPairs = report.contexts
    .filter((context) => context.includes("…"))
    .flatMap((context) => context.split(", "));
  const known = (text) => {
    const pattern = asValue(cutPairs.find((pair) => isCutFrom(pair, text)) ?? text);
    return contexts.some((context) => pattern.test(context)) ? pattern : null;
  };
  const phrases = query
    .split(",")
    .map((phrase) => phrase.trim())
    .filter(Boolean);
  return phrases.flatMap(
    (phrase) => known(phrase) ?? phrase.split(/\s+/).map((word) => known(word) ?? anywhere(word)),
  );
}

// The buckets that the state asks for. One whose whole name was typed comes first.
export function search(report, { find = "", status, feature }) {
  const buckets = report.buckets.filter(
    (bucket) =>
      (!feature || bucket.feature === feature) &&
      (!status || (status === "differs" ? bucket.differs : bucket.status === status)),
  );
  const query = find.trim();
  if (!query) return { buckets, contextOf: ({ contexts }) => contexts[0] };

  const terms = termsOf(report, query);
  const name = entirely(query);
  const fits = (text) => text !== null && terms.every((term) => term.test(text));
  const found = buckets.filter(
    (bucket) => fits(bucket.bucket) || bucket.contexts.some(fits) || fits(leaderOf(bucket)),
  );
  const { exact = [], partial = [] } = Object.groupBy(found, ({ bucket }) =>
    name.test(bucket) ? "exact" : "partial",
  );
  return {
    buckets: exact.concat(partial),
    contextOf: ({ contexts }) => contexts.find(fits) ?? contexts[0],
  };
}

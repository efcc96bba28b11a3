// How figures are written. One that is absent is null, and is written as a dash.

export const NONE = "–";
const orNone = (write) => (figure) => (Number.isFinite(figure) ? write(figure) : NONE);

export const sum = (values) => values.reduce((total, value) => total + value, 0);
export const inNaturalOrder = new Intl.Collator("en", { numeric: true }).compare;
export const capitalised = (word) => word[0].toUpperCase() + word.slice(1);

const COUNT = new Intl.NumberFormat("en-US", { maximumFractionDigits: 1 });
export const amount = orNone((value) => COUNT.format(value));
export const whole = orNone((count) => COUNT.format(Math.round(count)));
export const counted = (count, noun) => `${whole(count)} ${noun}${count === 1 ? "" : "s"}`;

const TINY = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 2 });
export const percent = orNone((share) => {
  const value = 100 * share;
  const size = Math.abs(value);
  if (size === 0) return "0%";
  if (size < 0.1) return `${TINY.format(value)}%`;
  return `${value.toFixed(size < 9.995 ? 2 : size < 99.95 ? 1 : 0)}%`;
});
const THREE_DIGITS = new Intl.NumberFormat("en-US", { maximumSignificantDigits: 3 });
export const worth = orNone((value) =>
  value >= 100 ? whole(value) : value >= 1 ? value.toFixed(2) : THREE_DIGITS.format(value),
);
export const signed = (share) => (share > 0 ? "+" : "") + percent(share);
export const interval = ({ low, high }, write = percent) =>
  low === null ? NONE : `${write(low)} to ${write(high)}`;
export const points = orNone((loss) => `${(100 * loss).toFixed(3)} pt`);
export const chance = orNone((value) =>
  value > 0.999 ? ">99.9%" : value < 0.001 ? "<0.1%" : `${(100 * value).toFixed(1)}%`,
);

const inUtc = (fields) => {
  const format = new Intl.DateTimeFormat("en-GB", { ...fields, timeZone: "UTC" });
  return (seconds) => format.format(1000 * seconds);
};
export const day = inUtc({ day: "numeric", month: "short" });
export const month = inUtc({ month: "short", year: "numeric" });
export const moment = (seconds) =>
  new Date(1000 * seconds).toISOString().slice(0, 16).replace("T", " ");
export const clock = inUtc({ hour: "2-digit", minute: "2-digit" });

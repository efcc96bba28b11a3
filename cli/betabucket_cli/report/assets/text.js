// The data, and the ways in which it is written. A name only ever enters the document as text.

const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const Noun = data.noun[0].toUpperCase() + data.noun.slice(1);
const NONE = "–";
// With Features a bucket is a value. Its cells have estimates, and no counts.
const byValue = data.features.length > 0;

const sum = (values) => values.reduce((total, value) => total + value, 0);
const whole = (count) => Math.round(count).toLocaleString("en-US");
const cut = (name, length) => {
  const letters = [...String(name)];
  return letters.length > length ? letters.slice(0, length - 1).join("") + "…" : String(name);
};

function percent(share) {
  if (share === null || !Number.isFinite(share)) return NONE;
  const value = 100 * share, size = Math.abs(value);
  return (size === 0 ? "0" : size < 0.1 ? value.toPrecision(2) : value.toFixed(size < 10 ? 2 : size < 100 ? 1 : 0)) + "%";
}
const signed = (share) => (share > 0 ? "+" : "") + percent(share);
const points = (loss) => (loss === null ? NONE : (100 * loss).toFixed(3) + " pt");
function chance(value) {
  if (value === null) return NONE;
  return value > 0.999 ? ">99.9%" : value < 0.001 ? "<0.1%" : (100 * value).toFixed(1) + "%";
}

// Plotly reads tags and entities in its labels.
const label = (name, length = Infinity) =>
  cut(name, length).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function element(tag, content, properties = {}) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...[content].flat());
  return made;
}
// Left in a sentence, these marks would reverse the words after the name.
const quoted = (name) => `“${name.replace(/[\u202a-\u202e\u2066-\u2069]/g, (mark) => `\\u${mark.charCodeAt().toString(16)}`)}”`;
const named = (name) => element("bdi", String(name), { title: name });

// A column is [heading, row => content, "text" if it is no number]. Returns the rows' elements.
function fillTable(id, columns, rows) {
  const line = (tag, content) =>
    element("tr", columns.map((column) => element(tag, content(column), { className: column[2] ?? "" })));
  const lines = rows.map((row) => line("td", (column) => column[1](row)));
  byId(id).replaceChildren(element("thead", line("th", (column) => column[0])), element("tbody", lines));
  return lines;
}

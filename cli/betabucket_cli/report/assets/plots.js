// What the charts have in common.

const BLUE = "#1f5fae", GREY = "#9aa4b1", GREEN = "#17754a", RED = "#b3402a";
const PALETTE = [BLUE, "#e08a1e", "#2a9d78", "#c8507a", "#7d5bb5", "#4fb0d9", "#8c6d46", "#a3b02f"];

// The arms that matter most keep one colour in every chart.
const leadingArms = (data.timeline.arms.length ? data.timeline.arms : data.arms).map((each) => each.arm);
function coloursOf(arms) {
  const fixed = arms.map((arm) => PALETTE[leadingArms.indexOf(arm)]);
  const spare = PALETTE.filter((colour) => !fixed.includes(colour));
  return fixed.map((colour) => colour ?? spare.shift());
}

function plot(id, traces, { xaxis, yaxis, ...layout }) {
  const axis = { automargin: true, fixedrange: true, gridcolor: "#edf0f4", zeroline: false };
  byId(id).style.height = `${layout.height}px`;
  return Plotly.react(id, traces, {
    font: { family: getComputedStyle(document.body).fontFamily, size: 12, color: "#3a4554" },
    margin: { l: 8, r: 12, t: 12, b: 8 },
    showlegend: false,
    legend: { orientation: "h", yanchor: "bottom", y: 1.01, traceorder: "normal" },
    hoverlabel: { align: "left" },
    xaxis: { ...axis, ...xaxis },
    yaxis: { ...axis, ...yaxis },
    ...layout,
  }, { displayModeBar: false, responsive: true });
}

// Names are placed by number, so that Plotly takes none of them for a number or a date.
const namedAxis = (names, length) => ({
  tickmode: "array",
  tickvals: names.map((_, place) => place),
  ticktext: names.map((name) => label(name, length)),
  showgrid: false,
  ticks: "",
  ticklabelstandoff: 6,
});
const downwards = (names, length) => ({ ...namedAxis(names, length), range: [names.length - 0.5, -0.5] });
const PERCENT_AXIS = { tickformat: ".4~p" };

// Each row is { name, value, low, high, colour, text }.
function forest(id, rows, xaxis, height) {
  const traces = rows.map((row, place) => ({
    x: [row.low, row.value, row.high],
    y: [place, place, place],
    mode: "lines+markers",
    line: { color: row.colour, width: 2.5 },
    marker: { color: row.colour, size: [0, 10, 0], opacity: 1 },
    hovertext: `${label(row.name, 80)}<br>${row.text}`,
    hoverinfo: "text",
  }));
  plot(id, traces, { height, xaxis, yaxis: downwards(rows.map((row) => row.name), 28) });
}

// The heat map, the table of buckets, and the bucket that is chosen.

const ROWS = 12, HEAT_ARMS = 24, LABELLED_ARMS = 16, LISTED_ARMS = 12, CURVES = 6;
const view = { matches: [], first: 0, chosen: null };

data.buckets.reduce((start, bucket, place) => {
  Object.assign(bucket, { start, end: start + data.cells.lengths[place] });
  return bucket.end;
}, 0);

function cellsOf(bucket) {
  const { names, lengths, ...columns } = data.cells;
  return Array.from({ length: bucket.end - bucket.start }, (_, offset) => {
    const cell = Object.fromEntries(Object.entries(columns).map(([name, column]) => [name, column[bucket.start + offset]]));
    return { ...cell, arm: names[cell.arm], rate: cell.alpha / (cell.alpha + cell.beta) };
  });
}

const interval = (cell) => `${percent(cell.low)} to ${percent(cell.high)}`;
const isStarved = (bucket) => bucket.status === "starved";
const hasWinner = (bucket) => bucket.status === "settled";
const isWinner = (bucket, cell) => hasWinner(bucket) && cell.arm === bucket.leader;
const observed = (each) => (each.trials ? each.successes / each.trials : null);
const rateOf = (cell) => (byValue ? cell.rate : observed(cell));
const RATE = byValue ? "estimated" : "observed";
const shownBuckets = () => view.matches.slice(view.first, view.first + ROWS);

// The arms with the best claim on these rows: winners, then likely arms, then busy ones.
// An arm that has left the pool has no chance, so its share of the trials stands in.
function heatArms(buckets, rows) {
  const claims = new Map();
  rows.forEach((cells, row) => cells.forEach((cell) => {
    const bucket = buckets[row];
    const likely = isStarved(bucket) ? 0 : cell.probability_best ?? cell.trials / (bucket.trials + 1);
    const claim = 100 * isWinner(bucket, cell) + likely + cell.trials / (bucket.trials + 1) / 100;
    claims.set(cell.arm, (claims.get(cell.arm) ?? 0) + claim);
  }));
  const arms = [...claims.keys()].sort((a, b) => claims.get(b) - claims.get(a)).slice(0, HEAT_ARMS);
  return arms.sort(new Intl.Collator("en", { numeric: true }).compare);
}

const SHADES = {
  chance: (cell, bucket) => (isStarved(bucket) ? null : cell.probability_best),
  rate: rateOf,
  share: (cell, bucket) => (bucket.trials ? cell.trials / bucket.trials : null),
};

function drawHeatMap() {
  const buckets = shownBuckets(), rows = buckets.map(cellsOf), arms = heatArms(buckets, rows);
  const mode = byId("colour").value;
  const grid = (figure) => rows.map((cells, row) => arms.map((arm) => {
    const cell = cells.find((each) => each.arm === arm);
    return cell ? figure(cell, buckets[row]) : null;
  }));
  const shades = grid(SHADES[mode]);
  const top = mode === "chance" ? 1 : Math.max(...shades.flat(), 1e-9);
  const shared = { type: "heatmap", xgap: 2, ygap: 2, zmin: 0, zmax: top, hoverongaps: false };
  const backdrop = {
    ...shared,
    z: grid(() => 0),
    colorscale: [[0, "#eceef1"], [1, "#eceef1"]],
    showscale: false,
    hoverinfo: "text",
    hovertext: grid((cell, bucket) => [
      `${label(cell.arm, 60)} ${byValue ? "for" : "in"} ${label(bucket.bucket, 60)}`,
      byValue
        ? `Estimated rate ${percent(cell.rate)} (${interval(cell)})`
        : `${whole(cell.trials)} trials, observed rate ${percent(observed(cell))}`,
      `Chance of being best ${label(chance(cell.probability_best))}`,
    ].join("<br>")),
  };
  const colours = {
    ...shared,
    z: shades,
    colorscale: [[0, "#f1f6fd"], [0.4, "#9dc1ea"], [1, "#174f96"]],
    colorbar: { ...PERCENT_AXIS, thickness: 10, outlinewidth: 0, ypad: 2 },
    hoverinfo: "skip",
  };
  const labels = grid((cell, bucket) => {
    const rate = arms.length <= LABELLED_ARMS && rateOf(cell) !== null ? percent(rateOf(cell)) : "";
    return `${isWinner(bucket, cell) ? "★ " : ""}${rate}`.trim();
  });
  const annotations = labels.flatMap((texts, y) => texts.flatMap((text, x) => (text
    ? [{ x, y, text, showarrow: false, font: { size: 11, color: shades[y][x] > 0.62 * top ? "#fff" : "#3a4554" } }]
    : [])));
  // On a narrow screen the map scrolls sideways, to keep its cells wide enough for their labels.
  const map = byId("heat-map");
  map.style.minWidth = `${200 + (arms.length <= LABELLED_ARMS ? 48 : 24) * arms.length}px`;
  const letters = Math.min((map.clientWidth - 200) / 7, 125);
  const slanted = arms.some((arm) => cut(arm, 22).length * arms.length > letters);
  plot("heat-map", [backdrop, colours], {
    height: Math.max(30 * buckets.length, 90) + (slanted ? 130 : 70),
    xaxis: { ...namedAxis(arms, 22), side: "top", tickangle: slanted ? -35 : 0, title: { text: "Arm", standoff: 4 } },
    yaxis: downwards(buckets.map((bucket) => bucket.bucket), 28),
    margin: { l: 8, r: 12, t: 56, b: 8 },
    annotations,
  });
  byId("heat-note").textContent = [
    arms.length <= LABELLED_ARMS ? `Numbers are ${RATE} rates.` : "Point at a cell for its figures.",
    buckets.some(hasWinner) ? "★ marks a winner." : "",
    buckets.some(isStarved) && mode === "chance" ? "Grey rows have too little data to say." : "",
    arms.length < data.summary.arms ? `These are the ${arms.length} of ${whole(data.summary.arms)} arms that matter most in these rows.` : "",
  ].join(" ");
}

function drawBucketTable() {
  const tag = (kind, text) => element("span", text, { className: `tag ${kind}` });
  const unlessStarved = (show) => (bucket) => (isStarved(bucket) || bucket.leader === null ? NONE : show(bucket));
  const contexts = ({ contexts: seen }) => [
    seen.length > 1 ? tag("", `${seen.length}${seen.length > 3 ? "+" : ""} contexts`) : "",
    element("bdi", seen[0]?.replace(/(=[^,]{8})[^,]{12,}/gu, "$1…") ?? NONE, { title: seen.join("\n") }),
  ];
  const lift = ({ lift: own }) => (own?.lift == null ? NONE : `${signed(own.low)} to ${signed(own.high)}`);
  const columns = [
    [Noun, (bucket) => named(bucket.bucket), "text"],
    data.buckets.some((bucket) => bucket.contexts.length) && ["Seen here", contexts, "text"],
    ["Traffic", (bucket) => percent(bucket.share)],
    ["Trials", (bucket) => whole(bucket.trials)],
    !byValue && ["Rate", (bucket) => percent(observed(bucket))],
    ["Status", (bucket) => [tag(bucket.status, bucket.status), bucket.differs ? tag("differs", "differs") : ""], "text"],
    ["Leader", unlessStarved((bucket) => named(bucket.leader)), "text"],
    byValue && ["Its rate", unlessStarved((bucket) => percent(cellsOf(bucket)[0].rate))],
    ["Chance best", unlessStarved((bucket) => chance(bucket.probability_best))],
    ["Expected loss", unlessStarved((bucket) => points(bucket.expected_loss))],
    !byValue && data.summary.lift?.lift != null && ["Lift (95%)", lift],
  ].filter(Boolean);
  const buckets = shownBuckets();
  fillTable("bucket-table", columns, buckets).forEach((line, row) => {
    line.classList.toggle("chosen", buckets[row] === view.chosen);
    line.tabIndex = 0;
    line.onclick = () => visit(buckets[row]);
    line.onkeydown = (event) => event.key === "Enter" && visit(buckets[row]);
  });
}

function verdict(bucket, cells) {
  const compared = cells.filter((cell) => cell.probability_best !== null);
  if (compared.length < 2) return compared.length ? `${quoted(compared[0].arm)} has no rival here.` : "There are no arms to compare here.";
  const basis = `${whole(bucket.trials)} trial${bucket.trials === 1 ? "" : "s"}`;
  if (isStarved(bucket) || bucket.leader === null) {
    return `With ${basis} there is too little ${data.decays ? "recent " : ""}data to compare the arms. ` +
      `The estimates below are mostly ${byValue ? "borrowed from the rest of the traffic" : "the prior"}.`;
  }
  const sure = `${chance(bucket.probability_best)} likely to be best after ${basis}`;
  const differs = bucket.differs ? ` It credibly beats ${quoted(data.summary.overall_leader)}, the overall leader.` : "";
  return hasWinner(bucket)
    ? `${quoted(bucket.leader)} wins: it is ${sure}.${differs}`
    : `${quoted(bucket.leader)} leads, ${sure}, but a lead like that could still be chance.${differs}`;
}

// Each curve has points of its own, so that a sharp posterior beside a wide one stays smooth.
function curve(cell, colour, [left, right]) {
  const reach = 0.8 * (cell.high - cell.low);
  const from = Math.max(cell.low - reach, left), to = Math.min(cell.high + reach, right);
  const x = Array.from({ length: 240 }, (_, step) => from + ((to - from) * (step + 0.5)) / 240);
  const logs = x.map((rate) => (cell.alpha - 1) * Math.log(rate) + (cell.beta - 1) * Math.log1p(-rate));
  const peak = Math.max(...logs);
  return {
    x,
    y: logs.map((log) => Math.exp(log - peak)),
    name: label(cell.arm, 22),
    mode: "lines",
    line: { color: colour, width: 2 },
    fill: "tozeroy",
    fillcolor: `${colour}18`,
    hoverinfo: "name",
  };
}

function drawDetail() {
  const bucket = view.chosen, all = cellsOf(bucket);
  if (isStarved(bucket)) all.sort((a, b) => b.trials - a.trials);
  const cells = all.slice(0, LISTED_ARMS), curved = cells.slice(0, CURVES);
  const colours = coloursOf(curved.map((cell) => cell.arm));
  byId("detail-title").replaceChildren(byValue ? "For " : `${Noun} `, named(bucket.bucket));
  byId("verdict").textContent = verdict(bucket, all);
  byId("contexts").replaceChildren(...bucket.contexts.map((seen) => element("li", ["Seen here: ", named(seen)])));
  byId("posteriors").style.display = cells.length ? "" : "none";

  const height = Math.max(24 * cells.length + 40, 240);
  forest("intervals", cells.map((cell, place) => ({
    name: cell.arm, value: cell.rate, low: cell.low, high: cell.high,
    colour: colours[place] ?? GREY,
    text: `${percent(cell.rate)} (${interval(cell)})`,
  })), PERCENT_AXIS, height);
  const low = Math.min(...curved.map((cell) => cell.low)), high = Math.max(...curved.map((cell) => cell.high));
  const range = [Math.max(low - (high - low) / 6, 0), Math.min(high + (high - low) / 6, 1)];
  plot("curves", curved.map((cell, place) => curve(cell, colours[place], range)), {
    height, showlegend: true, xaxis: { ...PERCENT_AXIS, range }, yaxis: { visible: false, range: [0, 1.05] },
  });

  const counts = [
    ["Trials", (cell) => whole(cell.trials)],
    ["Rewards", (cell) => cell.successes.toLocaleString("en-US", { maximumFractionDigits: 1 })],
    ["Pending", (cell) => whole(cell.pending)],
  ];
  fillTable("cell-table", [
    ["Arm", (cell) => [named(cell.arm), isWinner(bucket, cell) ? " ★" : ""], "text"],
    ...(byValue ? [] : counts),
    ["Estimated rate", (cell) => percent(cell.rate)],
    ["95% interval", interval],
    ["Chance best", (cell) => chance(cell.probability_best)],
    ["Expected loss", (cell) => points(cell.expected_loss)],
  ], cells);
  const which = isStarved(bucket) && !byValue && all.length > cells.length ? "busiest" : "likeliest";
  byId("cell-note").textContent = cells.length < data.summary.arms
    ? `${all.length > cells.length ? `The ${cells.length} ${which}` : cells.length} of ${whole(data.summary.arms)} arms. ` +
      (byValue ? "" : `A busy ${data.noun} compares only the arms that it has been shown, and any that are new.`)
    : "";
}

function visit(bucket) {
  view.chosen = bucket;
  drawBucketTable();
  drawDetail();
  byId("detail").scrollIntoView({ behavior: "smooth", block: "nearest" });
}

function turnTo(first) {
  const count = view.matches.length, last = Math.min(first + ROWS, count);
  view.first = first;
  byId("range").textContent = count ? `${whole(first + 1)}–${whole(last)} of ${whole(count)}` : "None match";
  byId("previous").disabled = first === 0;
  byId("next").disabled = last === count;
  byId("heat-map").hidden = byId("heat-note").hidden = !count;
  if (count) drawHeatMap();
  drawBucketTable();
}

function search() {
  const wanted = byId("search").value.trim().toLowerCase(), kind = byId("filter").value;
  const feature = data.features[byId("feature")?.value]?.name;
  const exact = (bucket) => String(bucket.bucket).toLowerCase() === wanted;
  const texts = (bucket) => [bucket.bucket, isStarved(bucket) ? "" : bucket.leader ?? "", ...bucket.contexts];
  view.matches = data.buckets
    .filter((bucket) => !feature || bucket.feature === feature)
    .filter((bucket) => !kind || (kind === "differs" ? bucket.differs : bucket.status === kind))
    .filter((bucket) => texts(bucket).some((text) => String(text).toLowerCase().includes(wanted)))
    .sort((a, b) => exact(b) - exact(a));
  view.chosen = (!wanted && view.matches.slice(0, ROWS).find(hasWinner)) || (view.matches[0] ?? view.chosen);
  turnTo(0);
  drawDetail();
}

if (data.buckets.length) {
  byId("search").oninput = byId("filter").onchange = search;
  if (byValue) byId("feature").onchange = search;
  byId("colour").onchange = drawHeatMap;
  byId("previous").onclick = () => turnTo(view.first - ROWS);
  byId("next").onclick = () => turnTo(view.first + ROWS);
  search();
  byId("heat-map").on("plotly_click", (event) => visit(shownBuckets()[event.points[0].y]));
}

// The bandit as a whole: lift, time and arms.

const LIFTS = 15, TIME_STEPS = 60, BEST_ARMS = 15;

function drawLift() {
  const measured = data.buckets.filter((bucket) => bucket.lift?.lift != null && data.summary.buckets > 1);
  const rows = [{ bucket: byValue ? "All traffic" : `All ${data.noun}s`, lift: data.summary.lift }, ...measured.slice(0, LIFTS)];
  forest("lift", rows.map(({ bucket, lift }) => ({
    name: bucket, value: lift.lift, low: lift.low, high: lift.high,
    colour: !lift.credible ? GREY : lift.lift > 0 ? GREEN : RED,
    text: `${signed(lift.lift)} (${signed(lift.low)} to ${signed(lift.high)})<br>` +
      `${percent(lift.explored_rate)} against ${percent(lift.control_rate)}`,
  })), { tickformat: "+.4~p", zeroline: true, zerolinecolor: "#3a4554", rangemode: "tozero" }, 28 * rows.length + 50);
}

function drawTimeline() {
  const { starts, width, arms } = data.timeline;
  const step = width * Math.ceil((starts.at(-1) + width - starts[0]) / width / TIME_STEPS);
  const places = starts.map((start) => Math.floor((start - starts[0]) / step));
  const binned = (values) => values.reduce((bins, value, i) => {
    bins[places[i]] += value;
    return bins;
  }, Array(places.at(-1) + 1).fill(0));
  const trials = binned(data.timeline.trials);
  const perTrial = (values) => binned(values).map((value, i) => (trials[i] > 0 ? value / trials[i] : null));
  const x = trials.map((_, i) => new Date(1000 * (starts[0] + i * step)).toISOString().slice(0, 19));
  const xaxis = { type: "date", showgrid: false, title: { text: "UTC", standoff: 6 } };

  const others = data.timeline.trials.map((total, i) => total - sum(arms.map((arm) => arm.trials[i])));
  const bars = arms.map((arm, place) => [label(arm.arm, 22), arm.trials, PALETTE[place]]);
  if (sum(others) >= 1) bars.push(["all other arms", others, "#d5dae1"]);
  plot("shares", bars.map(([name, values, color]) => ({
    type: "bar", x, y: perTrial(values), width: 1000 * step, name, marker: { color, line: { width: 0 } }, yhoverformat: ".1%",
  })), { height: 320, barmode: "stack", showlegend: true, xaxis, yaxis: { ...PERCENT_AXIS, range: [0, 1] } });

  const rates = perTrial(data.timeline.successes);
  const wilson = (sign) => rates.map((rate, i) => {
    const n = trials[i], z = 1.96;
    return rate === null ? null : (n * rate + z * z / 2 + sign * z * Math.sqrt(Math.max(n * rate * (1 - rate), 0) + z * z / 4)) / (n + z * z);
  });
  const edge = { x, mode: "lines", line: { width: 0 }, hoverinfo: "skip", connectgaps: true };
  plot("rates", [
    { ...edge, y: wilson(-1) },
    { ...edge, y: wilson(+1), fill: "tonexty", fillcolor: `${BLUE}22` },
    { x, y: rates, mode: "lines+markers", line: { color: BLUE }, marker: { size: 4 }, hoverinfo: "x+y", yhoverformat: ".3p" },
  ], { height: 320, xaxis, yaxis: { ...PERCENT_AXIS, rangemode: "tozero" } });
}

function drawArmTable() {
  fillTable("arm-table", [
    ["Arm", (arm) => [named(arm.arm), arm.active ? "" : " (not in the pool)"], "text"],
    ["Traffic", (arm) => percent(arm.share)],
    ["Trials", (arm) => whole(arm.trials)],
    ["Observed rate", (arm) => percent(observed(arm))],
    ["Adjusted rate", (arm) => percent(arm.adjusted_rate)],
    [`${Noun}s won`, (arm) => whole(arm.wins)],
  ], data.arms.toSorted((a, b) => b.adjusted_rate - a.adjusted_rate).slice(0, BEST_ARMS));
}

if (byId("lift")) drawLift();
if (byId("shares")) drawTimeline();
if (byId("arm-table")) drawArmTable();

// Buckets against arms, coloured by how each arm does there.

import { menu, pageOf, stepper } from "controls";
import { hasCells, isStarved, markOf, observed } from "data";
import { element, NARROW, note } from "dom";
import { chance, counted, inNaturalOrder, interval, percent } from "format";
import { shortener } from "names";

const SHADES = {
  chance: (cell, bucket) => (isStarved(bucket) ? null : cell.probability_best),
  rate: (cell) => rateOf(cell),
  share: (cell, bucket) => (bucket.trials ? cell.trials / bucket.trials : null),
};
const DARK = 0.6; // the shade past which a cell's text is light

// A cell of Features has no counts, only an estimate.
const rateOf = (cell) => (cell.trials === null ? cell.rate : observed(cell));

// The arms with the best claim on these rows come first: winners, then likely arms, then busy ones.
// An arm that has left the pool has no chance, so its share of the trials stands in.
function armsByClaim(rows) {
  const claims = new Map();
  for (const { bucket, cells } of rows) {
    for (const cell of cells.values()) {
      const share = cell.trials / (bucket.trials + 1);
      const likely = isStarved(bucket) ? 0 : (cell.probability_best ?? share);
      const claim = (markOf(bucket, cell.arm) === "★" ? 100 : 0) + likely + share / 100;
      claims.set(cell.arm, (claims.get(cell.arm) ?? 0) + claim);
    }
  }
  return [...claims.keys()].sort((a, b) => claims.get(b) - claims.get(a));
}

function heatCell(bucket, cell, shade, write) {
  if (!cell) return element("td", { class: "absent" });
  const evidence = cell.trials === null ? interval(cell, write) : counted(cell.trials, "trial");
  const mark = markOf(bucket, cell.arm);
  return element(
    "td",
    {
      class: shade === null ? "unknown" : shade > DARK && "dark",
      style: `--shade: ${100 * shade}%`,
      title: `${cell.arm}\n${write(rateOf(cell))} (${evidence})\nChance of being best ${chance(cell.probability_best)}`,
    },
    [mark && element("span", { class: "mark" }, mark), write(rateOf(cell))],
  );
}

// `list` is from bucket_list.js. There are as many arms to a page as the screen has room for.
export function heatMap(report, state, list) {
  const rows = list.shown
    .filter(hasCells)
    .map((bucket) => ({
      bucket,
      cells: new Map(report.cellsOf(bucket).map((cell) => [cell.arm, cell])),
    }));
  const every = armsByClaim(rows);
  if (!every.length) return null;
  const page = pageOf(state["heat.page"], every.length, NARROW.matches ? 6 : 12);
  const arms = every.slice(page.first, page.end).sort(inNaturalOrder);
  const mode = Object.hasOwn(SHADES, state.colour) ? state.colour : "chance";
  const shadeOf = (cell, bucket) => (cell ? SHADES[mode](cell, bucket) : null);
  const shadesOf = ({ bucket, cells }) => arms.map((arm) => shadeOf(cells.get(arm), bucket));
  const top = mode === "chance" ? 1 : Math.max(...rows.flatMap(shadesOf));

  const armName = shortener(every, NARROW.matches ? 14 : 20);
  const rate = `${report.byValue ? "estimated" : "observed"} ${report.measure.noun}`;
  const head = element("tr", {}, [
    element("td"),
    arms.map((arm) => element("th", { scope: "col" }, armName(arm))),
  ]);
  const line = ({ bucket, cells }) =>
    element("tr", list.rowAttributes(bucket), [
      element("th", { scope: "row" }, [
        list.linkTo(bucket, { tabindex: -1 }),
        list.contextLabel(bucket),
      ]),
      arms.map((arm) => {
        const shade = shadeOf(cells.get(arm), bucket);
        const relative = shade === null ? null : shade / (top || 1);
        return heatCell(bucket, cells.get(arm), relative, report.measure.write);
      }),
    ]);
  const modes = [
    ["chance", "Colour: chance of being best"],
    ["rate", `Colour: ${rate}`],
  ];
  if (!report.byValue) modes.push(["share", "Colour: share of trials"]);
  const writeShade = mode === "rate" ? report.measure.write : percent;
  const has = (status) => rows.some(({ bucket }) => bucket.status === status);
  return [
    element("table", { id: "heat-map", "aria-label": `Each arm's ${rate}` }, [
      element("thead", {}, head),
      element("tbody", {}, rows.map(line)),
    ]),
    element("div", { class: "controls" }, [
      menu("colour", "What the colours show", modes, mode, (colour) => ({
        view: "buckets",
        colour,
      })),
      element("span", { class: "key" }, [writeShade(0), element("i"), writeShade(top)]),
      page.pages > 1 &&
        stepper("heat", "arms", page, (number) => ({ view: "buckets", "heat.page": number })),
    ]),
    note(
      `Numbers are ${rate}s.`,
      has("settled") && "★ marks a winner.",
      has("tied") && "= marks arms that share the lead.",
      has("starved") && mode === "chance" && "Grey rows have too little data to say.",
      page.pages > 1 && "The first page has the arms that matter most in these rows.",
    ),
  ];
}

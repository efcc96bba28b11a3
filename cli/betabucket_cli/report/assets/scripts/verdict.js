// A bucket's verdict, in words.

import { hasCells, isStarved } from "data";
import { chance, counted } from "format";
import { quoted } from "names";

const NAMED_TIES = 4;

function series(arms) {
  const names = arms.slice(0, NAMED_TIES).map(quoted);
  if (arms.length > NAMED_TIES) names.push(counted(arms.length - NAMED_TIES, "other"));
  return new Intl.ListFormat("en-GB").format(names);
}

export function verdict(report, bucket, cells) {
  const compared = cells.filter((cell) => cell.probability_best !== null);
  if (hasCells(bucket) && compared.length < 2) {
    return compared.length
      ? `${quoted(compared[0].arm)} has no rival here.`
      : "There are no arms to compare here.";
  }
  if (isStarved(bucket) || bucket.leader === null) {
    const source = report.byValue ? "borrowed from the rest of the traffic" : "the prior";
    return (
      `There is too little ${report.decays ? "recent " : ""}data to compare the arms.` +
      (cells.length ? ` The estimates below are mostly ${source}.` : "")
    );
  }
  const leader = quoted(bucket.leader);
  const likely = `${chance(bucket.probability_best)} likely to be best`;
  const differs = bucket.differs
    ? ` It credibly beats ${quoted(report.summary.overall_leader)}, the overall leader.`
    : "";
  if (bucket.status === "settled") return `${leader} wins: it is ${likely}.${differs}`;
  if (bucket.status === "tied") {
    const tie =
      bucket.tied_arms?.length > 1
        ? `${series(bucket.tied_arms)} share the lead.`
        : "No arm is credibly ahead.";
    return `${tie} Choosing ${leader} loses under 2% of the ${report.measure.noun}, so there is no need to wait for a winner.${differs}`;
  }
  return `${leader} leads, and is ${likely}, but a lead like that could still be chance.${differs}`;
}

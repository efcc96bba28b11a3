// What the arms compete on, and how it is written: a rate, or a value for each trial.

import { percentAxis, valueAxis } from "charts";
import { percent, points, worth } from "format";

const RATE = { noun: "rate", write: percent, loss: points, axis: percentAxis, most: 1 };
const VALUE = { noun: "value", write: worth, loss: worth, axis: valueAxis, most: Infinity };

export const isInValue = ({ summary }) => summary.total_value !== null;
export const measureOf = (report) => (isInValue(report) ? VALUE : RATE);
export const rewardRate = ({ trials, successes }) => (trials ? successes / trials : null);

// Columns for the two figures whose product is a value for each trial.
export function partsOfValue(report) {
  const columns = [
    { key: "rewarded", title: "Reward rate", value: rewardRate, write: percent },
    { key: "mean", title: "Mean value", value: (row) => row.mean_value, write: worth },
  ];
  return isInValue(report) ? columns : [];
}

// The menus that narrow the list of buckets, and the buttons that turn its pages.

import { menu, stepper } from "controls";
import { whole } from "format";

// The changes to the state that go with a new search: nothing is kept of the last one's results.
export const NEW_SEARCH = { view: "buckets", bucket: null, "bucket.page": null, "heat.page": null };

export function bucketFilters(report, state, list) {
  const { noun, summary } = report;
  const statuses = [
    ["settled", "Settled", summary.settled],
    ["tied", "Tied", summary.tied],
    ["learning", "Still learning", summary.learning],
    ["starved", "Starved", summary.starved],
    ["differs", "Differs from overall", summary.differing],
  ].map(([value, text, count]) => [value, `${text} (${whole(count)})`]);
  const features = report.features
    .filter((each) => each.judged_values)
    .map(({ name }) => [name, name]);
  return [
    report.byValue &&
      menu(
        "feature",
        "Which feature",
        [["", "All features"], ...features],
        state.feature,
        (feature) => ({ ...NEW_SEARCH, feature }),
      ),
    menu(
      "filter",
      `Which ${noun}s`,
      [["", `All ${noun}s`], ...statuses],
      state.status,
      (status) => ({ ...NEW_SEARCH, status }),
    ),
    list.page.count > 0 &&
      stepper("bucket", `${noun}s`, list.page, (number) => ({
        view: "buckets",
        "bucket.page": number,
        "heat.page": null,
      })),
  ];
}

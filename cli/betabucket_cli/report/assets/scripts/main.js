// Opens the report on the figures that its file holds.

import { readReport } from "data";
import { byId } from "dom";
import { followAddress } from "navigation";
import { drawPage } from "page";

const report = await readReport(
  JSON.parse(byId("data").textContent),
  byId("other-buckets").textContent,
);
followAddress((state) => drawPage(report, state));

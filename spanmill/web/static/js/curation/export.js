// Exporting a dataset.

import { send } from "../api.js";
import { element, onSubmit, plural, toast } from "../ui.js";

// Fetched, not followed, since the headers say what was left out.
onSubmit("#export-form", async ({ format }, form) => {
  const response = await send("GET", `${form.dataset.address}&format=${format}`);
  const name = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
  form.closest("dialog").close();

  const count = (what) => Number(response.headers.get(`x-examples-${what}`));
  const reasons = { unreviewed: "not yet reviewed", rejected: "rejected", incomplete: "with no input or expected output" };
  const omitted = Object.keys(reasons).filter(count).map((what) => ` Left out ${count(what)} ${reasons[what]}.`);
  toast(`Exported ${plural(count("written"), "example")}.${omitted.join("")}`, { tone: omitted.length ? "warning" : "success" });
});

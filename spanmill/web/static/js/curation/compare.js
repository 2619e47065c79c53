// Paging and filtering a comparison's examples in place, so that its verdict is worked out once.

import { $, attempt, on, refresh } from "../ui.js";
import { watchRun } from "./progress.js";

const reload = () => attempt($("#examples"), () => refresh("examples"));

on("click", "#examples :is(.segmented, .pager, .empty) a[href]", async (link, event) => {
  if (event.ctrlKey || event.metaKey || $("#examples").ariaBusy) return;
  event.preventDefault();
  history.pushState(null, "", link.href);
  await reload();
  if ($("#examples").getBoundingClientRect().top < 0) $("#examples").scrollIntoView();
});
addEventListener("popstate", reload);

on("change", "[data-go]", ({ value }) => value && location.assign(value));

const run = $("#progress")?.dataset.run;
if (run) watchRun(run, () => location.reload());

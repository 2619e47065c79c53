// Choosing rows of the span table. With none chosen, the actions take everything that matches.

import { selectRows } from "../selection.js";
import { $, $$, on, plural, refresh } from "../ui.js";

const toolbar = $("#toolbar");
const everything = toolbar.dataset.subject;

function update(ids, beyondPage = false) {
  Object.assign(toolbar.dataset, {
    spanIds: ids.join(" "),
    subject: ids.length ? plural(ids.length, "selected span") : everything,
  });
  $("#selection").hidden = !ids.length && !beyondPage;
  $("#selection strong").textContent = `${ids.length || "All"} selected`;
  $("#add-label").textContent = `Add ${ids.length || "all"} to dataset`;
  $("[data-promote=rule]").disabled = ids.length > 0;
}

const tickAll = selectRows(update);

on("click", "#select-all", () => {
  tickAll(true);
  update([], true);
});
document.addEventListener("spans-changed", () => {
  tickAll(false);
  refresh(...$$(".marks").map((cell) => cell.id));
});

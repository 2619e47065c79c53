// Choosing rows of the span table. With none chosen, the actions take everything that matches.

import { shortcut } from "../keys.js";
import { $, $$, on, plural, refresh } from "../ui.js";

const boxes = $$("input[name=span]");
const toolbar = $("#toolbar");
const everything = toolbar.dataset.subject;
let anchor = 0;

function update(beyondPage = false) {
  const ticked = boxes.filter((box) => box.checked);
  const ids = beyondPage ? [] : ticked.map((box) => box.value);
  Object.assign(toolbar.dataset, {
    spanIds: ids.join(" "),
    subject: ids.length ? plural(ids.length, "selected span") : everything,
  });
  $("#selection").hidden = !ticked.length;
  $("#selection strong").textContent = `${ids.length || "All"} selected`;
  $("#add-label").textContent = `Add ${ids.length || "all"} to dataset`;
  $("[data-promote=rule]").disabled = ids.length > 0;
  Object.assign($("#select-page") ?? {}, {
    checked: ticked.length === boxes.length,
    indeterminate: ids.length > 0 && ids.length < boxes.length,
  });
}

function choose(chosen, checked, beyondPage) {
  for (const box of chosen) box.checked = checked;
  update(beyondPage);
}

on("click", "input[name=span]", (box, event) => {
  const index = boxes.indexOf(box);
  const from = event.shiftKey ? anchor : index;
  anchor = index;
  choose(boxes.slice(Math.min(from, index), Math.max(from, index) + 1), box.checked);
});
on("change", "#select-page", (box) => choose(boxes, box.checked));
on("click", "#select-all", () => choose(boxes, true, true));
on("click", "#select-none", () => choose(boxes, false));
shortcut("x", "Select the row", () => document.activeElement.closest("tr")?.querySelector("input").click());
document.addEventListener("spans-changed", () => {
  choose(boxes, false);
  refresh(...$$(".marks").map((cell) => cell.id));
});

// Going back restores the ticks without any event.
addEventListener("pageshow", () => update());

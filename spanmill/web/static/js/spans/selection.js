// Choosing rows of the span table. With none chosen, the actions take everything that matches.

import { shortcut } from "../keys.js";
import { $, $$, on, plural, refresh } from "../ui.js";

const boxes = $$("input[name=span]");
const toolbar = $("#toolbar");
const everything = toolbar.dataset.subject;
let anchor = 0;

function update() {
  const ids = boxes.filter((box) => box.checked).map((box) => box.value);
  Object.assign(toolbar.dataset, {
    spanIds: ids.join(" "),
    subject: ids.length ? plural(ids.length, "selected span") : everything,
  });
  $("#selection").hidden = !ids.length;
  $("#selection strong").textContent = `${ids.length} selected`;
  $("#add-label").textContent = `Add ${ids.length || "all"} to dataset`;
  $("[data-promote=rule]").disabled = ids.length > 0;
  Object.assign($("#select-page") ?? {}, {
    checked: ids.length === boxes.length,
    indeterminate: ids.length > 0 && ids.length < boxes.length,
  });
}

function choose(chosen, checked) {
  for (const box of chosen) box.checked = checked;
  update();
}

on("click", "input[name=span]", (box, event) => {
  const index = boxes.indexOf(box);
  const from = event.shiftKey ? anchor : index;
  anchor = index;
  choose(boxes.slice(Math.min(from, index), Math.max(from, index) + 1), box.checked);
});
on("change", "#select-page", (box) => choose(boxes, box.checked));
on("click", "#selection button", () => choose(boxes, false));
shortcut("x", "Select the row", () => document.activeElement.closest("tr")?.querySelector("input").click());
document.addEventListener("spans-changed", () => {
  choose(boxes, false);
  refresh(...$$(".marks").map((cell) => cell.id));
});

// Going back restores the ticks without any event.
addEventListener("pageshow", update);

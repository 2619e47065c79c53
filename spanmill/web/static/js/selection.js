// Choosing rows of a table by their [data-select] boxes: with a click, a shift-click or x.

import { shortcut } from "./keys.js";
import { $, $$, on } from "./ui.js";

/** Calls `changed` with the values of the chosen boxes. Returns what ticks or clears them all. */
export function selectRows(changed) {
  const boxes = $$("[data-select]");
  let anchor = 0;

  function choose(these, checked) {
    for (const box of these) box.checked = checked;
    const values = boxes.filter((box) => box.checked).map((box) => box.value);
    const all = values.length === boxes.length;
    Object.assign($("[data-select-all]") ?? {}, { checked: all, indeterminate: values.length > 0 && !all });
    changed(values);
  }

  on("click", "[data-select]", (box, { shiftKey }) => {
    const ends = [boxes.indexOf(box), shiftKey ? anchor : boxes.indexOf(box)];
    [anchor] = ends;
    choose(boxes.slice(Math.min(...ends), Math.max(...ends) + 1), box.checked);
  });
  on("click", "[data-select-all]", ({ checked }) => choose(boxes, checked));
  on("click", "[data-select-none]", () => choose(boxes, false));
  shortcut("x", "Select the row", () => document.activeElement.closest("tr")?.querySelector("[data-select]")?.click());

  // Browsers put the ticks back after a reload, by position, when the rows may be other ones.
  addEventListener("pageshow", () => choose(boxes, false));
  return (checked) => choose(boxes, checked);
}

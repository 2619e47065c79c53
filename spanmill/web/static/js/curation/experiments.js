// Choosing experiments to compare. The oldest is the baseline, unless one is tagged so.

import { $, $$, on } from "../ui.js";

function update() {
  const link = $("#compare");
  const boxes = $$("[data-select]").reverse();
  const ticked = boxes.filter((box) => box.checked);
  const tagged = boxes.find((box) => "baseline" in box.dataset);
  const newest = ticked[0] ?? boxes.at(-1);
  const partner = tagged && tagged !== newest ? tagged : boxes[boxes.indexOf(newest) - 1];
  const chosen = ticked.length > 1 ? ticked : boxes.filter((box) => [newest, partner].includes(box));
  chosen.sort((a, b) => (b === tagged) - (a === tagged));

  const [baseline, ...candidates] = chosen.map((box) => $(".row-link", box.closest("tr")).textContent);
  link.search = new URLSearchParams(chosen.map((box) => ["experimentId", box.value]));
  link.hidden = candidates.length === 0;
  $("#choice").textContent = link.hidden ? "" : `${candidates.join(", ")} against ${baseline}`;
}

if ($("#compare")) {
  on("change", "[data-select]", update);
  addEventListener("pageshow", update);
}

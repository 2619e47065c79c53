// While some rows are chosen, their actions take the place of the filters.

import { selectRows } from "../selection.js";
import { $, $$, on } from "../ui.js";

selectRows(({ length }) => {
  $("#filters").hidden = length > 0;
  $("#selected").hidden = length === 0;
  $("[data-selected-count]").textContent = `${length} selected`;
});

// "All that match" means the examples on show, so it waits until a typed search is applied.
on("input", "#filters [name=search]", ({ value, defaultValue }) => {
  for (const button of $$("#filters [data-method]")) button.disabled = value !== defaultValue;
});

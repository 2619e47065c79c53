// While some rows are chosen, their actions take the place of the filters.

import { selectRows } from "../selection.js";
import { $ } from "../ui.js";

selectRows(({ length }) => {
  $("#filters").hidden = length > 0;
  $("#selected").hidden = length === 0;
  $("[data-selected-count]").textContent = `${length} selected`;
});

// The custom time range: typed in the reader's zone, and kept in the address as UTC.

import { withQuery } from "../api.js";
import { $$, go, onSubmit } from "../ui.js";

for (const input of $$("[data-moment]:not([data-moment=''])")) {
  const moment = new Date(input.dataset.moment);
  input.value = new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);
}

onSubmit("#range-form", (fields, form) => {
  const [from, to] = [fields.from, fields.to].map((text) => text && new Date(text).toISOString());
  if (from && to && from >= to) throw new Error("The start must be before the end.");
  go(withQuery(form.dataset.address, { from, to, range: from || to ? "" : "all" }));
});

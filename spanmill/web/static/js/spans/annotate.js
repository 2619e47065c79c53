// Annotating in place. Pages redraw on `spans-changed`.

import { api } from "../api.js";
import { $, attempt, confirmed, on, onSubmit, toast } from "../ui.js";

function changed(message) {
  toast(message);
  document.dispatchEvent(new Event("spans-changed"));
}

on("click", "[data-annotate]", () => {
  const form = $("#annotate");
  form.hidden = !form.hidden;
  form.elements.label.focus();
});

on("keydown", "#annotate", (form, event) => {
  if (event.key === "Escape") form.hidden = true;
});

onSubmit("#annotate", async ({ name, label, score, explanation, target }, form) => {
  const result = { label: label || null, score: score ? Number(score) : null, explanation: explanation || null };
  const { id } = form.elements.target.selectedOptions[0].dataset;
  // The identifier keeps a person's verdict from replacing a judge's of the same name.
  const annotation = { [`${target}_id`]: id, name, result, identifier: form.dataset.identifier };
  await api("POST", `/v1/${target}_annotations?sync=true`, { data: [annotation] });
  form.reset();
  form.hidden = true;
  changed("Annotation saved");
});

on("click", "[data-remove-annotation]", async (button) => {
  if (!(await confirmed("Remove this annotation? It cannot be brought back.", "Remove"))) return;
  await attempt(button, async () => {
    await api("DELETE", `/v1/annotations/${encodeURIComponent(button.dataset.removeAnnotation)}`);
    changed("Annotation removed");
  });
});

// Annotating in place. Pages redraw on `spans-changed`.

import { api, withQuery } from "../api.js";
import { knowAuthor } from "../author.js";
import { $, attempt, confirmed, on, onSubmit, toast } from "../ui.js";

const RESULT_FIELDS = ["label", "score", "explanation"];

function changed(message) {
  toast(message);
  document.dispatchEvent(new Event("spans-changed"));
}

/** This person's own annotations on the form's target, the latest first. */
function ownAnnotations(form) {
  const author = $("#author")?.textContent ?? form.dataset.keyName;
  const all = JSON.parse($("#peoples-annotations").dataset.annotations);
  return all.filter((each) => each.author === author && each.target === form.elements.target.value).reverse();
}

const earlier = (form) => ownAnnotations(form).find(({ name }) => name === form.elements.name.value.trim());

/** Saving replaces the earlier annotation, so each field that was not typed in shows what that has. */
function prefill(form) {
  const own = earlier(form);
  for (const name of RESULT_FIELDS) {
    const field = form.elements[name];
    if (!field.dataset.typed) field.value = own?.[name] ?? "";
  }
  $(".hint", form).hidden = !own;
}

on("click", "[data-annotate]", async () => {
  await knowAuthor();
  const form = $("#annotate");
  form.hidden = !form.hidden;
  if (!$("[data-typed]", form)) form.elements.name.value = ownAnnotations(form)[0]?.name ?? "quality";
  prefill(form);
  form.elements.label.select();
  form.elements.label.focus();
});

on("input", "#annotate :is(input, select, textarea)", (field) => {
  field.dataset.typed = "true";
  if (!RESULT_FIELDS.includes(field.name)) prefill(field.form);
});

on("keydown", "#annotate", (form, event) => {
  if (event.key === "Escape") form.hidden = true;
  if (event.key === "Enter" && event.target.name === "explanation" && !event.shiftKey && !event.isComposing) {
    event.preventDefault();
    form.requestSubmit();
  }
});

onSubmit("#annotate", async ({ name, label, score, explanation, target }, form) => {
  const result = { label: label || null, score: score ? Number(score) : null, explanation: explanation || null };
  const { id } = form.elements.target.selectedOptions[0].dataset;
  const { identifier, metadata } = earlier(form) ?? form.dataset;
  const annotation = { [`${target}_id`]: id, name, result, identifier, metadata };
  const address = withQuery(`/v1/${target}_annotations`, { sync: "true", project: form.dataset.project });
  await api("POST", address, { data: [annotation] });
  form.reset();
  for (const field of form.elements) delete field.dataset.typed;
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

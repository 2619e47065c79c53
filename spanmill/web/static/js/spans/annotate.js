// Annotating in place. Pages redraw on `spans-changed`.

import { api, withQuery } from "../api.js";
import { knowAuthor } from "../author.js";
import { $, attempt, confirmed, on, onSubmit, toast } from "../ui.js";

const RESULT_FIELDS = ["label", "score", "explanation"];

function changed(message) {
  toast(message);
  document.dispatchEvent(new Event("spans-changed"));
}

const authorOf = (form) => $("#author")?.textContent ?? form.dataset.keyName;

/** This person's own annotations on the form's target, the latest first. */
function ownAnnotations(form) {
  const all = JSON.parse($("#peoples-annotations").dataset.annotations);
  return all.filter((each) => each.author === authorOf(form) && each.target === form.elements.target.value).reverse();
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

/** Another tab, or a colleague with the same key, may have saved since this page was drawn. */
async function refuseIfChanged(form, target, id) {
  const [seen, name] = [earlier(form), form.elements.name.value.trim()];
  const path = `/v1/projects/${encodeURIComponent(form.dataset.project)}/${target}_annotations`;
  const { data } = await api("GET", withQuery(path, { [`${target}_ids`]: id, include_annotation_names: name }));
  const { identifier } = seen ?? form.dataset;
  const stored = data.find((each) => each.author === authorOf(form) && each.identifier === identifier);
  if (!stored || RESULT_FIELDS.every((field) => String(stored.result[field]) === String(seen?.[field] ?? null))) return;
  const { dataset } = $("#peoples-annotations");
  dataset.annotations = JSON.stringify([...JSON.parse(dataset.annotations), { ...stored, ...stored.result, target }]);
  prefill(form);
  const result = RESULT_FIELDS.map((field) => stored.result[field]).filter((value) => value !== null).join(", ");
  throw new Error(`Nothing was saved: your “${name}” was changed elsewhere meanwhile, to “${result}”. Save again to replace it.`);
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

// After a click beside a draft, letters go on into it, and are not taken for commands.
let lastField;
on("focusin", "#annotate :is(input, textarea)", (field) => { lastField = field; });
addEventListener("keydown", (event) => {
  const isLetter = /^\p{L}$/u.test(event.key) && !event.ctrlKey && !event.metaKey && !event.altKey;
  const isDrafting = lastField?.checkVisibility() && $("[data-typed]", lastField.form);
  if (!isLetter || !isDrafting || $("dialog[open]") || event.target.matches("textarea, input, select")) return;
  event.stopPropagation();
  lastField.focus();
}, true);
addEventListener("beforeunload", (event) => $("#annotate:not([hidden]) [data-typed]") && event.preventDefault());

onSubmit("#annotate", async ({ name, label, score, explanation, target }, form) => {
  const result = { label: label || null, score: score ? Number(score) : null, explanation: explanation || null };
  const { id } = form.elements.target.selectedOptions[0].dataset;
  await refuseIfChanged(form, target, id);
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

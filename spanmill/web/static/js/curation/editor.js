// The dialog that adds or edits an example.

import { api } from "../api.js";
import { knowAuthor } from "../author.js";
import { $, attempt, element, go, on, onSubmit } from "../ui.js";
import { asJson, jsonIn, names } from "./fields.js";

const PARTS = { input: "The input", output: "The expected output", metadata: "The metadata" };
const form = $("#editor-form");
const conflict = $("#editor-conflict");
const save = $(".primary", form);
let editing; // The example's address.
let seen; // The version that the edit is based on, and the example's texts in it.

async function latest() {
  const { data: dataset } = await api("GET", form.dataset.api);
  const { data } = await api("GET", `${editing}?version_id=${encodeURIComponent(dataset.version_id)}`);
  const texts = Object.fromEntries(Object.keys(PARTS).map((part) => [part, asJson(data[part])]));
  return { version: dataset.version_id, texts: { ...texts, splits: data.splits.join(", ") } };
}

on("click", "[data-edit]", (button) =>
  attempt(button, async () => {
    editing = button.dataset.edit;
    seen = await latest();
    for (const [part, text] of Object.entries(seen.texts)) form.elements[part].defaultValue = text;
    $("#editor").showModal();
  }),
);

$("#editor").addEventListener("close", () => {
  form.reset();
  for (const notice of [conflict, $("[role=alert]", form)]) notice.replaceChildren();
  save.textContent = "Save";
});

/** Shows what a colleague saved. The draft stays, and saving again is then an informed choice. */
async function showConflict(message) {
  const now = await latest();
  const changed = Object.keys(now.texts).filter((part) => now.texts[part] !== seen.texts[part]);
  conflict.replaceChildren(message, ...changed.flatMap((part) => [element("h3", {}, `Their ${part}`), element("pre", {}, now.texts[part])]));
  for (const part of changed) form.elements[part].defaultValue = now.texts[part];
  seen = now;
  save.textContent = "Save mine anyway";
  conflict.scrollIntoView();
}

onSubmit("#editor-form", async () => {
  const read = (box) => (box.name === "splits" ? names(box.value) : jsonIn(box, PARTS[box.name]));
  const boxes = [...form.elements].filter((box) => box.name && (!editing || box.value !== box.defaultValue));
  const parts = Object.fromEntries(boxes.map((box) => [box.name, read(box)]));
  if (parts.input && Object.keys(parts.input).length === 0) throw new Error('Give the example an input, such as {"question": "…"}.');
  await knowAuthor();
  if (!editing) {
    await api("POST", `${form.dataset.api}/examples`, parts);
    return go(null, "Added the example");
  }
  try {
    const { data } = await api("PATCH", editing, { ...parts, base_version: seen.version });
    return go(null, data.num_updated_examples ? `Saved as v${data.version_number}` : "Nothing changed");
  } catch (error) {
    if (error.status !== 409) throw error;
    return showConflict(error.message).catch(() => Promise.reject(error));
  }
});

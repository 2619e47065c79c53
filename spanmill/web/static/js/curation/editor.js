// The dialog that adds or edits an example.

import { api } from "../api.js";
import { $, attempt, go, on, onSubmit } from "../ui.js";
import { asJson, jsonIn, names } from "./fields.js";

const PARTS = { input: "The input", output: "The expected output", metadata: "The metadata" };
const form = $("#editor-form");
let editing;

on("click", "[data-edit]", (button) =>
  attempt(button, async () => {
    editing = button.dataset.edit;
    const { data } = await api("GET", editing);
    for (const part of Object.keys(PARTS)) form.elements[part].defaultValue = asJson(data[part]);
    form.elements.splits.defaultValue = data.splits.join(", ");
    $("#editor").showModal();
  }),
);

onSubmit("#editor-form", async () => {
  const read = (box) => (box.name === "splits" ? names(box.value) : jsonIn(box, PARTS[box.name]));
  // Only what was touched is sent, so that the rest keeps any change that was made meanwhile.
  const boxes = [...form.elements].filter((box) => box.name && (!editing || box.value !== box.defaultValue));
  const parts = Object.fromEntries(boxes.map((box) => [box.name, read(box)]));
  if (editing) {
    const { data } = await api("PATCH", editing, parts);
    return go(null, data.num_updated_examples ? `Saved as v${data.version_number}` : "Nothing changed");
  }
  if (Object.keys(parts.input).length === 0) throw new Error('Give the example an input, such as {"question": "…"}.');
  const { data } = await api("POST", "/v1/datasets/upload", {
    name: form.dataset.dataset,
    action: "append",
    message: "Added an example",
    inputs: [parts.input],
    outputs: [parts.output],
    metadata: [parts.metadata],
    splits: [parts.splits],
  });
  if (data.num_skipped_rows) throw new Error("This example was rejected earlier. Find it under Rejected to bring it back.");
  return go(null, data.num_created_examples ? "Added the example" : "The dataset already had an example with this input");
});

// The draft on the Review page: a correction, a note, or both.
// A correction is its JSON. The boxes for its texts read from and write to that.

import { parseJson } from "../api.js";
import { $, $$, confirmed, on } from "../ui.js";
import { asJson, jsonIn } from "./fields.js";

const jsonBox = () => $("#correction [name=output]");
const noteBox = () => $("#note input");
const storageKey = () => `draft ${$("#review").dataset.example}`;
let lastBox;

export const isCorrecting = () => $("#correction")?.hidden === false;
export const noteText = () => noteBox()?.value.trim() ?? "";
const isEdited = () => isCorrecting() && jsonBox().value !== jsonBox().defaultValue;

/** The box that typing belongs in, if a draft is open. */
export function draftBox() {
  if (!isCorrecting()) return noteText() ? noteBox() : null;
  return lastBox?.isConnected ? lastBox : $("#correction textarea:enabled");
}

function placeOf(box, output) {
  const path = JSON.parse(box.dataset.textAt);
  return [path.slice(0, -1).reduce((part, key) => part?.[key], output), path.at(-1)];
}

function fillBoxes() {
  let output;
  try {
    output = parseJson(jsonBox().value);
  } catch {
    // Half-typed JSON has no texts to show.
  }
  for (const box of $$("[data-text-at]")) {
    const [parent, key] = placeOf(box, output);
    box.disabled = typeof parent?.[key] !== "string";
    box.value = box.disabled ? "" : parent[key];
  }
}

/** `typed` replaces the first text, as it would have if the box had been there to take it. */
export function openCorrection(typed = "") {
  $("#correction").hidden = false;
  fillBoxes();
  const box = $("#correction textarea:enabled");
  if (box === jsonBox()) $("#correction details").open = true;
  box.focus();
  if (box !== jsonBox() && !isEdited()) box.select();
  if (typed) {
    box.setRangeText(typed, box.selectionStart, box.selectionEnd, "end");
    box.dispatchEvent(new Event("input", { bubbles: true }));
  }
  $("#correction .primary").scrollIntoView({ block: "nearest" });
}

export function openNote(typed) {
  noteBox().focus();
  noteBox().value += typed;
  keepDraft();
}

export function correctedOutput() {
  const output = jsonIn(jsonBox(), "The output");
  const texts = $$("[data-text-at]:enabled");
  if (texts.length && !$("#correction details").open && texts.every((box) => !box.value.trim())) {
    throw new Error("Write the expected output, or reject the example.");
  }
  return output;
}

/** Closes the correction. It asks first if that loses text, and gives false if the answer is no. */
export async function closeCorrection() {
  if (isEdited() && !(await confirmed("Discard your correction?", "Discard"))) return false;
  if (isCorrecting()) {
    $("#correction").reset();
    $("#correction").hidden = true;
    keepDraft();
    $("#review").focus();
  }
  return true;
}

// A draft outlives a reload, and a visit to another example or page.

function keepDraft() {
  const draft = { output: isEdited() ? jsonBox().value : "", note: noteText() };
  if (draft.output || draft.note) sessionStorage.setItem(storageKey(), JSON.stringify(draft));
  else sessionStorage.removeItem(storageKey());
}

export function restoreDraft() {
  const { output, note } = JSON.parse(sessionStorage.getItem(storageKey()) ?? "{}");
  if (note) noteBox().value = note;
  if (output) {
    jsonBox().value = output;
    openCorrection();
  }
}

/** Call it once the note is saved. With `whole`, the correction is saved too. */
export function markSaved(whole) {
  noteBox().value = "";
  if (whole) $("#correction").hidden = true;
  keepDraft();
}

on("click", "#correct", () => openCorrection());
on("click", "#cancel-correction", closeCorrection);
on("keydown", "#correction", (_, event) => {
  if (event.key !== "Escape") return;
  event.preventDefault();
  closeCorrection();
});
on("focusin", "#correction textarea, #note input", (box) => { lastBox = box; });
on("input", "#correction [name=output]", fillBoxes);
on("input", "[data-text-at]", (box) => {
  const output = parseJson(jsonBox().value);
  const [parent, key] = placeOf(box, output);
  parent[key] = box.value;
  jsonBox().value = asJson(output);
});
on("input", "#correction, #note", keepDraft);
addEventListener("beforeunload", (event) => (isEdited() || noteText()) && event.preventDefault());

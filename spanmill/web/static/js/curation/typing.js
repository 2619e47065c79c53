// Tells commands from text on the Review page. Letters are commands only while an example is on
// show and nothing is being written. Text for an example that is still loading waits in a box.

import { $, on } from "../ui.js";
import { draftBox, openCorrection, openNote } from "./correction.js";

const COMMANDS = "acrujkn";
const DRAFTS = { c: { name: "correction", open: openCorrection }, n: { name: "note", open: openNote } };
const PAUSE_MS = 1000;

const typeAhead = $("#type-ahead");
const box = $("textarea", typeAhead);
let draft; // Which of DRAFTS the box holds.
let typingUntil = 0;

export const isTypingAhead = () => !typeAhead.hidden;

/** Makes what was typed ahead a draft of the example on show. */
export function takeTypedAhead() {
  if (!isTypingAhead() || !$("#correction")) return;
  draft.open(box.value);
  [box.value, typeAhead.hidden] = ["", true];
}

function whileLoading(event) {
  event.preventDefault();
  if (!isTypingAhead() && event.key in DRAFTS && Date.now() > typingUntil) {
    draft = DRAFTS[event.key];
    $("span", typeAhead).textContent = `Your ${draft.name} for the next example`;
    typeAhead.hidden = false;
  }
  if (isTypingAhead()) box.focus();
  else if (!COMMANDS.includes(event.key) || Date.now() < typingUntil) typingUntil = Date.now() + PAUSE_MS;
}

/** A letter that is no command starts a sentence, and until a pause its letters decide nothing. */
function withoutDraft(event) {
  const isCommand = /[0-9]/.test(event.key) || COMMANDS.includes(event.key);
  const isInSentence = Date.now() < typingUntil;
  if (isInSentence || (!isCommand && /\p{L}/u.test(event.key))) typingUntil = Date.now() + PAUSE_MS;
  if (isInSentence && isCommand) $("#last-decision").textContent = "To write, first press C for a correction or N for a note.";
  // A key that is held down must not decide on examples that nobody saw.
  const isHeld = event.repeat && "aru".includes(event.key);
  if ((isInSentence && isCommand) || isHeld || $("#conflict")?.hidden === false) event.preventDefault();
}

export function guardLetters(isLoading) {
  addEventListener("keydown", (event) => {
    const { key, target } = event;
    const isLetter = key.length === 1 && !event.ctrlKey && !event.metaKey && !event.altKey;
    if (!isLetter || $("dialog[open]") || target === box) return;
    if (isLoading()) return whileLoading(event);
    if (target.matches("textarea, input, select") || (key === " " && target.matches("button, summary"))) return;
    const openBox = isTypingAhead() ? box : draftBox();
    if (!openBox) return withoutDraft(event);
    event.stopPropagation();
    openBox.focus();
  }, true);
}

on("focusout", "#type-ahead", () => { typeAhead.hidden = !box.value; });
addEventListener("beforeunload", (event) => box.value && event.preventDefault());

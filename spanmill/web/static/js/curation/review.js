// Deciding on one example after another. Each decision names the version that the page shows.

import { api, fragment, parseJson } from "../api.js";
import { knowAuthor } from "../author.js";
import { $, attempt, on, onSubmit, toast } from "../ui.js";
import { closeCorrection, correctedOutput, isCorrecting, markSaved, noteText, openCorrection, restoreDraft } from "./correction.js";
import { guardLetters, isTypingAhead, takeTypedAhead } from "./typing.js";

const DONE = { accept: "Accepted", correct: "Corrected", reject: "Rejected" };
const LEASE_RENEWAL_MS = 60_000;

const shown = () => $("#review").dataset;
const storageKey = `decisions ${shown().api}`;
const decisions = JSON.parse(sessionStorage.getItem(storageKey) ?? "[]");
let busy = false;
let refused = null; // The decision that met a colleague's, until the reviewer chooses between them.
let leasedAt = Date.now();

function settle(message = "") {
  sessionStorage.setItem(storageKey, JSON.stringify(decisions));
  history.replaceState(null, "", shown().here);
  $("#undo").disabled = decisions.length === 0;
  $("#last-decision").replaceChildren(message);
}

function arrive(message) {
  settle(message);
  restoreDraft();
  // The question being judged can lie below a long message that leads up to it.
  const question = $(".lead-in + .conversation");
  if (question) question.parentElement.scrollTop = question.offsetTop - question.parentElement.clientHeight / 2;
}

async function show(address, message) {
  const page = await fragment(address);
  for (const id of ["review", "dataset-tabs"]) $(`#${id}`).replaceWith(page.getElementById(id));
  [refused, leasedAt] = [null, Date.now()];
  if (!isTypingAhead()) $("#review").focus();
  arrive(message);
}

/** One step at a time. If it fails or meets a conflict, text that was typed ahead waits on. */
async function step(work) {
  if (busy) return;
  const before = $("#review");
  busy = true;
  await attempt($("#dataset-tabs"), work);
  busy = false;
  if ($("#review") !== before && !refused) takeTypedAhead();
}

function outcome(decision, data, madeVersion) {
  if (data.num_awaiting_second_opinion) return "Saved your opinion on the last one. It waits for a second.";
  if (data.num_disputed) return "Saved your opinion on the last one. A colleague's differs, so it waits for a decision.";
  return madeVersion ? `${DONE[decision]} the last one` : "The last one had a label already, and keeps it";
}

async function decide(decision, output, overrule = "disputed" in shown()) {
  const { api: path, example, base, here, next } = shown();
  const body = { decision, examples: [example], output, overrule, note: noteText(), base_version: base };
  let data;
  try {
    ({ data } = await api("POST", `${path}/review`, body));
  } catch (error) {
    if (error.status !== 409) throw error;
    return showConflict({ decision, output });
  }
  markSaved(true);
  // Without a change there is no new version, and the latest may be someone else's.
  const madeVersion = data.num_created_examples + data.num_updated_examples + data.num_deleted_examples;
  if (madeVersion) decisions.push({ version: data.version_id, address: here });
  else if (data.num_awaiting_second_opinion + data.num_disputed) decisions.push({ example, address: here });
  settle();
  return decision === "reopen" ? show(here, "Brought back") : show(next, outcome(decision, data, madeVersion));
}

async function showConflict(mine) {
  await show(shown().here);
  refused = mine;
  $("#conflict").hidden = false;
  $("#conflict").scrollIntoView({ block: "nearest" });
}

function useMine() {
  const overrule = "decided" in shown() || "disputed" in shown();
  return isCorrecting() ? decide("correct", correctedOutput(), overrule) : decide(refused.decision, refused.output, overrule);
}

async function saveNote() {
  if (!noteText()) return;
  await api("POST", `${shown().api}/review/notes`, { example: shown().example, note: noteText() });
  markSaved(false);
}

async function leaveFor(address) {
  if (!(await closeCorrection())) return;
  await saveNote();
  await show(address);
}

async function undo() {
  const { version, example, address } = decisions.at(-1);
  try {
    await (version ? api("POST", `${shown().api}/undo`, { version }) : api("POST", `${shown().api}/review/withdraw`, { example }));
  } catch (error) {
    // The server refused for good, and the decisions before this one should stay in reach.
    if ([404, 409].includes(error.status)) decisions.pop();
    settle();
    throw error;
  }
  decisions.pop();
  await show(address, "Undone");
}

on("click", "[data-decide]", ({ dataset }) =>
  step(async () => (await closeCorrection()) && decide(dataset.decide, dataset.output && parseJson(dataset.output))),
);
on("click", "#undo", () => step(async () => (await closeCorrection()) && undo()));
on("click", "#use-mine", () => step(useMine));
on("click", "#keep-theirs", () => step(() => leaveFor(shown().next)));
on("click", "[data-step]", (link, event) => {
  event.preventDefault();
  step(() => leaveFor(link.href));
});
onSubmit("#note", () => {
  // Drawing the example anew would pass off a colleague's newer decision as seen.
  if (isCorrecting()) return toast("The note will be saved with your correction");
  return step(async () => {
    await saveNote();
    await show(shown().here, "Saved the note");
  });
});
onSubmit("#correction", () => {
  const output = correctedOutput();
  if (refused) return $("#use-mine").focus();
  return step(() => decide("correct", output));
});

guardLetters(() => busy);

// Working on an example keeps it from being handed to a colleague.
for (const type of ["input", "pointermove", "wheel"]) {
  addEventListener(type, () => {
    if (!shown().example || busy || Date.now() < leasedAt + LEASE_RENEWAL_MS) return;
    leasedAt = Date.now();
    fragment(shown().here).catch(() => {});
  });
}

const address = location.href;
arrive();
if (shown().example) knowAuthor().then((asked) => asked && step(() => show(address)));

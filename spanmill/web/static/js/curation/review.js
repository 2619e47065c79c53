// Deciding on one example after another. Each decision is a version, which Undo takes back.

import { api, fragment, parseJson } from "../api.js";
import { $, $$, attempt, on, onSubmit } from "../ui.js";
import { asJson, jsonIn } from "./fields.js";

const DONE = { accept: "Accepted", correct: "Corrected", reject: "Rejected", reopen: "Brought back" };
const shown = () => $("#review").dataset;
const storageKey = `decisions ${shown().api}`;
const decisions = JSON.parse(sessionStorage.getItem(storageKey) ?? "[]");

function settle(message = "") {
  sessionStorage.setItem(storageKey, JSON.stringify(decisions));
  history.replaceState(null, "", shown().here);
  $("#undo").disabled = decisions.length === 0;
  $("#last-decision")?.replaceChildren(message);
}

async function show(address, message) {
  const page = await fragment(address);
  for (const id of ["review", "dataset-tabs"]) $(`#${id}`).replaceWith(page.getElementById(id));
  $("#review").focus();
  settle(message);
}

async function decide(decision, output) {
  const { api: path, example, here, next } = shown();
  const { data } = await api("POST", `${path}/review`, { decision, examples: [example], output });
  // A decision that changed nothing made no version, and the latest may be someone else's.
  if (data.num_created_examples + data.num_updated_examples + data.num_deleted_examples) {
    decisions.push({ version: data.version_id, address: here });
  }
  if (decision === "reopen") await show(here, DONE.reopen);
  else await show(next, `${DONE[decision]} the last one`);
}

async function undo() {
  const { version, address } = decisions.at(-1);
  try {
    await api("POST", `${shown().api}/undo`, { version });
  } catch (error) {
    // The server refused for good, and the decisions before this one should stay in reach.
    if ([404, 409].includes(error.status)) decisions.pop();
    settle();
    throw error;
  }
  decisions.pop();
  await show(address, "Undone");
}

// One step at a time. The tabs hold no alert, so a fault shows as a toast.
const step = (work) => attempt($("#dataset-tabs"), work);

on("click", "[data-decide]", ({ dataset }) => step(() => decide(dataset.decide)));
on("click", "#undo", () => step(undo));
on("click", "[data-step]", (link, event) => {
  event.preventDefault();
  step(() => show(link.href));
});

// A key that is held down must not decide on examples that nobody saw.
addEventListener("keydown", (event) => {
  if (event.repeat && "aru".includes(event.key) && !event.target.matches("textarea, input")) event.preventDefault();
}, true);

// A correction is its JSON. The boxes for its texts read from and write to that.

const jsonBox = () => $("#correction [name=output]");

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

function setCorrecting(correcting) {
  $("#correction").hidden = !correcting;
  $(".review-actions").hidden = correcting;
  if (!correcting) return $("#review").focus();
  fillBoxes();
  const box = $("#correction textarea:enabled");
  box.focus();
  return box === jsonBox() || box.select();
}

on("click", "#correct", () => setCorrecting(true));
on("click", "#cancel-correction", () => setCorrecting(false));
addEventListener("keydown", ({ key, target }) => key === "Escape" && target.closest("#correction") && setCorrecting(false));
on("input", "#correction [name=output]", fillBoxes);
on("input", "[data-text-at]", (box) => {
  const output = parseJson(jsonBox().value);
  const [parent, key] = placeOf(box, output);
  parent[key] = box.value;
  jsonBox().value = asJson(output);
});
onSubmit("#correction", () => {
  const output = jsonIn(jsonBox(), "The output");
  const texts = $$("[data-text-at]:enabled");
  if (texts.length && !$("#correction details").open && texts.every((box) => !box.value.trim())) {
    throw new Error("Write the expected output, or reject the example.");
  }
  return decide("correct", output);
});

settle();

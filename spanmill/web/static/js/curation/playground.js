// What the playground does with its chat: run it, save it, and run it over a dataset.

import { api, withQuery } from "../api.js";
import { $, confirmed, element, on, onSubmit, toast } from "../ui.js";
import { currentChat, hasUnsavedEdits, markSaved, start, variables } from "./chat.js";
import { names } from "./fields.js";
import { watchRun } from "./progress.js";
import { replay } from "./replay.js";

const SWITCHES = ["ignore_case", "ignore_order", "ignore_arguments"];
let { prompt } = start;

on("submit", "#chat", (_, event) => {
  event.preventDefault();
  replay(() => ({ ...start.source, prompt, chat: currentChat(), variables: Object.fromEntries(variables) }), start.original);
});

on("change", "#choose-prompt select", async ({ form }) => {
  const question = "Your edits are not saved. Open the other prompt? Going back brings them back.";
  if (!hasUnsavedEdits() || (await confirmed(question, "Open it"))) form.submit();
  else form.reset();
});

function showSaved({ id, prompt: name, number }) {
  const select = $("#choose-prompt select");
  if (!select) return;
  const label = `${name} · v${number}`;
  $("[data-label]", select)?.remove();
  select.add(new Option(label, id, true, true), 1);
  select.options[1].dataset.label = label;
}

onSubmit("#save-form", async ({ name, description, tags }) => {
  const { data } = await api("POST", "/v1/playground/prompts", { name, description: description || null, tags: names(tags), chat: currentChat() });
  prompt = data.id;
  markSaved();
  showSaved(data);
  history.replaceState(null, "", withQuery(location.href, { prompt, run: null }));
  $("#save").close();
  toast(`Saved a version of ${name}.`, { action: element("a", { href: `/prompts/${name}` }, "Open") });
});

// These were about one version. Left in, a tag would move onto the next draft.
$("#save").addEventListener("close", () => {
  const { tags, description } = $("#save-form").elements;
  tags.value = description.value = "";
});

const earlier = Object.entries(start.run?.evaluators ?? {}).map(([name, one]) => ({ ...one, name }));

/** The form shows one evaluator of a kind. A reopened run keeps its name, and any others. */
function evaluators(kind, fields) {
  const [first, ...others] = earlier.filter((one) => one.kind === kind);
  const shown = {
    kind,
    name: first?.name,
    value: fields[kind] || (kind === "trajectory" && first?.value) || null,
    field: (!fields[kind] && fields.field) || null,
    ...Object.fromEntries(SWITCHES.map((name) => [name, name in fields])),
    provider: (kind === "judge" && fields.judge_provider) || null,
    model: (kind === "judge" && fields.judge_model) || null,
  };
  return [shown, ...others];
}

function fillRunForm({ elements }, run) {
  for (const box of elements.kind) {
    const first = earlier.find((one) => one.kind === box.value);
    box.checked = Boolean(first);
    if (elements[box.value]) elements[box.value].value = first?.value ?? "";
  }
  for (const name of SWITCHES) elements[name].checked = earlier.some((one) => one[name]);
  const judge = earlier.find((one) => one.kind === "judge");
  elements.judge_provider.value = judge?.provider ?? "";
  elements.judge_model.value = judge?.model ?? "";
  elements.field.value = earlier.find((one) => one.field)?.field ?? "";
  elements.splits.value = run.splits.filter((name) => name !== "reviewed").join(", ");
  elements.reviewed.checked = run.splits.includes("reviewed");
  elements.repetitions.value = run.repetitions;
  elements.concurrency.value = run.concurrency;
  elements.variables.value = Object.entries(run.variables).map((pair) => pair.join("=")).join(", ");
}

function variablePair(text) {
  const [name, field] = text.split("=").map((part) => part.trim());
  if (!name || !field) throw new Error(`Write “${text}” as variable=field.`);
  return [name, field];
}

// Saying what an evaluator should look for is choosing it.
on("input", ".evaluators > input", (box) => ($(`[name=kind][value=${box.name}]`).checked ||= Boolean(box.value)));

onSubmit("#run-form", async (fields, form) => {
  const { data } = await api("POST", "/v1/playground/runs", {
    dataset: fields.dataset,
    prompt,
    chat: currentChat(),
    name: fields.name || null,
    splits: [...names(fields.splits), ...("reviewed" in fields ? ["reviewed"] : [])],
    evaluators: new FormData(form).getAll("kind").flatMap((kind) => evaluators(kind, fields)),
    variables: Object.fromEntries(names(fields.variables).map(variablePair)),
    repetitions: Number(fields.repetitions || 1),
    concurrency: Number(fields.concurrency || 1),
  });
  markSaved();
  history.replaceState(null, "", withQuery(location.href, { run: data.id, dataset: fields.dataset }));
  $("#dataset-run").close();
  watchRun(data.id);
});

if (start.run && $("#run-form")) fillRunForm($("#run-form"), start.run);
const { run } = $("#progress").dataset;
if (run) watchRun(run);

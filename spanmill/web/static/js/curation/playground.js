// What the playground does with its chat: run it, save it, and run it over a dataset.

import { api, withQuery } from "../api.js";
import { $, element, on, onSubmit, toast } from "../ui.js";
import { currentChat, start, variables } from "./chat.js";
import { names } from "./fields.js";
import { watchRun } from "./progress.js";
import { replay } from "./replay.js";

let { prompt } = start;

on("submit", "#chat", (_, event) => {
  event.preventDefault();
  replay(() => ({ ...start.source, prompt, chat: currentChat(), variables: Object.fromEntries(variables) }), start.original);
});

onSubmit("#save-form", async ({ name, description, tags }) => {
  const { data } = await api("POST", "/v1/playground/prompts", { name, description: description || null, tags: names(tags), chat: currentChat() });
  prompt = data.id;
  history.replaceState(null, "", withQuery(location.href, { prompt, run: null }));
  $("#save").close();
  toast(`Saved a version of ${name}.`, { action: element("a", { href: `/prompts/${name}` }, "Open") });
});

function evaluator(kind, fields) {
  return {
    kind,
    value: fields[kind] || null,
    field: (!fields[kind] && fields.field) || null,
    ignore_case: "ignore_case" in fields,
    model: (kind === "judge" && fields.judge_model) || null,
  };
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
    evaluators: new FormData(form).getAll("kind").map((kind) => evaluator(kind, fields)),
    variables: Object.fromEntries(names(fields.variables).map(variablePair)),
    repetitions: Number(fields.repetitions || 1),
    concurrency: Number(fields.concurrency || 1),
  });
  history.replaceState(null, "", withQuery(location.href, { run: data.id, dataset: fields.dataset }));
  $("#dataset-run").close();
  watchRun(data.id);
});

const { run } = $("#progress").dataset;
if (run) watchRun(run);

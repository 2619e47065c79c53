// The dialog that adds spans to a dataset, once or by a standing rule, with a live preview.

import { api, fragment } from "../api.js";
import { $, $$, element, latest, on, onSubmit, plural, toast } from "../ui.js";

const dialog = $("#promote");
const form = $("#promote-form");
const pane = $("#preview");
const LAST_DATASET = `dataset for ${form.dataset.project}`;
let isRule = false;
let spans = {};

function pairs(text, separator, convert = String) {
  const entries = text.split(separator).filter((entry) => entry.trim()).map((entry) => {
    const [, name, value] = entry.match(/^([^=]+)=(.+)$/) ?? [];
    if (!name) throw new Error(`Write “${entry.trim()}” as name=value.`);
    return [name.trim(), convert(value.trim())];
  });
  return Object.fromEntries(entries);
}

function recipe() {
  const fields = Object.fromEntries(new FormData(form));
  if (!fields.into.trim()) throw new Error("Name a dataset to see what would be added to it.");
  return {
    project: form.dataset.project,
    ...spans,
    dataset: fields.into.trim(),
    root: "root" in fields,
    dedupe: "dedupe" in fields,
    redact: fields.redact || undefined,
    sample: fields.sample ? Number(fields.sample) : undefined,
    input: pairs(fields.input, "\n"),
    output: pairs(fields.output, "\n"),
    metadata: pairs(fields.metadata, "\n"),
    splits: pairs(fields.splits, ",", Number),
  };
}

const preview = latest(async (signal) => {
  pane.ariaBusy = "true";
  try {
    pane.replaceChildren(await fragment("/promotion-preview", { body: recipe(), signal }));
  } catch (error) {
    if (signal.aborted) return;
    pane.replaceChildren(element("p", { className: "notice tone-danger" }, error.message));
  }
  pane.ariaBusy = null;
}, 200);

on("click", "[data-promote]", async (button) => {
  const { subject, where, ruleWhere, spanIds } = button.closest("[data-subject]").dataset;
  isRule = button.dataset.promote === "rule";
  spans = spanIds ? { span_ids: spanIds.split(" ") } : { where: isRule ? ruleWhere : where };
  for (const group of $$("[data-mode]", form)) {
    group.hidden = group.disabled = group.dataset.mode !== button.dataset.promote;
  }
  $("h2", dialog).textContent = `${isRule ? "Keep adding" : "Add"} ${subject} to a dataset`;
  $("#rule-filter").textContent = ruleWhere || "Every span";
  $("#promote-submit").textContent = isRule ? "Create the rule" : "Add to dataset";
  $("[role=alert]", form).replaceChildren();
  form.elements.into.value = localStorage.getItem(LAST_DATASET) ?? form.elements.into.defaultValue;
  form.elements.name.value = button.closest("[data-rule-name]")?.dataset.ruleName ?? "";
  pane.replaceChildren(element("div", { className: "loading muted" }, element("span", { className: "spinner" }), "Mapping the spans"));
  dialog.showModal();
  form.elements.into.select();
  preview();
  const { datasets } = await api("GET", form.dataset.names);
  $("#dataset-names").replaceChildren(...datasets.map((name) => new Option(name)));
});

form.addEventListener("input", (event) => event.target.closest("[data-mode=rule]") || preview());

async function createRule(body, { name, rate, cap, backfill }) {
  const rule = { ...body, name, rate: rate / 100, cap: cap ? Number(cap) : undefined, backfill: Boolean(backfill) };
  const { data } = await api("POST", "/v1/rules", rule);
  return [[`The rule “${name}” is running.`, ...data.warnings].join(" "), "Open", data.dataset_id, "/rules"];
}

async function addOnce(body) {
  const { data } = await api("POST", "/v1/promotions", { ...body, preview: 0 });
  const others = data.matched - data.added;
  const message = `Added ${plural(data.added, "example")} to ${body.dataset}${others ? `, from ${plural(data.matched, "span")}` : ""}.`;
  return [message, data.needs_review ? "Review" : "Open", data.dataset_id, data.needs_review ? "/review" : ""];
}

onSubmit("#promote-form", async (fields) => {
  const body = recipe();
  const [message, label, id, page] = await (isRule ? createRule(body, fields) : addOnce(body));
  localStorage.setItem(LAST_DATASET, body.dataset);
  dialog.close();
  const href = `/datasets/${encodeURIComponent(id)}${page}`;
  toast(message, { action: id && element("a", { href, className: "nowrap" }, label) });
  document.dispatchEvent(new Event("spans-changed"));
});

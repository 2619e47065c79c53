// The dialog that adds spans to a dataset, once or by a standing rule, with a live preview.

import { api, fragment } from "../api.js";
import { readOptions } from "../options.js";
import { $, $$, element, latest, on, onSubmit, plural, toast } from "../ui.js";

const dialog = $("#promote");
const form = $("#promote-form");
const pane = $("#preview");
const LAST_DATASET = `dataset for ${form.dataset.project}`;
const TO_RESUME = "dialog to open";
let isRule = false;
let spans = {};

function recipe(leftOut) {
  const dataset = form.elements.into.value.trim();
  if (!dataset) throw new Error("Name a dataset to see what would be added to it.");
  return { project: form.dataset.project, ...spans, dataset, ...readOptions(form, leftOut) };
}

const preview = latest(async (signal) => {
  pane.ariaBusy = "true";
  try {
    pane.replaceChildren(await fragment("/promotion-preview", { body: recipe("[data-mode=rule] *"), signal }));
  } catch (error) {
    if (signal.aborted) return;
    pane.replaceChildren(element("p", { className: "notice tone-danger" }, error.message));
  }
  pane.ariaBusy = null;
}, 200);

/** A filter that is typed but not applied is applied first. "Add all" then goes on in the new page. */
function appliesFilterFirst(button) {
  const filter = $("#filter");
  const field = filter?.elements.where;
  const takesAll = !button.closest("[data-subject]").dataset.spanIds;
  if (!takesAll || !field || field.value.trim() === field.defaultValue.trim()) return false;
  if (button.closest("#toolbar")) sessionStorage.setItem(TO_RESUME, button.dataset.promote);
  else sessionStorage.setItem("toast", "Applied the filter that you typed. Now choose the group again.");
  filter.requestSubmit();
  return true;
}

on("click", "[data-promote]", async (button) => {
  if (appliesFilterFirst(button)) return;
  const { subject, where, ruleWhere, spanIds, options = "{}" } = button.closest("[data-subject]").dataset;
  form.reset();
  for (const fold of $$("details", form)) fold.open = false;
  form.elements.backfill.checked = true;
  form.elements.into.value = localStorage.getItem(LAST_DATASET) ?? form.elements.into.defaultValue;
  for (const [name, value] of Object.entries(JSON.parse(options))) form.elements[name].value = value;
  isRule = button.dataset.promote === "rule";
  spans = spanIds ? { span_ids: spanIds.split(" ") } : { where: isRule ? ruleWhere : where };
  for (const group of $$("[data-mode]", form)) {
    group.hidden = group.disabled = group.dataset.mode !== button.dataset.promote;
  }
  $("h2", dialog).textContent = `${isRule ? "Keep adding" : "Add"} ${subject} to a dataset`;
  $("#rule-filter").textContent = ruleWhere || "Every span";
  $("#promote-submit").textContent = isRule ? "Create the rule" : "Add to dataset";
  $("[role=alert]", form).replaceChildren();
  form.elements.name.value = button.closest("[data-rule-name]")?.dataset.ruleName ?? "";
  pane.replaceChildren(element("div", { className: "loading muted" }, element("span", { className: "spinner" }), "Mapping the spans"));
  dialog.showModal();
  form.elements.into.select();
  preview();
  const { datasets } = await api("GET", form.dataset.names);
  $("#dataset-names").replaceChildren(...datasets.map((name) => new Option(name)));
});

form.addEventListener("input", (event) => event.target.closest("[data-mode=rule]") || preview());

async function createRule(body, { name, rate }) {
  const { data } = await api("POST", "/v1/rules", { ...body, name, rate: rate / 100 });
  return [[`The rule “${name}” is running.`, ...data.warnings].join(" "), "Open", data.dataset_id, "/rules"];
}

async function addOnce(body) {
  const { data } = await api("POST", "/v1/promotions", { ...body, preview: 0 });
  const from = data.matched > data.added ? `, from ${plural(data.matched, "span")}` : "";
  const message = [
    data.added ? `Added ${plural(data.added, "example")} to ${body.dataset}${from}.` : `There was nothing new to add to ${body.dataset}.`,
    data.unreviewed && `${plural(data.unreviewed, "output")} taken as expected with nobody looking.`,
    data.updated && `Updated ${plural(data.updated, "earlier example")}.`,
  ];
  const toReview = data.needs_review + data.sent_to_review;
  return [message.filter(Boolean).join(" "), toReview ? "Review" : "Open", data.dataset_id, toReview ? "/review" : ""];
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

const resumed = sessionStorage.getItem(TO_RESUME);
sessionStorage.removeItem(TO_RESUME);
if (resumed) $(`#toolbar [data-promote=${resumed}]`)?.click();

// The Trace page: keeps the waterfall, the details and the address in step.

import { fragment, withQuery } from "../api.js";
import { shortcut } from "../keys.js";
import { $, $$, element, latest, on } from "../ui.js";
import "./annotate.js";
import "./dismiss.js";
import { Waterfall } from "./waterfall.js";

const tree = $("#tree");
const details = $("#details");
let tab = new URLSearchParams(location.search).get("tab");

// By span id, the annotation forms that are open or hold unsaved text.
const drafts = new Map();

function keepDraft() {
  const form = $("#annotate");
  if (!form) return;
  const { id } = form.elements.target.options[0].dataset;
  if (!form.hidden || $("[data-typed]", form)) drafts.set(id, form);
  else drafts.delete(id);
}

function markSteps(step) {
  const { annotated, held, signals } = $(".details-body").dataset;
  Object.assign(step, { annotated: annotated === "true", held: held === "true" });
  waterfall.setSignals(JSON.parse(signals));
  const failed = waterfall.steps.filter((each) => each.failed).length;
  $("#next-failure").hidden = !failed;
  $("#next-failure span").textContent = `${failed.toLocaleString("en")} failed`;
}

const fetchDetails = latest(async (signal, step) => {
  const query = { span: step.id, tab: tab === "content" ? "" : tab };
  history.replaceState(null, "", withQuery(location.href, query));
  try {
    const fresh = await fragment(withQuery(tree.dataset.details, query), { signal });
    keepDraft();
    details.replaceChildren(fresh);
    if (drafts.has(step.id)) $("#annotate").replaceWith(drafts.get(step.id));
    markSteps(step);
  } catch (error) {
    if (signal.aborted) return;
    keepDraft();
    details.replaceChildren(element("p", { className: "card-body toned tone-danger" }, error.message));
  }
  details.ariaBusy = null;
  details.inert = false;
}, 30);

function showDetails() {
  // Until they are replaced, the old details must not take an action meant for the new span.
  details.inert = true;
  details.ariaBusy = "true";
  fetchDetails(waterfall.selected);
}

const waterfall = new Waterfall(tree, JSON.parse($("#steps").textContent), showDetails);
markSteps(waterfall.selected);

shortcut("j", "Next span", () => waterfall.move(1));
shortcut("k", "Previous span", () => waterfall.move(-1));
shortcut("h", "Fold the span", () => waterfall.close());
shortcut("l", "Unfold the span", () => waterfall.open());

const ARROWS = {
  ArrowDown: () => waterfall.move(1),
  ArrowUp: () => waterfall.move(-1),
  ArrowLeft: () => waterfall.close(),
  ArrowRight: () => waterfall.open(),
};
on("keydown", "#tree", (_, event) => {
  if (!ARROWS[event.key] || event.altKey || event.metaKey) return;
  event.preventDefault();
  ARROWS[event.key]();
});

on("input", "#find", (input) => waterfall.find(input.value));
on("keydown", "#find", (_, event) => {
  if (event.key !== "Enter") return;
  tree.focus();
  waterfall.move(1);
});
on("click", "#next-failure", () => {
  waterfall.find(($("#find").value = ""));
  waterfall.nextFailure();
});

on("click", "[data-tab]", (link, event) => {
  if (event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  tab = link.dataset.tab;
  showDetails();
});

on("input", "#find-attribute", ({ value }) => {
  for (const row of $$(".attributes tr")) row.hidden = !row.textContent.toLowerCase().includes(value.toLowerCase());
});

// The way back keeps the filter and the page that led here.
const list = $$(".crumb").at(-1);
if (document.referrer.split("?")[0] === list.href.split("?")[0]) list.href = document.referrer;
shortcut("u", "Back to the spans", () => list.click());

document.addEventListener("spans-changed", showDetails);
tree.focus();

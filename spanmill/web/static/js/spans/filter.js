// The filter box: completes names, and underlines what the server finds wrong.

import { api, withQuery } from "../api.js";
import { $, element, latest } from "../ui.js";
import { completions } from "./completions.js";

const form = $("#filter");
const field = form.elements.where;
const list = $("#completions");
const note = $("#filter-note");
let names;
let offered = [];
let active = -1;

function show({ problem, warnings = [], action }) {
  // The server counts code points. The space gives an error at the very end something to mark.
  const characters = [...field.value, " "];
  const start = Math.min(problem?.start ?? 0, characters.length - 1);
  const end = problem ? Math.max(problem.end, start + 1) : 0;
  const part = (...bounds) => characters.slice(...bounds).join("");
  const marked = problem ? element("mark", {}, part(start, end)) : "";
  $(".filter-mirror").replaceChildren(part(0, start), marked, part(end));
  field.ariaInvalid = problem ? "true" : null;
  note.className = `small toned tone-${problem ? "danger" : action ? "muted" : "warning"}`;
  note.textContent = problem?.message ?? action ?? warnings.join(" ");
}

const check = latest(async (signal) => {
  const address = withQuery(form.dataset.check, { where: field.value });
  const checked = await api("GET", address, undefined, { signal });
  // A half-typed name is no mistake while its completions are on offer.
  if (!offered.length) show(checked);
}, 350);

function offer(choices, chosen = -1) {
  [offered, active] = [choices, chosen];
  list.replaceChildren(
    ...offered.map(({ label, note: text }, index) =>
      element(
        "li",
        { id: `completion-${index}`, role: "option", ariaSelected: String(index === active) },
        element("code", {}, label),
        element("span", { className: "muted small truncate" }, text),
      ),
    ),
  );
  list.hidden = !offered.length;
  field.ariaExpanded = String(!list.hidden);
  field.setAttribute("aria-activedescendant", active < 0 ? "" : `completion-${active}`);
}

async function complete() {
  const known = await (names ??= api("GET", form.dataset.names));
  if (document.activeElement === field) offer(completions(field.value.slice(0, field.selectionStart), known));
}

function accept({ text, replaces }) {
  const caret = field.selectionStart;
  field.setRangeText(text, caret - replaces, caret, "end");
  edited();
  if (/[[(.]$/.test(text)) complete();
  else offer([]);
}

function edited() {
  show({});
  check();
}

function dismiss() {
  if (offered.length) check();
  offer([]);
}

field.addEventListener("input", () => {
  edited();
  complete();
});
field.addEventListener("focus", () => field.value || complete());
field.addEventListener("blur", dismiss);

field.addEventListener("keydown", (event) => {
  if (event.isComposing || event.shiftKey) return;
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (step && offered.length) offer(offered, Math.max(-1, Math.min(active + step, offered.length - 1)));
  else if (event.key === "Tab" && offered.length && field.value) accept(offered[Math.max(active, 0)]);
  else if (event.key === "Enter" && active >= 0) accept(offered[active]);
  else if (event.key === "Enter") form.requestSubmit();
  else if (event.key === "Escape" && offered.length) dismiss();
  else return;
  event.preventDefault();
});

// Not `click`: the field would lose the focus first.
list.addEventListener("mousedown", (event) => {
  event.preventDefault();
  const index = [...list.children].indexOf(event.target.closest("li"));
  if (index >= 0) accept(offered[index]);
});

field.setSelectionRange(field.value.length, field.value.length);
show(JSON.parse(form.dataset.checked));

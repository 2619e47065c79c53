// Buttons and forms that make one call to the REST API, and then load a page.
//
//   data-method, data-path  The call. `{name}` in the path takes that field out of the body.
//   data-body               JSON, to which a form adds its fields.
//   data-changes-only       It adds only the changed ones, so that a colleague's other changes stay.
//   data-confirm, data-verb A question to ask first, and the word on its button.
//   data-done, data-then    What to say, and where. `{id}` and `{name}` are those of the reply.

import { api, parseJson } from "../api.js";
import { knowAuthor } from "../author.js";
import { $, $$, attempt, confirmed, go, on, onSubmit } from "../ui.js";
import { reportOf } from "./changes.js";
import { names } from "./fields.js";

function valueOf(field) {
  if (field.type === "checkbox") return field.checked;
  if (field.type === "number") return field.value ? field.value / (field.dataset.per ?? 1) : null;
  return "list" in field.dataset ? names(field.value) : field.value;
}

const isChanged = (field) => (field.type === "checkbox" ? field.checked !== field.defaultChecked : field.value !== field.defaultValue);

async function call(control, fields = []) {
  const { method, path, body, confirm, verb, done, then } = control.dataset;
  const sent = parseJson(body ?? "{}");
  for (const field of fields) if (field.name && !field.disabled) sent[field.name] = valueOf(field);
  const selected = control.closest("[data-selected]")?.dataset.selected;
  if (selected) sent[selected] = $$("[data-select]:checked").map((box) => box.value);
  const address = path.replace(/\{(\w+)\}/g, (_, name) => {
    const value = sent[name];
    delete sent[name];
    return encodeURIComponent(value);
  });
  // A browser would resolve the dots, and so send the call to another address.
  if (/\/\.\.?(\/|$)/.test(address)) throw new Error("A browser cannot send the name . or .. here.");
  if (confirm && !(await confirmed(confirm, verb))) return;
  const makesVersion = "base_version" in sent;
  if (makesVersion || address === "/v1/datasets") await knowAuthor();
  const reply = await api(method, address, method === "DELETE" ? undefined : sent);
  const next = then?.replace("{id}", reply?.data.id).replace("{name}", encodeURIComponent(reply?.data.name));
  const report = makesVersion ? reportOf(reply.data, done) : done;
  go(next, reply?.data.warnings?.length ? `Saved, but: ${reply.data.warnings.join(" ")}` : report);
}

on("click", "button[data-method]", (button) => attempt(button, () => call(button)));
onSubmit("form[data-method]", (_, form) => call(form, [...form.elements].filter((field) => !("changesOnly" in form.dataset) || isChanged(field))));

// What was typed and then cancelled must not be saved with the next change.
document.addEventListener("close", ({ target }) => {
  for (const form of $$("form[data-method]", target)) {
    form.reset();
    // Some choices show or hide other fields.
    for (const select of $$("select", form)) select.dispatchEvent(new Event("change", { bubbles: true }));
    $("[role=alert]", form)?.replaceChildren();
  }
}, true);

on("click", "[data-fill]", ({ dataset }) => {
  const form = document.getElementById(dataset.open).querySelector("form");
  for (const [name, value] of Object.entries(JSON.parse(dataset.fill))) {
    const field = form.elements.namedItem(name);
    field[field.type === "checkbox" ? "checked" : "value"] = value;
  }
});

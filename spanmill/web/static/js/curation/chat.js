// The playground's editor. A message changes only where it is typed in, so the rest goes as it came.

import { api, parseJson } from "../api.js";
import { $, $$, element, latest, on } from "../ui.js";
import { forgetEdits, keepEdits, keptEdits } from "./edits.js";
import { asJson, jsonIn } from "./fields.js";

export const start = parseJson($("#playground").dataset.start);
const kept = keptEdits();
export const variables = new Map(Object.entries(kept?.variables ?? start.variables));

const LIMITS = ["max_tokens", "max_completion_tokens", "max_output_tokens"];
const TONES = { user: "accent", assistant: "violet", tool: "warning" };
const fields = $("#chat").elements;
const FIELDS = ["provider", "model", "temperature", "limit", "template_format", "tools", "parameters"];
const { tools, parameters } = start.chat;
const messages = kept?.messages ?? start.chat.messages;
let unsaved = false;
let keptSafely = true;
const limitName = LIMITS.find((name) => name in parameters) ?? LIMITS[0];

export function currentChat() {
  const numbers = [["temperature", fields.temperature], [limitName, fields.limit]].filter(([, box]) => box.value);
  return {
    provider: fields.provider.value,
    model: fields.model.value.trim(),
    messages: messages.filter((message) => message.content !== "" || message.tool_calls || message.role === "tool"),
    tools: jsonIn(fields.tools, "The tools", Array),
    parameters: {
      ...jsonIn(fields.parameters, "The other parameters"),
      ...Object.fromEntries(numbers.map(([name, box]) => [name, Number(box.value)])),
    },
    template_format: fields.template_format.value,
  };
}

export const hasUnsavedEdits = () => unsaved;

function showEdited(edited) {
  const chosen = $("#choose-prompt [data-label]");
  if (chosen) chosen.textContent = chosen.dataset.label + (edited ? " (edited)" : "");
}

function noteEdit() {
  const typed = Object.fromEntries(FIELDS.map((name) => [name, fields[name].value]));
  keptSafely = keepEdits({ messages, typed, variables: Object.fromEntries(variables) });
  showEdited((unsaved = true));
}

/** Call it before the address changes to that of the prompt or run which now holds the chat. */
export function markSaved() {
  forgetEdits();
  unsaved = false;
  $("#restored").hidden = true;
}

function textBox(holder, key, label, className = "") {
  const box = element("textarea", { value: holder[key] ?? "", ariaLabel: label, className, dir: "auto", rows: 1 });
  box.addEventListener("input", () => (holder[key] = box.value));
  return box;
}

function contentBoxes(message, label) {
  if (!Array.isArray(message.content)) return message.tool_calls && !message.content ? [] : [textBox(message, "content", label)];
  return message.content.map((part) =>
    part.type === "text" ? textBox(part, "text", label) : element("p", { className: "hint" }, `Its ${part.type} part is sent as it is.`),
  );
}

function addEditor(message) {
  const item = $("#message").content.firstElementChild.cloneNode(true);
  const role = $("select", item);
  const calls = (message.tool_calls ?? []).map(({ function: call }) =>
    element("div", { className: "tool-call" }, element("strong", { className: "mono" }, call.name), textBox(call, "arguments", `Arguments of ${call.name}`, "mono")),
  );
  const showRole = () => {
    item.className = `message tone-${TONES[message.role] ?? "muted"}`;
    for (const box of $$(":scope > textarea", item)) {
      Object.assign(box, { ariaLabel: `The ${message.role} message`, placeholder: message.role === "system" ? "Instructions for the model" : "Write a message" });
    }
  };
  role.value = message.role;
  role.addEventListener("input", () => {
    message.role = role.value;
    showRole();
  });
  $("code", item).textContent = message.name ?? message.tool_call_id ?? "";
  $("button", item).addEventListener("click", () => {
    messages.splice(messages.indexOf(message), 1);
    item.remove();
    noteEdit();
    listVariables();
  });
  item.append(...contentBoxes(message), ...calls);
  showRole();
  $("#messages").append(item);
  return item;
}

function variableField(name) {
  if (!variables.has(name)) variables.set(name, "");
  const known = variables.get(name);
  const box = element("textarea", { value: typeof known === "string" ? known : asJson(known), rows: 1, dir: "auto" });
  box.addEventListener("input", (event) => {
    event.stopPropagation();
    variables.set(name, box.value);
  });
  return element("label", { className: "field", title: name }, element("code", {}, name), box);
}

const listVariables = latest(async (signal) => {
  const template = { messages, template_format: fields.template_format.value };
  try {
    const { data } = await api("POST", "/playground/variables", template, { signal });
    const shown = $$("#variables label");
    if (String(shown.map((label) => label.title)) !== String(data)) $("#variables").replaceChildren(...data.map(variableField));
    $("#template-problem").replaceChildren();
  } catch (error) {
    if (!signal.aborted) $("#template-problem").textContent = error.message;
  }
}, 150);

function showProvider() {
  const provider = start.providers.find(({ name }) => name === fields.provider.value);
  $("#models").replaceChildren(...(provider?.models ?? []).map((model) => new Option(model)));
  $("#provider-problem").textContent = provider ? (provider.problem ?? "") : "The server has no provider of this name. Choose another.";
  fields.model.value ||= provider?.models[0] ?? "";
}

const { temperature, [limitName]: limit, ...others } = parameters;
fields.provider.value = start.chat.provider || (start.providers.find(({ problem }) => !problem) ?? start.providers[0]).name;
fields.model.value = start.chat.model;
fields.temperature.value = temperature ?? "";
fields.limit.value = limit ?? "";
fields.template_format.value = start.chat.template_format;
fields.tools.value = tools.length ? asJson(tools) : "";
fields.parameters.value = Object.keys(others).length ? asJson(others) : "";
for (const [name, value] of Object.entries(kept?.typed ?? {})) fields[name].value = value;
unsaved = Boolean(kept);
$("#restored").hidden = !kept;
showEdited(unsaved || start.edited);
fields.parameters.closest("details").open = Boolean(fields.parameters.value);
messages.forEach(addEditor);
showProvider();
listVariables();

on("input", "#chat", noteEdit);
on("click", "#discard", () => {
  markSaved();
  location.reload();
});
addEventListener("beforeunload", (event) => unsaved && !keptSafely && event.preventDefault());
on("change", "#chat [name=provider]", showProvider);
on("input", "#messages, #chat [name=template_format]", () => listVariables());
on("click", "#add-message", () => {
  messages.push({ role: messages.at(-1)?.role === "user" ? "assistant" : "user", content: "" });
  $("textarea", addEditor(messages.at(-1))).focus();
});

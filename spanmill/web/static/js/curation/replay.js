// One call to a model, shown as it streams in.

import { fragment, linesOf, parseJson, send } from "../api.js";
import { $, element, plural } from "../ui.js";

const notice = (tone, text) => element("p", { className: `notice tone-${tone}`, role: tone === "danger" ? "alert" : "status" }, text);
let controller;

function showUsage({ latency_ms, tokens, trace_id, span_id }) {
  const figures = [latency_ms < 1000 ? `${Math.round(latency_ms)} ms` : `${(latency_ms / 1000).toPrecision(3)} s`];
  if (tokens.completion !== null) figures.push(plural(tokens.prompt + tokens.completion, "token"));
  const trace = element("a", { href: `/spans/${span_id}`, title: trace_id, target: "_blank" }, "Trace");
  $("#usage").replaceChildren(...figures.map((figure) => element("span", {}, figure)), trace);
}

async function stream(body, original, signal) {
  const message = element("div", { className: "message tone-violet" }, element("div", { className: "message-role" }, "assistant"));
  const pieces = new Map();
  const piece = (key, className, ...first) => {
    if (!pieces.has(key)) pieces.set(key, message.appendChild(element("div", { className }, ...first)));
    return pieces.get(key);
  };
  for await (const line of linesOf(await send("POST", "/v1/playground/replays", body, { signal }))) {
    const event = parseJson(line.slice("data: ".length));
    if (event.type === "start") $("#reply").append(message);
    else if (event.type === "retry") {
      for (const part of pieces.values()) part.remove();
      pieces.clear();
    } else if (event.type === "text") piece("text", "prose").append(event.text);
    else if (event.type === "thinking") piece("thinking", "prose muted").append(event.text);
    else if (event.type === "tool_call") piece(event.index, "tool-call prose mono", `${event.name} `).append(event.arguments);
    else {
      showUsage(event);
      if (!event.error) message.replaceWith(await fragment("/playground/reply", { body: { message: event.message, original } }));
      else if (pieces.size === 0) message.remove();
      if (!event.error && pieces.has("thinking")) {
        $("#reply").prepend(element("details", { className: "fold" }, element("summary", {}, "Thinking"), pieces.get("thinking")));
      }
      $("#reply").append(...event.notes.map((note) => notice("warning", note)));
      if (event.error) throw new Error(event.error);
      return;
    }
  }
  throw new Error("The connection closed before the reply was complete. Run it again.");
}

function setRunning(running) {
  $("#run").hidden = running;
  $("#stop").hidden = !running;
  if ($("#usage .spinner") || running) $("#usage").replaceChildren(running ? element("span", { className: "spinner", ariaLabel: "Running" }) : "");
}

/** `request` makes the body, and may throw for what was typed. `original` is the span's reply. */
export async function replay(request, original) {
  if ($("#run").hidden) return;
  const { signal } = (controller = new AbortController());
  $("#reply").replaceChildren();
  setRunning(true);
  try {
    await stream(request(), original, signal);
  } catch (error) {
    $("#reply").append(signal.aborted ? notice("warning", "Stopped.") : notice("danger", error.message));
  }
  setRunning(false);
}

$("#stop").addEventListener("click", () => controller.abort());

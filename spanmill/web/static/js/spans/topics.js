// Shows the progress while the server embeds the questions, and then the topics or a list of spans.

import { fragment, linesOf, send } from "../api.js";
import { $, element } from "../ui.js";

const pane = $("#topics");

async function embed() {
  const path = `/v1/projects/${encodeURIComponent(pane.dataset.project)}/embeddings`;
  for await (const line of linesOf(await send("POST", path, JSON.parse(pane.dataset.selection)))) {
    const { done, total } = JSON.parse(line);
    Object.assign($("progress", pane), { max: total || 1, value: done });
    $("[role=status]", pane).textContent = `Read ${done.toLocaleString("en")} of ${total.toLocaleString("en")} distinct questions`;
  }
}

async function show(ready) {
  try {
    await ready;
    pane.replaceChildren(await fragment(pane.dataset.result));
  } catch (error) {
    pane.replaceChildren(element("p", { className: "notice tone-danger", role: "alert" }, error.message));
  }
}

if (pane) {
  show(embed());
  document.addEventListener("spans-changed", () => show());
}

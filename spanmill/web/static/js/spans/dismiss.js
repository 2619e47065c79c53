// Dismisses a wrong signal, or brings one back. Pages redraw on `spans-changed`.

import { api, withQuery } from "../api.js";
import { attempt, element, on, toast } from "../ui.js";

async function setDismissed({ project, traceId, spanId, signal }, dismissed) {
  const body = { trace_id: traceId, span_id: spanId, name: signal, dismissed };
  await api("POST", withQuery("/v1/span_signals/dismiss", { project }), body);
  document.dispatchEvent(new Event("spans-changed"));
}

on("click", "[data-signal]", (button) =>
  attempt(button, async () => {
    const about = { ...button.dataset };
    await setDismissed(about, !("restore" in about));
    if ("restore" in about) return;
    const undo = element("button", { className: "button small" }, "Undo");
    undo.onclick = () => attempt(undo, () => setDismissed(about, false).then(() => undo.parentElement.remove()));
    toast(`Dismissed ${about.signal}`, { action: undo });
  }),
);

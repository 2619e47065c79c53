// A dataset run's progress, in the element #progress.

import { api, fragment } from "../api.js";
import { $, $$, attempt, element, latest, on } from "../ui.js";

const POLL_MS = 700;
const isRunning = (root) => Boolean($("[data-state=running]", root));
let watched;

function draw(panel, fresh) {
  if (!isRunning(panel) || !isRunning(fresh)) return panel.replaceChildren(fresh);
  // The buttons stay, since one may have the focus or be half clicked.
  const counts = $$("[data-live]", fresh);
  return $$("[data-live]", panel).forEach((old, place) => old.replaceWith(counts[place]));
}

/** `stopped` is called when a run that was seen running stops. */
export const watchRun = latest(async (signal, run, stopped = () => {}, resumed = false) => {
  const panel = $("#progress");
  watched = [run, stopped];
  panel.hidden = false;
  panel.replaceChildren(element("div", { className: "waiting" }, element("span", { className: "spinner" }), "Looking up the run"));
  const trouble = element("p", { className: "notice tone-warning", role: "status" });
  for (let wasRunning = resumed; ; await new Promise((resolve) => setTimeout(resolve, POLL_MS))) {
    try {
      const fresh = await fragment(`/playground/runs/${run}?scores=${!("brief" in panel.dataset)}`, { signal });
      trouble.remove();
      draw(panel, fresh);
      if (!isRunning(panel)) return wasRunning && stopped();
      wasRunning = true;
    } catch (error) {
      if (signal.aborted) return undefined;
      trouble.textContent = error.status === 404 ? error.message : `The run's progress is out of date. ${error.message}`;
      if (error.status === 404) return panel.replaceChildren(trouble);
      panel.append(trouble);
    }
  }
});

on("click", "[data-run-action]", (button) =>
  attempt(button, async () => {
    const { runAction } = button.dataset;
    await api("POST", `/v1/playground/runs/${watched[0]}/${runAction}`);
    if (runAction === "resume") watchRun(...watched, true);
  }),
);

// Keeps a rule's state, counts and history current while its page is open.

import { fragment } from "../api.js";
import { $ } from "../ui.js";

const POLL_MS = 1500;

async function poll() {
  const shown = $("#rules");
  const fresh = await fragment(location.href).catch(() => null);
  const rules = fresh?.getElementById("rules");
  // Redrawing under an open dialog would take away the button that is waiting for its answer.
  if (!rules || rules.dataset.state === shown.dataset.state || $("dialog[open]")) return;
  shown.replaceWith(rules);
  $("#dataset-tabs").replaceWith(fresh.getElementById("dataset-tabs"));
}

async function keepPolling() {
  if (!document.hidden) await poll();
  setTimeout(keepPolling, POLL_MS);
}

if ($("#rules")) setTimeout(keepPolling, POLL_MS);

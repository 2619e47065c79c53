// Keeps the editor's unsaved changes for this tab, so that leaving the page does not lose them.

import { parseJson } from "../api.js";

function storageKey() {
  const query = new URLSearchParams(location.search);
  return `playground:${["span", "prompt", "run"].map((name) => query.get(name) ?? "")}`;
}

export const keptEdits = () => parseJson(sessionStorage.getItem(storageKey()) ?? "null");

export const forgetEdits = () => sessionStorage.removeItem(storageKey());

/** Returns whether they fitted. */
export function keepEdits(edits) {
  try {
    sessionStorage.setItem(storageKey(), JSON.stringify(edits));
    return true;
  } catch {
    return false;
  }
}

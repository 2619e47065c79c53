// Keyboard shortcuts. An element with data-key is clicked, or focused if it takes text.
// Keys are spelled as `a`, `ArrowDown`, `mod+Enter`, or `g d` for one after the other.

import { $, $$, element } from "./ui.js";

const TAKES_TEXT = "textarea, select, input:not([type=checkbox], [type=radio])";
const NAMES = { ArrowUp: "↑", ArrowDown: "↓", ArrowLeft: "←", ArrowRight: "→", Escape: "Esc" };
const MODIFIER = /Mac|iP/.test(navigator.platform) ? "⌘" : "Ctrl";
const scripted = new Map();
let previous = "";

/** A later shortcut for the same key replaces the earlier one. */
export function shortcut(key, label, run) {
  scripted.set(key, { key, label, run });
}

function available(dialog) {
  const marked = $$("[data-key]", dialog ?? document)
    .filter((target) => target.checkVisibility() && !target.closest("[inert]"))
    .map((target) => ({
      key: target.dataset.key,
      label: target.dataset.keyLabel ?? target.ariaLabel ?? target.textContent.trim(),
      run: () => (target.matches(TAKES_TEXT) ? target.focus() : target.click()),
    }));
  return dialog ? marked : [...scripted.values(), ...marked];
}

document.addEventListener("keydown", (event) => {
  if (event.defaultPrevented || event.altKey || event.isComposing) return;
  const modified = event.ctrlKey || event.metaKey;
  const dialog = $("dialog[open]");
  if (event.target.matches(TAKES_TEXT) && !modified) {
    if (event.key === "Escape" && !dialog) event.target.blur();
    return;
  }
  if (!modified && event.key === "Enter" && event.target.matches("a, button, summary")) return;

  const key = modified ? `mod+${event.key}` : event.key;
  const shortcuts = available(dialog);
  const found =
    shortcuts.find((one) => one.key === `${previous} ${key}`) ??
    shortcuts.find((one) => one.key === key);
  previous = found ? "" : key;
  if (found) {
    event.preventDefault();
    found.run(event);
  }
});

export function listShortcuts(list) {
  const byKey = new Map(available().reverse().map((one) => [one.key, one]));
  const keycaps = (key) =>
    key.split(/[ +](?=.)/).map((name) => element("kbd", {}, name === "mod" ? MODIFIER : (NAMES[name] ?? name)));
  list.replaceChildren(
    ...[...byKey.values()].reverse().sort((a, b) => a.key.includes(" ") - b.key.includes(" ")).map(({ key, label }) =>
      element("div", {}, element("dt", {}, label), element("dd", {}, ...keycaps(key))),
    ),
  );
}

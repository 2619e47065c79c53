// What works on every page without a script of its own.

import { fragment, withQuery } from "./api.js";
import "./author.js";
import { listShortcuts, shortcut } from "./keys.js";
import { localiseTimes } from "./time.js";
import { $, $$, element, on, toast } from "./ui.js";

localiseTimes();
new MutationObserver(localiseTimes).observe(document.body, { childList: true, subtree: true });

// Signing in happens in another tab, so that nothing typed in this one is lost.
const signIn = element(
  "p",
  { className: "notice tone-warning", role: "status" },
  "You are signed out. ",
  element("a", { href: "/sign-in", target: "_blank" }, "Sign in"),
  " in a new tab, then carry on here.",
);
addEventListener("sign-in-checked", ({ detail }) => {
  const place = $("dialog[open] .dialog-body") ?? $("main");
  if (!detail.signedOut) signIn.remove();
  else if (signIn.parentNode !== place) place.prepend(signIn);
});

// A slow part of a page has data-load. With data-lazy too, it waits until it is near the window.
async function load(part) {
  const failure = (error) => element("p", { className: "notice tone-danger" }, error.message);
  part.replaceChildren(await fragment(part.dataset.load).catch(failure));
}
const lazy = new IntersectionObserver((entries) => {
  for (const { target } of entries.filter((entry) => entry.isIntersecting)) {
    lazy.unobserve(target);
    load(target);
  }
}, { rootMargin: "200px" });
for (const part of $$("[data-load]")) {
  if ("lazy" in part.dataset) lazy.observe(part);
  else load(part);
}

on("click", "[data-open]", ({ dataset }) => {
  const dialog = document.getElementById(dataset.open);
  if (dialog.id === "shortcuts") listShortcuts($("dl", dialog));
  dialog.showModal();
});
on("click", "[data-close]", (button) => button.closest("dialog").close());
on("change", "[data-submit]", (control) => control.form.requestSubmit());

// A search that keeps the rest of the address, and starts again at the first page.
on("submit", "form[data-narrows]", (form, event) => {
  event.preventDefault();
  location.assign(withQuery(location.href, { ...Object.fromEntries(new FormData(form)), after: "", before: "" }));
});

on("click", "[data-copy]", async ({ dataset }) => {
  if (!navigator.clipboard) return toast("Browsers copy only over HTTPS or on localhost.", { tone: "danger" });
  await navigator.clipboard.writeText(dataset.copy);
  return toast("Copied");
});

// Choosing the system's own theme goes back to following the system.
on("click", "#theme", () => {
  const { dataset } = document.documentElement;
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  const shown = ["light", "dark"].includes(dataset.theme) ? dataset.theme : system;
  const wanted = shown === "dark" ? "light" : "dark";
  dataset.theme = wanted === system ? "system" : wanted;
  document.cookie = `theme=${dataset.theme}; path=/; max-age=31536000; samesite=lax`;
});

on("click", "tr:has(.row-link)", (row, event) => {
  if (event.target.closest("a, button, input, label, select, summary") || String(getSelection())) return;
  const link = $(".row-link", row);
  if (event.ctrlKey || event.metaKey) open(link.href);
  else link.click();
});

function moveRow(step) {
  const links = $$(".row-link");
  const at = links.indexOf(document.activeElement.closest("tr, article, section")?.querySelector(".row-link"));
  links[at < 0 ? 0 : at + step]?.focus();
}

if ($(".row-link")) {
  shortcut("j", "Next row", () => moveRow(1));
  shortcut("k", "Previous row", () => moveRow(-1));
}

const carried = sessionStorage.getItem("toast");
if (carried) {
  sessionStorage.removeItem("toast");
  toast(carried);
}

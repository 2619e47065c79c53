// What pages' scripts share: building elements, toasts, confirmations and forms.

import { fragment } from "./api.js";

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];

/** Children that are strings become text, never markup. */
export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

/** Listens on the document, so it also serves elements that arrive later. */
export function on(type, selector, handle) {
  document.addEventListener(type, (event) => {
    const target = event.target.closest?.(selector);
    if (target) handle(target, event);
  });
}

export const plural = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;

/** `action` is a link or a button to show beside the message. */
export function toast(message, { tone = "success", action } = {}) {
  const shelf = $("#toasts");
  const note = element("div", { className: `toast tone-${tone}` }, message, action ?? "");
  shelf.append(note);
  // Showing it anew puts it above any open dialog.
  shelf.togglePopover(false);
  shelf.togglePopover(true);
  setTimeout(() => note.remove(), action || tone === "danger" ? 10_000 : 4000);
}

/** Loads a page, by default this one, and shows the message there. */
export function go(address, message) {
  if (message) sessionStorage.setItem("toast", message);
  if (address) location.assign(address);
  else location.reload();
}

export function confirmed(question, verb = "Delete") {
  const dialog = $("#confirmation");
  $("p", dialog).textContent = question;
  $("[value=yes]", dialog).textContent = verb;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes"), { once: true });
  });
}

/** Runs `work` unless `place` is busy already. An error goes in its `[role=alert]`, or a toast. */
export async function attempt(place, work) {
  if (place.ariaBusy === "true") return undefined;
  const alert = $("[role=alert]", place);
  alert?.replaceChildren();
  place.ariaBusy = "true";
  try {
    return await work();
  } catch (error) {
    if (alert) alert.textContent = error.message;
    else toast(error.message, { tone: "danger" });
    return undefined;
  } finally {
    place.ariaBusy = null;
  }
}

/** Calls `work(fields, form, submitter)` in place of submitting, under `attempt`. */
export function onSubmit(selector, work) {
  on("submit", selector, (form, event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form, event.submitter));
    attempt(form, () => work(fields, form, event.submitter));
  });
}

/** Wraps `work(signal, ...)` so that each call cancels the one before it, after `delay` ms. */
export function latest(work, delay = 0) {
  let controller;
  return async (...values) => {
    controller?.abort();
    const { signal } = (controller = new AbortController());
    if (delay) await new Promise((resolve) => setTimeout(resolve, delay));
    try {
      if (!signal.aborted) await work(signal, ...values);
    } catch (error) {
      if (!signal.aborted) toast(error.message, { tone: "danger" });
    }
  };
}

/** Replaces the elements with these ids by what the server renders for this page now. */
export async function refresh(...ids) {
  const fresh = await fragment(location.href);
  for (const id of ids) {
    const replacement = fresh.getElementById(id);
    if (replacement) document.getElementById(id).replaceWith(replacement);
  }
}

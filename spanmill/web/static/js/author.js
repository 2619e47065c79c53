// On a server without keys, asks once who is at this browser. A cookie then tells the server.

import { $, on } from "./ui.js";

function ask() {
  const dialog = $("#author-dialog");
  const box = $("input", dialog);
  const shown = $("#author");
  box.value = shown.textContent;
  dialog.returnValue = "";
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.addEventListener("close", () => {
      // Someone who gives no name still needs one, to be told apart from their colleagues.
      const guest = `Guest ${crypto.getRandomValues(new Uint16Array(1))[0]}`;
      const name = (dialog.returnValue === "save" && box.value.trim()) || shown.textContent || guest;
      document.cookie = `spanmill_name=${encodeURIComponent(name)}; path=/; max-age=31536000; samesite=lax`;
      shown.textContent = name;
      shown.hidden = false;
      resolve();
    }, { once: true });
  });
}

/** Await it before a write that records its author. It gives true if it had to ask. */
export async function knowAuthor() {
  if (!$("#author") || /(^|; )spanmill_name=[^;]/.test(document.cookie)) return false;
  await ask();
  return true;
}

on("click", "#author", ask);

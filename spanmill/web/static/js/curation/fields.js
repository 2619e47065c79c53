// Reading what people type into forms.

import { parseJson } from "../api.js";

export const names = (text) => text.split(",").map((name) => name.trim()).filter(Boolean);

export const asJson = (value) => JSON.stringify(value, null, 2);

/** The JSON object, or array, in a text box. Blank is an empty one. A fault focuses the box. */
export function jsonIn(box, label, kind = Object) {
  let problem = `it must be a JSON ${kind.name.toLowerCase()}`;
  box.ariaInvalid = null;
  try {
    const value = box.value.trim() ? parseJson(box.value) : new kind();
    if (value !== null && Object.getPrototypeOf(value) === kind.prototype) return value;
  } catch (error) {
    problem = error.message;
  }
  box.ariaInvalid = "true";
  box.closest("details")?.setAttribute("open", "");
  box.focus();
  throw new Error(`${label} cannot be used: ${problem}.`);
}

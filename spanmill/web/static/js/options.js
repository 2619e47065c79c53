// Reads the controls that macros/options.html makes from a request's fields.

import { $$ } from "./ui.js";

function pairs(text, separator, convert = String) {
  const entries = text.split(separator).filter((entry) => entry.trim()).map((entry) => {
    const [, name, value] = entry.match(/^([^=]+)=(.+)$/) ?? [];
    if (!name) throw new Error(`Write “${entry.trim()}” as name=value.`);
    return [name.trim(), convert(value.trim())];
  });
  return Object.fromEntries(entries);
}

const READERS = {
  switch: (control) => control.checked,
  word: (control) => (control.checked ? control.value : undefined),
  text: (control) => control.value || undefined,
  number: (control) => (control.value ? Number(control.value) : undefined),
  pairs: (control) => pairs(control.value, "\n"),
  shares: (control) => pairs(control.value, ",", Number),
};

/** The request's fields. Disabled and empty controls are left out, so the server's defaults hold. */
export function readOptions(form, leftOut = ":disabled") {
  const controls = $$(`[data-option]:enabled:not(${leftOut})`, form);
  const values = controls.map((control) => [control.name, READERS[control.dataset.option](control)]);
  return Object.fromEntries(values.filter(([, value]) => value !== undefined));
}

// Putting what a write did to a dataset into words.

import { plural } from "../ui.js";

/** Such as "2 added, 1 updated". Empty if nothing changed. */
export function changesInWords(data) {
  const counts = {
    added: data.num_created_examples,
    updated: data.num_updated_examples,
    deleted: data.num_deleted_examples,
    "left out as rejected": data.num_skipped_rows,
  };
  return Object.entries(counts).filter(([, count]) => count).map(([what, count]) => `${count.toLocaleString("en")} ${what}`).join(", ");
}

/** `done` says what was asked for, with `{examples}` for how many it changed. */
export function reportOf(data, done) {
  const changed = data.num_created_examples + data.num_updated_examples + data.num_deleted_examples;
  const isOpinion = data.num_awaiting_second_opinion || data.num_disputed;
  return [
    changed ? done.replace("{examples}", plural(changed, "example")) : !isOpinion && "Nothing changed",
    data.num_awaiting_second_opinion && `Waiting for a second opinion: ${plural(data.num_awaiting_second_opinion, "example")}`,
    data.num_disputed && `Disputed: ${plural(data.num_disputed, "example")}`,
  ].filter(Boolean).join(". ");
}

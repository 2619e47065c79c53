// Uploading a file of examples, and exporting one.

import { api, send } from "../api.js";
import { $$, element, go, on, onSubmit, plural, toast } from "../ui.js";
import { names } from "./fields.js";

on("change", "#upload-form [type=file]", ({ files, form }) => {
  form.elements.name.value ||= files[0]?.name.split(".")[0] ?? "";
});

onSubmit("#upload-form", async (fields, form) => {
  const body = new FormData();
  for (const [name, value] of Object.entries(fields)) if (value) body.append(name, value);
  for (const box of $$("[data-list]", form)) for (const name of names(box.value)) body.append(box.dataset.list, name);
  const { data } = await api("POST", "/v1/datasets/upload", body);
  const counts = {
    added: data.num_created_examples,
    updated: data.num_updated_examples,
    deleted: data.num_deleted_examples,
    "left out as rejected": data.num_skipped_rows,
  };
  const changes = Object.entries(counts).filter(([, count]) => count).map(([what, count]) => `${count.toLocaleString("en")} ${what}`);
  const summary = `Read ${plural(data.num_rows, "row")}: ${changes.join(", ") || "nothing changed"}.`;
  go(`/datasets/${data.dataset_id}`, [summary, ...data.notes].join(" "));
});

// Fetched, not followed, since the headers say what was left out.
onSubmit("#export-form", async ({ format }, form) => {
  const response = await send("GET", `${form.dataset.address}&format=${format}`);
  const name = decodeURIComponent(response.headers.get("content-disposition").split("''")[1]);
  const href = URL.createObjectURL(await response.blob());
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
  form.closest("dialog").close();

  const count = (what) => Number(response.headers.get(`x-examples-${what}`));
  const reasons = { unreviewed: "not yet reviewed", incomplete: "with no input or expected output" };
  const omitted = Object.keys(reasons).filter(count).map((what) => ` Left out ${count(what)} ${reasons[what]}.`);
  toast(`Exported ${plural(count("written"), "example")}.${omitted.join("")}`, { tone: omitted.length ? "warning" : "success" });
});

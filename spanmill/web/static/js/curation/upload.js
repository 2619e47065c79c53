// Uploading a file: choose its columns, see what would change, and only then change it.

import { api } from "../api.js";
import { knowAuthor } from "../author.js";
import { $, $$, confirmed, element, go, latest, on, onSubmit, plural } from "../ui.js";
import { changesInWords } from "./changes.js";

const ROLES = { "": "Leave out", input: "Input", output: "Expected output", metadata: "Metadata", split: "Split", span_id: "Span id", review: "Review state" };
const FIELDS = { input: "input_keys[]", output: "output_keys[]", metadata: "metadata_keys[]", split: "split_keys[]", span_id: "span_id_key", review: "review_key" };
const TONES = { added: "success", updated: "warning", removed: "danger" };
// Each preview sends the file, so a larger one is previewed only when asked.
const MOST_BYTES_UNASKED = 5 * 2 ** 20;
const REPORT = "upload report";

const form = $("#upload-form");
const identity = $("#upload-identity");
const button = $("footer .primary", form);
const alert = $("[role=alert]", form);
let columns = [];
let preview = null; // Of the choices as they stand.

const option = (value, label, selected = false) => element("option", { value, selected }, label);
const roles = () => $$("#upload-columns select").map((select) => select.value);

function table(headers, rows) {
  const row = (cells, tag) => element("tr", {}, ...cells.map((cell) => element(tag, {}, cell)));
  const body = element("tbody", {}, ...rows.map((cells) => row(cells, "td")));
  return element("table", { className: "table sample" }, element("thead", {}, row(headers, "th")), body);
}

function fileFields() {
  const body = new FormData();
  for (const [name, value] of new FormData(form)) if (value) body.append(name, value);
  return body;
}

function uploadFields() {
  const body = fileFields();
  for (const [place, role] of roles().entries()) {
    const isChosen = identity.value === String(place);
    if (role) body.append(FIELDS[role], columns[place]);
    if (role === "input" ? isChosen || identity.value === "input" : role === "metadata" && isChosen) body.append("match_keys[]", columns[place]);
    else if (isChosen) body.append("example_id_key", columns[place]);
  }
  return body;
}

function showColumns(file) {
  columns = file.columns.map(({ name }) => name);
  const headers = file.columns.map(({ name, role }) => {
    const choices = Object.entries(ROLES).map(([value, label]) => option(value, label, value === role));
    return element("label", { className: "field" }, element("span", { className: "truncate" }, name), element("select", { ariaLabel: `Use of ${name}` }, ...choices));
  });
  $("#upload-columns").replaceChildren(table(headers, file.rows));
  identity.replaceChildren(
    option("input", "Its input"),
    ...file.columns.map(({ name, role }, place) => option(place, `The column ${name}`, role === "id")),
    option("", "Nothing: add each row that differs"),
  );
  form.elements.sheet.replaceChildren(...file.sheets.map((name) => option(name, name)));
  form.elements.sheet.parentElement.hidden = file.sheets.length < 2;
  $("#upload-columns").hidden = false;
}

function setPreview(data) {
  preview = data;
  button.textContent = data ? "Upload" : "Preview";
  alert.replaceChildren();
  $("#upload-preview").replaceChildren();
  if (!data) return;
  const rows = data.examples.map(({ change, fields, input, old_output, new_output }) => [
    element("span", { className: `badge tone-${TONES[change]}` }, change === "removed" ? "deleted" : [change, fields.join(", ")].join(" ").trim()),
    input,
    old_output,
    new_output,
  ]);
  $("#upload-preview").append(
    element("h3", {}, `Uploading ${plural(data.num_rows, "row")} will give: ${changesInWords(data) || "no change"}.`),
    ...data.notes.map((note) => element("p", { className: "notice tone-warning" }, note)),
    rows.length ? element("div", { className: "card" }, table(["The first changes", "Input", "Output before", "Output after"], rows)) : "",
  );
}

/** Each call cancels the one before, so that the preview on show is that of the last choices. */
const update = latest(async (signal, asked) => {
  const [file] = form.elements.file.files;
  if (!file) return;
  try {
    if (!columns.length) showColumns((await api("POST", "/v1/datasets/upload/columns", fileFields(), { signal })).data);
    if (!roles().includes("input")) throw new Error("Choose which columns are the input.");
    if (!form.elements.name.value || !(asked || file.size < MOST_BYTES_UNASKED)) return;
    const { data } = await api("POST", "/v1/datasets/upload/preview", uploadFields(), { signal });
    if (!signal.aborted) setPreview(data);
  } catch (error) {
    if (!signal.aborted) alert.textContent = error.message;
  }
}, 200);

on("input", "#upload-form", (_, { target }) => {
  const { file, name, sheet, encoding } = form.elements;
  if (target === file) {
    name.value ||= file.files[0]?.name.split(".")[0] ?? "";
    sheet.replaceChildren();
    $("#upload-options").hidden = false;
  }
  if ([file, sheet, encoding].includes(target)) [columns, $("#upload-columns").hidden] = [[], true];
  setPreview(null);
  update(false);
});

$("#upload").addEventListener("close", () => {
  form.reset();
  [columns, $("#upload-columns").hidden, $("#upload-options").hidden] = [[], true, true];
  setPreview(null);
  update(false);
});

onSubmit("#upload-form", async () => {
  if (!preview) return update(true);
  const [body, { num_deleted_examples: deleted, base_version: seen }] = [uploadFields(), preview];
  if (deleted && !(await confirmed(`Delete the ${plural(deleted, "example")} that the file lacks? Older versions keep them.`))) return undefined;
  await knowAuthor();
  if (seen) body.append("base_version", seen);
  try {
    const { data } = await api("POST", "/v1/datasets/upload", body);
    sessionStorage.setItem(REPORT, [`Read ${plural(data.num_rows, "row")}: ${changesInWords(data) || "nothing changed"}.`, ...data.notes].join(" "));
    return go(`/datasets/${data.dataset_id}`);
  } catch (error) {
    setPreview(null);
    throw error;
  }
});

// What was left out stays on the page, where a toast would be gone before it is read.
$("#upload-report")?.append(sessionStorage.getItem(REPORT) ?? "");
sessionStorage.removeItem(REPORT);

// Trying, saving and checking a judge.

import { api, fragment } from "../api.js";
import { $, go, on, onSubmit } from "../ui.js";
import { names } from "./fields.js";

function optionsOf(fields, project) {
  const texts = ["criteria", "prompt", "provider", "model"].map((name) => [name, fields[name].trim() || null]);
  return {
    project,
    where: fields.where,
    ...Object.fromEntries(texts),
    rate: fields.rate / 100,
    daily_budget: Number(fields.daily_budget),
    daily_calls: Number(fields.daily_calls),
    ...("backfill" in fields && { backfill: true }),
  };
}

onSubmit("#judge-form", async (fields, form) => {
  const { project, name } = form.dataset;
  const options = optionsOf(fields, project);
  if (fields.action === "preview") {
    $("#judge-preview").replaceChildren(await fragment("/judges/preview", { body: options }));
    $("#judge-preview").scrollIntoView({ block: "nearest" });
    Object.assign($("[value=save]", form), { disabled: false, title: "" });
  } else if (name) {
    await api("PATCH", `/v1/judges/${name}`, options);
    go(null, "Saved the judge");
  } else {
    await api("POST", "/v1/judges", { name: fields.name, ...options });
    go(`/judges/${fields.name}`, "Created the judge");
  }
});

// Verdicts and costs of other options would mislead.
on("input", "#judge-form :is(input, select, textarea):not([name=name], [name=backfill])", () => $("#judge-preview").replaceChildren());

onSubmit("#check-form", async ({ annotation, fail_labels, limit }, form) => {
  await api("POST", form.dataset.path, { annotation: annotation || null, fail_labels: names(fail_labels), limit: Number(limit) });
  go(null, "Checked the judge");
});

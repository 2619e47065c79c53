// The Alerts page: the fields that a trigger needs, test messages, and the signing secret.

import { api } from "../api.js";
import { $$, attempt, element, on, refresh, toast } from "../ui.js";

function showFieldsFor({ form, value }) {
  for (const part of $$("[data-for]", form)) part.hidden = !part.dataset.for.split(" ").includes(value);
  for (const field of $$("input", form)) field.disabled = Boolean(field.closest("[hidden]"));
}

$$("select[name=on]").forEach(showFieldsFor);
on("change", "select[name=on]", showFieldsFor);

on("click", "[data-test]", (button) =>
  attempt(button, async () => {
    const { data } = await api("POST", button.dataset.test);
    if (data.error) toast(`The sample did not arrive. ${data.error}`, { tone: "danger" });
    else toast("The receiver took the sample");
    await refresh("alert-list", "alert-notices", "alert-history");
  }),
);

on("click", "[data-secret]", (button) =>
  attempt(button, async () => {
    const { data } = await api("GET", button.dataset.secret);
    button.replaceWith(element("code", {}, data.signing_secret));
  }),
);

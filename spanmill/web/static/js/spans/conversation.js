// The Conversation page: jumps from one failed turn to the next, also across its pages.

import { withQuery } from "../api.js";
import { $, $$, on, refresh } from "../ui.js";
import "./annotate.js";
import "./dismiss.js";

on("click", "#next-failure", () => {
  const { turns, skipped } = $("#failed-turns").dataset;
  const failed = JSON.parse(turns);
  const current = Number($("article:target")?.dataset.number ?? skipped);
  const [, traceId] = failed.find(([number]) => number > current) ?? failed[0];
  const turn = document.getElementById(traceId);
  location.assign(`${turn ? "" : withQuery(location.href.split("#")[0], { turn: traceId, skip: "" })}#${traceId}`);
  turn?.scrollIntoView();
});

document.addEventListener("spans-changed", () =>
  refresh("annotations", "failed-turns", ...$$("[id^=signals-]").map(({ id }) => id)),
);

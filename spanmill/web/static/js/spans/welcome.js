// Notices the first span, or the first one that was turned away.

import { api } from "../api.js";
import { $, go } from "../ui.js";

async function watch() {
  // A server that is restarting is worth waiting for too.
  const arrived = await api("GET", "/arrivals").catch(() => null);
  if (arrived?.spans) go(null, "The first span has arrived.");
  else if (arrived && arrived.problems !== Number($("#welcome").dataset.problems)) go();
  else setTimeout(watch, 1000);
}

watch();

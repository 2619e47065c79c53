import { refresh } from "../ui.js";
import "./annotate.js";

document.addEventListener("spans-changed", () => refresh("annotations"));

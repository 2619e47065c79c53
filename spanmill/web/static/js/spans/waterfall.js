// A trace's tree. Only the rows in view exist as elements, so its size does not matter.

import { $, $$, element } from "../ui.js";

const ROW = 30;
const SPARE_ROWS = 12;
const SHALLOW_LEVELS = 4;

export class Waterfall {
  #collapsed = new Set();
  #search = "";
  #visible = [];
  #rows = new Map();

  /** `steps` are in depth-first order. */
  constructor(tree, steps, onSelect) {
    Object.assign(this, { tree, steps, onSelect });
    const above = [];
    for (const step of steps) {
      step.above = above[step.depth - 1];
      above[step.depth] = step;
      Object.assign(step, { signals: [], failed: false });
    }
    const levels = above.length - 1;
    tree.parentElement.style.setProperty("--levels", Math.max(levels, 1));
    tree.parentElement.classList.toggle("deep", levels > SHALLOW_LEVELS);
    this.selected = steps.find((step) => step.id === tree.dataset.selected) ?? steps[0];
    tree.addEventListener("scroll", () => this.#draw());
    new ResizeObserver(() => this.#draw()).observe(tree);
    this.redraw();
    tree.scrollTop = this.#visible.indexOf(this.selected) * ROW - tree.clientHeight / 2;
  }

  select(step) {
    if (!step) return;
    this.selected = step;
    for (let parent = step.above; parent; parent = parent.above) this.#collapsed.delete(parent);
    this.redraw();
    const top = this.#visible.indexOf(step) * ROW;
    const { tree } = this;
    tree.scrollTop = Math.min(top, Math.max(tree.scrollTop, top + ROW - tree.clientHeight));
    this.onSelect(step);
  }

  move(by) {
    this.select(this.#visible[this.#visible.indexOf(this.selected) + by]);
  }

  /** `bySpan` has the names of each span's signals. A span with one counts as failed. */
  setSignals(bySpan) {
    for (const step of this.steps) {
      step.signals = bySpan[step.id] ?? [];
      step.failed = step.signals.length > 0;
    }
    this.redraw();
  }

  nextFailure() {
    const at = this.steps.indexOf(this.selected) + 1;
    this.select([...this.steps.slice(at), ...this.steps].find((step) => step.failed));
  }

  /** Closes the selected span, or goes to its parent if there is nothing to close. */
  close() {
    const step = this.selected;
    if (step.parent && !this.#collapsed.has(step)) this.#toggle(step);
    else this.select(step.above);
  }

  open() {
    if (this.#collapsed.has(this.selected)) this.#toggle(this.selected);
    else if (this.selected.parent) this.move(1);
  }

  find(text) {
    this.#search = text.trim().toLowerCase();
    this.redraw();
  }

  redraw() {
    let hiddenBelow = Infinity;
    this.#visible = this.steps.filter((step) => {
      if (this.#search) return `${step.name} ${step.kind} ${step.id}`.toLowerCase().includes(this.#search);
      if (step.depth > hiddenBelow) return false;
      hiddenBelow = this.#collapsed.has(step) ? step.depth : Infinity;
      return true;
    });
    this.tree.firstElementChild.style.height = `${this.#visible.length * ROW}px`;
    this.#rows.clear();
    this.#draw();
  }

  #toggle(step) {
    if (!this.#collapsed.delete(step)) this.#collapsed.add(step);
    this.redraw();
  }

  #draw() {
    const { scrollTop, clientHeight } = this.tree;
    const first = Math.max(0, Math.floor(scrollTop / ROW) - SPARE_ROWS);
    const shown = this.#visible.slice(first, first + clientHeight / ROW + 2 * SPARE_ROWS);
    this.#rows = new Map(shown.map((step, n) => [step, this.#rows.get(step) ?? this.#row(step, first + n)]));
    const none = element("p", { className: "card-body muted" }, "No span has this name, kind or id.");
    this.tree.firstElementChild.replaceChildren(...(this.#visible.length ? this.#rows.values() : [none]));
    this.tree.setAttribute("aria-activedescendant", `step-${this.selected.id}`);
  }

  #row(step, index) {
    const row = $("#step").content.firstElementChild.cloneNode(true);
    Object.assign(row, {
      id: `step-${step.id}`,
      ariaLevel: step.depth + 1,
      ariaSelected: String(step === this.selected),
      ariaExpanded: step.parent ? String(!this.#collapsed.has(step)) : null,
      onclick: (event) => (event.target.closest(".step-toggle") ? this.#toggle(step) : this.select(step)),
    });
    row.classList.add(`kind-${step.kind}`);
    row.classList.toggle("failed", step.failed);
    row.style.top = `${index * ROW}px`;
    row.style.setProperty("--depth", this.#search ? 0 : step.depth);
    $(".badge", row).textContent = { LLM: "LLM", UNKNOWN: "span" }[step.kind] ?? step.kind.toLowerCase();
    Object.assign($(".step-name", row), { textContent: step.name, title: `${step.name} (level ${step.depth + 1})` });
    $("[data-when=failed]", row).title = step.signals.join(", ");
    $(".step-duration", row).textContent = step.duration;
    Object.assign($(".step-bar", row).style, { left: `${step.left}%`, width: `${step.width}%` });
    for (const mark of $$("[data-when]", row)) if (!step[mark.dataset.when]) mark.remove();
    return row;
  }
}

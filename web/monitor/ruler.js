/** The waterfall's ruler, and the lines and fold marks that run down from it. */

import { h, keyedList, setStyle } from "../lib/dom.js";
import { createBands, percent } from "../lib/track.js";

/** @import { TimeScale } from "../lib/time-scale.js" */

/** A label this near the right edge would run into the next column. */
const LABEL_PX = 40;

/** @typedef {{ position: number, label: string }} Tick */

export function createRuler() {
  const labels = h("span", { "aria-hidden": true });
  const lines = h("span");
  const folds = createBands("folds");
  const foldHeads = createBands("folds");
  /** @param {Tick} tick */
  const keyOf = ({ label }) => label;
  const syncLabels = keyedList(labels, keyOf, ({ label }) => ({
    element: h("span", { class: "tick" }, label),
  }));
  const syncLines = keyedList(lines, keyOf, () => ({ element: h("span", { class: "grid-line" }) }));

  /**
   * @param {TimeScale} scale
   * @param {number} widthPx
   */
  function draw(scale, widthPx) {
    const all = scale.ticks(widthPx).filter(({ position }) => (1 - position) * widthPx > LABEL_PX);
    const ticks = all.filter((tick, at) => tick.label !== all[at - 1]?.label);
    for (const sync of [syncLabels, syncLines]) {
      sync(ticks, ({ element }, { position }) => setStyle(element, { left: percent(position) }));
    }
    for (const bands of [folds, foldHeads]) bands.draw(scale.folds, scale, widthPx);
  }

  return {
    element: h(
      "span",
      { class: "track ruler", role: "columnheader", "aria-label": "Timeline" },
      foldHeads.element,
      labels,
    ),
    backdrop: h(
      "div",
      { class: "row backdrop", "aria-hidden": true },
      h("span", { class: "track" }, folds.element, lines),
    ),
    draw,
  };
}

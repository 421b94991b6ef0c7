/** Where the time went, as a strip and as figures. */

import { familyLabel } from "../labels/calls.js";
import { h, keyedList, setStyle, setText } from "../lib/dom.js";
import { duration } from "../lib/format.js";

/** @import { Run } from "../data/types.js" */
/** @import { Family } from "../labels/calls.js" */

/** @typedef {{ family: string, label: string, ms: number }} Share */

/** @param {HTMLElement[]} extras Elements to show after the figures. */
export function createTimeStrip(...extras) {
  const strip = h("div", { class: "strip", "aria-hidden": true });
  const figures = h("ul", { "aria-label": "Where the time went" });
  /** @param {Share} share */
  const keyOf = ({ family }) => family;
  const syncStrip = keyedList(strip, keyOf, ({ family }) => ({
    element: h("span", { "data-family": family }),
  }));
  const syncFigures = keyedList(figures, keyOf, ({ family }) => {
    const text = h("span");
    return { element: h("li", { "data-family": family }, h("span", { class: "dot" }), text), text };
  });

  /** @param {Run["time"]} time */
  function draw({ model_ms, waiting_ms, tools_ms }) {
    const tools = /** @type {[Family, number][]} */ (Object.entries(tools_ms));
    const shares = [
      { family: "model", label: "Model", ms: model_ms },
      { family: "waiting", label: "Waiting for you", ms: waiting_ms },
      ...tools
        .map(([family, ms]) => ({ family, label: familyLabel(family).label, ms }))
        .sort((a, b) => b.ms - a.ms),
    ].filter(({ ms }) => ms > 0);
    syncStrip(shares, ({ element }, { ms }) => setStyle(element, { "flex-grow": ms }));
    syncFigures(shares, ({ text }, { label, ms }) => setText(text, `${label} ${duration(ms)}`));
  }
  return { element: h("div", {}, strip, h("div", { class: "figures" }, figures, ...extras)), draw };
}

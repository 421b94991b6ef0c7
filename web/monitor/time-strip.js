/** Where the time went, as a strip and as figures. */

import { sharesOf } from "../labels/shares.js";
import { h, keyedList, setStyle, setText } from "../lib/dom.js";
import { duration } from "../lib/format.js";

/** @import { Run } from "../data/types.js" */
/** @import { Share } from "../labels/shares.js" */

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

  /**
   * @param {Run["time"]} time
   * @param {number} inferredMs The part of the waiting that was inferred.
   */
  function draw(time, inferredMs) {
    const shares = sharesOf(time, inferredMs);
    syncStrip(shares, ({ element }, { ms }) => setStyle(element, { "flex-grow": ms }));
    syncFigures(shares, ({ text }, { label, ms }) => setText(text, `${label} ${duration(ms)}`));
  }
  return { element: h("div", {}, strip, h("div", { class: "figures" }, figures, ...extras)), draw };
}

/** A mark in the Model lane wherever the context was compacted. */

import { h, keyedList, setStyle } from "../lib/dom.js";
import { timeOfDay } from "../lib/format.js";
import { percent } from "../lib/track.js";

/** @import { Compaction, Run } from "../data/types.js" */
/** @import { TimeScale } from "../lib/time-scale.js" */

export function createCompactions() {
  const element = h("span");
  const sync = keyedList(
    element,
    (/** @type {Compaction} */ { ts }) => String(ts),
    ({ ts }) => {
      const title = `Context compacted at ${timeOfDay(ts)}`;
      return { element: h("span", { class: "compaction-mark", role: "img", "aria-label": title, title }) };
    },
  );

  /**
   * @param {Run} run
   * @param {TimeScale} scale
   * @param {number} end A compaction after the run is marked at its end.
   */
  function draw(run, scale, end) {
    sync(run.compactions, (mark, { ts }) => {
      const position = scale.position(Math.min(ts, end));
      mark.element.hidden = position < 0 || position > 1;
      setStyle(mark.element, { left: percent(position) });
    });
  }
  return { element, draw };
}

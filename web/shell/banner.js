/** The line under the top bar that says when the page is behind, and why. */

import { overview } from "../data/overview.js";
import { refusals } from "../data/refusals.js";
import { status } from "../data/status.js";
import { now } from "../lib/clock.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { timeOfDay } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";

export function createBanner() {
  const text = h("span");
  const progress = h("progress", { "aria-label": "History read" });
  const element = h("div", { class: "banner", role: "status", hidden: true }, text, progress);

  const redraw = scheduleDraw(() => {
    const trouble = findTrouble();
    element.hidden = !trouble && !status.latest?.indexing;
    progress.hidden = Boolean(trouble);
    setAttribute(element, "data-tone", trouble ? "bad" : "accent");
    // With `:has` on the body instead, every new element would restyle part of the page.
    document.body.toggleAttribute("data-refused", Boolean(refusals.current));
    if (trouble) setText(text, trouble);
    else drawIndexing(text, progress);
  });

  status.changes.add(redraw);
  overview.feed.stateChanges.add(redraw);
  refusals.changes.add(redraw);
  return element;
}

function findTrouble() {
  if (refusals.current) return `The live feed cannot connect. ${refusals.current.message}`;
  if (overview.feed.state === "disconnected") {
    return `Disconnected at ${timeOfDay(now())}. The page catches up by itself when runfall is back.`;
  }
  const fault = status.storeFault;
  return fault && `${fault.detail} ${fault.fix}`;
}

/**
 * @param {HTMLElement} text
 * @param {HTMLProgressElement} progress
 */
function drawIndexing(text, progress) {
  const sources = status.latest?.sources ?? [];
  const total = sources.reduce((sum, source) => sum + source.bytes_total, 0);
  const read = sources.reduce((sum, source) => sum + source.bytes_read, 0);
  const share = total ? Math.min(read / total, 1) : 0;
  setText(text, `Indexing history, newest first: ${Math.floor(share * 100)}%`);
  progress.value = share;
}

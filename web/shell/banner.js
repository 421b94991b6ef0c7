/** The line under the top bar that says when the page is behind, and why. */

import { get, HttpError } from "../data/http.js";
import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { now } from "../lib/clock.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { timeOfDay } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";

export function createBanner() {
  const text = h("span");
  const progress = h("progress", { "aria-label": "History read" });
  const element = h("div", { class: "banner", role: "status", hidden: true }, text, progress);
  let refused = false;

  const redraw = scheduleDraw(() => {
    const trouble = findTrouble(refused);
    element.hidden = !trouble && !status.latest?.indexing;
    progress.hidden = Boolean(trouble);
    setAttribute(element, "data-tone", trouble ? "bad" : "accent");
    if (trouble) setText(text, trouble);
    else drawIndexing(text, progress);
  });

  status.changes.add(redraw);
  overview.feed.stateChanges.add(redraw);
  overview.feed.failedReconnects.add(async () => {
    // A socket does not say why it was refused; HTTP does.
    const answer = await get("api/status").catch((error) => error);
    refused = answer instanceof HttpError && answer.status === 401;
    redraw();
  });
  return element;
}

/** @param {boolean} refused Whether the server refused the token. */
function findTrouble(refused) {
  if (overview.feed.state === "disconnected") {
    return refused
      ? "The token was refused. Open the URL that runfall printed when it started."
      : `Disconnected at ${timeOfDay(now())}. The page catches up by itself when runfall is back.`;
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

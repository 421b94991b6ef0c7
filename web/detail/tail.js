/** What a running call has printed so far. It follows the end, unless the reader has scrolled up. */

import { buildTree } from "../body/tree.js";
import { fill, h } from "../lib/dom.js";

/** @import { Tree } from "../body/tree.js" */

const SLACK_PX = 4;

export function createTail() {
  /** @type {Tree | null} */
  let latest = null;
  /** @type {Tree | null} */
  let drawn = null;
  const body = h("div", { class: "prose tail", tabindex: 0, onscroll: show });
  const resume = h("button", { class: "corner-button", hidden: true, onclick: follow }, "Follow ↓");
  const attributes = { class: "detail-section", "aria-label": "Output so far", hidden: true };
  const element = h("section", attributes, h("h3", { class: "label" }, "Output so far"), body, resume);

  /** Old lines drop off the top as new ones come, so the text is held still while it is read. */
  function show() {
    const isAtEnd = body.scrollHeight - body.scrollTop - body.clientHeight <= SLACK_PX;
    resume.hidden = isAtEnd;
    if (isAtEnd && drawn !== latest) follow();
  }

  function follow() {
    drawn = latest;
    fill(body, latest && buildTree(latest));
    body.scrollTop = body.scrollHeight;
  }

  /** @param {unknown} tree */
  function draw(tree) {
    latest = /** @type {Tree | null} */ (tree);
    element.hidden = !latest;
    show();
  }
  return { element, draw };
}

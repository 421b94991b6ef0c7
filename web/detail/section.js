/** One titled part of a call's details. */

import { copyButton } from "../body/copy.js";
import { markLine } from "../body/lines.js";
import { buildTree } from "../body/tree.js";
import { fill, h, setAttribute } from "../lib/dom.js";

/** @import { Tree } from "../body/tree.js" */
/** @import { RenderedSection } from "../data/types.js" */

/** @type {Map<string, boolean>} The reader's choice, by title. It holds for the calls that follow. */
const wrapping = new Map();

/** @param {RenderedSection} section */
export function createSection(section) {
  const { title, text, folded, cut } = section;
  const tree = /** @type {Tree} */ (section.tree);
  const body = h("div", { class: "prose" });
  const details = h("details", { open: !folded }, h("summary", { class: "label" }, title), body);
  const tools = h("div", { class: "detail-tools" }, copyButton(title.toLowerCase(), text));
  const attributes = { class: "detail-section", "aria-label": title, "data-wraps": section.wraps };
  const element = h("section", attributes, details, tools);
  if (tree.some(([kind]) => kind === "output" || kind === "plain"))
    tools.prepend(createWrapButton(element, section));

  function build() {
    const warning = "Cut: this was over 1 MB, so only its start and end were kept.";
    fill(body, cut && h("p", { class: "remark" }, warning), buildTree(tree));
  }
  details.addEventListener("toggle", () => details.open && !body.firstChild && build());
  if (!folded) build();

  /**
   * Brings a line of the result into view, or the section's start if it is not shown line by line.
   * @param {number} line From 1.
   */
  function showLine(line) {
    details.open = true;
    build(); // drops an earlier mark
    const marked = markLine(body, line - (section.result_line ?? 1));
    (marked ?? element).scrollIntoView({ block: marked ? "center" : "nearest", inline: "start" });
  }

  return { element, showLine };
}

/**
 * @param {HTMLElement} element
 * @param {RenderedSection} section
 */
function createWrapButton(element, { title, wraps }) {
  const button = h("button", { class: "corner-button", "aria-label": `Wrap ${title.toLowerCase()}` }, "Wrap");
  /** @param {boolean} on */
  function wrap(on) {
    setAttribute(element, "data-wraps", on);
    setAttribute(button, "aria-pressed", on);
  }
  button.onclick = () => {
    const on = button.ariaPressed !== "true";
    wrapping.set(title, on);
    wrap(on);
  };
  wrap(wrapping.get(title) ?? wraps);
  return button;
}

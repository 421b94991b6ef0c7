import { copyButton } from "../body/copy.js";
import { buildTree } from "../body/tree.js";
import { fill, h, setText } from "../lib/dom.js";
import { compact, dateAndTime } from "../lib/format.js";
import { fetchWhole } from "./unfolded.js";

/** @import { Tree } from "../body/tree.js" */
/** @import { Block } from "./blocks.js" */
/** @import { Entry } from "../data/types.js" */
/** @import { Unfolded } from "./unfolded.js" */

/** @type {Record<string, string>} By role or notice. */
const SPEAKERS = {
  user: "Prompt",
  assistant: "Reply",
  thinking: "Thinking",
  system: "Injected",
  error: "Error",
  command: "Your command",
  output: "Output",
  compaction: "Context compacted",
};
const FOLDED = ["thinking", "system", "compaction"];

const NOT_SENT = "its machine did not send the text along (--no-bodies).";

/**
 * A text message. A long prompt or reply shows only its start, and thinking or injected text is folded.
 * @param {Unfolded} unfolded
 * @param {Entry} entry
 */
export function createText(unfolded, entry) {
  const speaker = SPEAKERS[entry.notice ?? entry.role] ?? entry.role;
  const folds = FOLDED.includes(entry.notice ?? entry.role);
  const body = h("div", { class: "prose" });
  const toggle = h("button", { class: folds ? "message-fold" : "message-more" });
  const failure = h("p", { class: "remark message-failure", role: "alert", hidden: true });
  // The style sheet labels the button, so that a selection across messages takes only their text.
  const copy = copyButton(speaker.toLowerCase(), async () => (await fetchWhole(entry.id)).text, "");
  const element = h(
    "article",
    { class: "message", "data-role": entry.role, "data-notice": entry.notice, "data-message": entry.id },
    h("div", { class: "message-box" }, ...(folds ? [toggle, body] : [body, toggle]), failure, copy),
  );
  element.ariaLabel = `${speaker}, ${dateAndTime(entry.ts)}`;
  /** @type {{ entry: Entry, whole?: Tree } | undefined} */
  let shown;
  toggle.onclick = () => (shown?.whole ? unfolded.fold(entry) : unfolded.unfold(shown?.entry ?? entry));

  /** @param {Block} block */
  function draw({ entries: [latest] }) {
    const whole = unfolded.treeOf(latest);
    setText(failure, unfolded.failures.get(latest.id) ?? "");
    failure.hidden = !failure.textContent;
    if (latest.rev === shown?.entry.rev && whole === shown?.whole) return;
    shown = { entry: latest, whole };
    const tree = whole ?? /** @type {Tree | null} */ (latest.tree);
    if (latest.preview === null) fill(body, h("p", { class: "remark" }, `${speaker}: ${NOT_SENT}`));
    else fill(body, tree && buildTree(tree));
    copy.hidden = !latest.chars;
    toggle.hidden = latest.whole;
    toggle.ariaExpanded = String(Boolean(whole));
    if (folds) fill(toggle, h("span", {}, speaker), !whole && h("span", { class: "cut" }, latest.preview));
    else if (!latest.whole)
      fill(toggle, whole ? "Show less" : `Show all ${compact(latest.chars)} characters`);
  }

  return { element, draw };
}

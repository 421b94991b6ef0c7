import { h } from "../lib/dom.js";

/**
 * Marks one line of rendered output or code.
 * @param {Element} body
 * @param {number} nth From 0.
 * @returns {Element | undefined} The marked line, if the body has lines and that many.
 */
export function markLine(body, nth) {
  const pre = body.querySelector(":scope > pre, :scope > div > pre");
  if (!pre || !Number.isInteger(nth) || nth < 0) return undefined;
  const line = pre.matches(".lines") ? pre.children[nth] : wrapLine(pre, nth);
  line?.classList.add("marked-line");
  return line;
}

/**
 * @param {Element} pre
 * @param {number} nth
 */
function wrapLine(pre, nth) {
  const lines = (pre.textContent ?? "").split("\n", nth + 1);
  if (!lines[nth]) return undefined;
  const end = lines.join("\n").length;
  const [first, start] = locate(pre, end - lines[nth].length);
  const [last, lastOffset] = locate(pre, end - 1);
  const range = new Range();
  range.setStart(first, start);
  range.setEnd(last, lastOffset + 1);
  const line = h("span", {}, range.extractContents());
  range.insertNode(line);
  return line;
}

/**
 * Returns the text node that holds an element's character at `index`, and the offset in it.
 * @param {Element} element
 * @param {number} index
 * @returns {[Node, number]}
 */
function locate(element, index) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  let offset = index;
  while (walker.nextNode() && offset >= (walker.currentNode.nodeValue ?? "").length)
    offset -= (walker.currentNode.nodeValue ?? "").length;
  return [walker.currentNode, offset];
}

/** The server's token trees as elements. A kind that is not listed here becomes plain text. */

import { h, setStyle } from "../lib/dom.js";
import { emoji } from "../lib/widgets.js";

/** @typedef {[kind: string, children: Tree, value: string]} TreeElement */
/** @typedef {(string | TreeElement)[]} Tree */

const SIMPLE = /** @type {const} */ ([
  "p",
  "ul",
  "li",
  "blockquote",
  "hr",
  "br",
  "thead",
  "tbody",
  "tr",
  "em",
  "strong",
  "s",
  "code",
]);
const SAFE_ADDRESS = /^(https?:\/\/|mailto:)/i;
/** Matches up to 5,000 characters, and the rest of the line that they end in. */
const PLAIN_PART = /.{1,5000}[^\n]*\n?/gs;

/**
 * @param {Tree} tree
 * @returns {DocumentFragment}
 */
export function buildTree(tree) {
  const fragment = document.createDocumentFragment();
  for (const node of tree) fragment.append(typeof node === "string" ? node : buildElement(node));
  return fragment;
}

/**
 * @param {TreeElement} element
 * @returns {Node}
 */
function buildElement([kind, children, value]) {
  const content = buildTree(children);
  const tag = SIMPLE.find((name) => name === kind);
  if (tag) return h(tag, {}, content);
  if (/^h[1-6]$/.test(kind)) {
    // A text's headings rank below the page's own.
    return h(
      "div",
      { class: `heading ${kind}`, role: "heading", "aria-level": Number(kind[1]) + 2 },
      content,
    );
  }
  switch (kind) {
    case "span":
      return h("span", { "data-ink": value }, content);
    case "a":
      if (!SAFE_ADDRESS.test(value)) return content;
      return h("a", { href: value, title: value, target: "_blank", rel: "noopener noreferrer" }, content);
    case "reference":
      return h("span", { class: "reference", title: value }, content);
    case "ol":
      return h("ol", { start: value || null }, content);
    case "table":
      return h("div", { class: "table" }, h("table", {}, content));
    case "th":
    case "td":
      return h(kind, { "data-align": value }, content);
    case "pre":
    case "output":
      return h("pre", { class: kind === "pre" ? "source" : "output" }, content);
    case "typed":
      return h("div", { class: "typed" }, content);
    case "checklist":
      return h("ul", { class: "checklist" }, content);
    case "item":
      return checklistItem(value, content);
    case "listing":
      return listing(Number(value), content);
    case "diff":
      return h("pre", { class: "lines" }, content);
    case "line":
    case "gap":
      return h("span", { class: `code-line is-${kind}`, "data-gutter": value }, content);
    case "same":
      return h(
        "span",
        { class: "code-line is-same", "data-gutter": "\u00a0", "data-line": value || null },
        content,
      );
    case "added":
      return h("ins", { class: "code-line", "data-gutter": "+", "data-line": value || null }, content);
    case "removed":
      return h("del", { class: "code-line", "data-gutter": "−", "data-line": value || null }, content);
    case "file":
      return h("div", { class: "changed-file" }, h("code", {}, content), h("span", { class: "pill" }, value));
    case "remark":
      return h("p", { class: "remark" }, content);
    case "attachment":
      return attachment(content.textContent ?? "", Number(value));
    case "plain":
      return plain(content.textContent ?? "");
    default:
      return content;
  }
}

/**
 * @param {number} digits Of the last line's number.
 * @param {Node} lines
 */
function listing(digits, lines) {
  const element = h("pre", { class: "lines" }, lines);
  setStyle(element, { "--gutter-width": `${Math.max(digits, 3)}ch` });
  return element;
}

/**
 * @param {string} state
 * @param {Node} content
 */
function checklistItem(state, content) {
  const mark = h("span", { class: "checklist-mark", role: "img", "aria-label": state.replace("_", " ") });
  return h("li", { "data-state": state }, mark, h("div", {}, content));
}

/**
 * Splits a long text into parts, so that the browser lays out only those in view.
 * @param {string} text
 */
function plain(text) {
  const note = h("p", { class: "remark" }, "Too long or too complex to format, so shown as plain text.");
  const parts = (text.match(PLAIN_PART) ?? []).map(plainPart);
  return h("div", {}, note, h("pre", { class: "output" }, ...parts));
}

/** @param {string} text */
function plainPart(text) {
  const part = h("span", { class: "output-part" }, text);
  setStyle(part, { "--lines": text.split("\n").length - Number(text.endsWith("\n")) });
  return part;
}

/**
 * @param {string} type
 * @param {number} bytes
 */
function attachment(type, bytes) {
  const icon = emoji(type.startsWith("image") ? "🖼️" : "📎");
  return h("span", { class: "attachment" }, icon, ` ${type} · ${size(bytes)}`);
}

/** @param {number} bytes */
function size(bytes) {
  if (bytes < 1000) return `${bytes} bytes`;
  return bytes < 999_950 ? `${(bytes / 1e3).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

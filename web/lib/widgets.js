/** Small pieces that several views share. */

import { h, setStyle } from "./dom.js";

/** @import { Child } from "./dom.js" */

const EDGE = 8;

/**
 * What a view shows in place of its content.
 * @param {string} heading
 * @param {Child[]} children
 */
export function notice(heading, ...children) {
  return h("div", { class: "notice", role: "status" }, h("strong", {}, heading), ...children);
}

/** @param {string} text */
export function spinner(text) {
  return h("div", { class: "notice", role: "status" }, h("span", { class: "spinner" }), text);
}

/**
 * What a view shows when a request has failed.
 * @param {string} heading
 * @param {string} cause
 * @param {() => void} retry
 * @param {Child[]} children
 */
export function failureNotice(heading, cause, retry, ...children) {
  return notice(heading, cause, h("button", { class: "button", onclick: retry }, "Try again"), ...children);
}

/**
 * A table of figures. Its first column is cut to fit.
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
export function table(headings, rows) {
  return h(
    "table",
    { class: "figure-table" },
    h("tr", {}, ...headings.map((heading) => h("th", { class: "label", scope: "col" }, heading))),
    ...rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell)))),
  );
}

/**
 * A decorative emoji, which screen readers skip.
 * @param {string} [symbol]
 */
export function emoji(symbol) {
  return h("span", { class: "emoji", "aria-hidden": true }, symbol);
}

/**
 * A panel that opens under a button, and closes on Esc, a click outside or a click on one of its links.
 * @param {HTMLButtonElement} button
 * @param {string} className
 * @param {() => void} [onOpen]
 */
export function popover(button, className, onOpen) {
  const panel = h("div", { class: `popover floating ${className}`, popover: "auto" });
  button.popoverTargetElement = panel;
  panel.addEventListener("beforetoggle", (event) => {
    if (/** @type {ToggleEvent} */ (event).newState !== "open") return;
    onOpen?.();
    const { bottom, right } = button.getBoundingClientRect();
    const width = Number.parseFloat(getComputedStyle(panel).width) || 0;
    const gap = Math.max(EDGE, Math.min(innerWidth - right, innerWidth - width - EDGE));
    setStyle(panel, { "--top": `${bottom + 6}px`, "--right": `${gap}px` });
  });
  panel.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("a")) panel.hidePopover();
  });
  return panel;
}

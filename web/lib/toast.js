/** A brief message that says what a key or a button did, or why it did nothing. */

import { h } from "./dom.js";

const SHOWN_MS = 2000;

/** The toast is in the page from the start, or a screen reader would not announce its first text. */
export const toast = h("div", { class: "toast", role: "status" });
let timer = 0;

/** @param {string} text */
export function say(text) {
  toast.textContent = text;
  clearTimeout(timer);
  timer = window.setTimeout(() => toast.replaceChildren(), SHOWN_MS);
}

/** Moving the keyboard focus, and keeping it through a redraw. */

import { fill } from "./dom.js";

/** @import { Child } from "./dom.js" */

/**
 * Like `fill`. If a child had the focus, the new child with the same `id` or `href` gets it.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fillKeepingFocus(element, ...children) {
  const focused = element.querySelector(":focus");
  fill(element, ...children);
  const name = ["id", "href"].find((each) => focused?.hasAttribute(each));
  const successor =
    name && element.querySelector(`[${name}="${CSS.escape(focused?.getAttribute(name) ?? "")}"]`);
  if (successor instanceof HTMLElement) successor.focus({ preventScroll: true });
}

/**
 * Moving an element takes the focus from it. This gives it back after a change that may move some.
 * @param {() => void} change
 */
export function keepingFocus(change) {
  const focused = document.activeElement;
  change();
  if (focused instanceof HTMLElement && focused !== document.activeElement)
    focused.focus({ preventScroll: true });
}

/**
 * Moves the focus among a list's links by the arrow keys, Home and End. Returns the newly focused link.
 * @param {KeyboardEvent} event
 * @param {HTMLElement} list
 * @param {string} back The key for the previous link.
 * @param {string} forward The key for the next link.
 */
export function moveFocus(event, list, back, forward) {
  if (event.altKey || event.ctrlKey || event.metaKey) return undefined;
  const links = [...list.querySelectorAll("a")];
  const at = links.findIndex((link) => link.matches(":focus"));
  const to = { [back]: at - 1, [forward]: at + 1, Home: 0, End: links.length - 1 }[event.key];
  if (to === undefined) return undefined;
  event.preventDefault();
  links[to]?.focus();
  return links[to];
}

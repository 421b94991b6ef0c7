/** Marks the words that were searched for in the message that a hit opened. */

import { escapeRegExp } from "../lib/format.js";

const MAX_MARKS = 200;

let searchText = "";

/** @param {string} text */
export function setSearchText(text) {
  searchText = text;
}

/**
 * @param {HTMLElement} element
 * @param {HTMLElement} scroller It is scrolled to the first mark, if that is out of sight.
 */
export function markMatches(element, scroller) {
  const ranges = searchText ? matchesIn(element) : [];
  CSS.highlights?.set("sought", new Highlight(...ranges));
  const first = ranges[0]?.getBoundingClientRect();
  const view = scroller.getBoundingClientRect();
  if (first && first.bottom > view.bottom) scroller.scrollTop += first.top - view.top - view.height / 2;
}

/**
 * Returns the ranges of the phrase, which may span elements and lines, with or without Markdown's marks.
 * @param {HTMLElement} element
 */
function matchesIn(element) {
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  /** @type {{ node: Node, start: number }[]} */
  const pieces = [];
  let text = "";
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    pieces.push({ node, start: text.length });
    text += node.textContent;
  }
  return [...text.matchAll(patternOf(searchText))].slice(0, MAX_MARKS).map(({ index, 0: found }) => {
    const end = index + found.length;
    const first = pieces.findLast(({ start }) => start <= index) ?? pieces[0];
    const last = pieces.findLast(({ start }) => start < end) ?? first;
    const range = new Range();
    range.setStart(first.node, index - first.start);
    range.setEnd(last.node, end - last.start);
    return range;
  });
}

/** @param {string} phrase */
function patternOf(phrase) {
  const letters = [...(phrase.replace(/[\s`*_~]/g, "") || phrase)];
  const escaped = letters.map(escapeRegExp);
  return new RegExp(escaped.join(/[^\s`*_~]/.test(phrase) ? "[\\s`*_~]*" : ""), "giu");
}

/** Marks the words that were searched for in the message that a hit opened. */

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
  const ranges = searchText ? matchesIn(element).slice(0, MAX_MARKS) : [];
  CSS.highlights?.set("sought", new Highlight(...ranges));
  const first = ranges[0]?.getBoundingClientRect();
  const view = scroller.getBoundingClientRect();
  if (first && first.bottom > view.bottom) scroller.scrollTop += first.top - view.top - view.height / 2;
}

/** @param {HTMLElement} element */
function matchesIn(element) {
  const pattern = new RegExp(searchText.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&"), "giu");
  const walker = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
  const ranges = [];
  for (let node = walker.nextNode(); node; node = walker.nextNode()) {
    for (const match of (node.textContent ?? "").matchAll(pattern)) {
      const range = new Range();
      range.setStart(node, match.index);
      range.setEnd(node, match.index + match[0].length);
      ranges.push(range);
    }
  }
  return ranges;
}

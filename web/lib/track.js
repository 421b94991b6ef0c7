/** Places bars and bands on a time axis. */

import { setAttribute, setStyle } from "./dom.js";

/** @import { Span, TimeScale } from "./time-scale.js" */

const SVG = "http://www.w3.org/2000/svg";

/** @param {number} fraction */
export function percent(fraction) {
  return `${(fraction * 100).toFixed(3)}%`;
}

/**
 * @param {HTMLElement} element
 * @param {{ left: number, width: number } | undefined} bar Without one, the element is hidden.
 */
export function placeBar(element, bar) {
  setAttribute(element, "hidden", !bar);
  if (bar) setStyle(element, { left: percent(bar.left), width: percent(bar.width) });
}

/**
 * Draws any number of spans as one SVG path. Spans within a pixel of each other are joined, so the cost
 * follows the width of the screen.
 * @param {string} className
 */
export function createBands(className) {
  const path = document.createElementNS(SVG, "path");
  const element = document.createElementNS(SVG, "svg");
  element.setAttribute("class", `bands ${className}`);
  element.setAttribute("preserveAspectRatio", "none");
  element.setAttribute("aria-hidden", "true");
  element.append(path);

  /**
   * @param {Span[]} spans In order.
   * @param {TimeScale} scale
   * @param {number} widthPx
   * @param {number} until Spans are cut at this time.
   */
  function draw(spans, scale, widthPx, until = Number.POSITIVE_INFINITY) {
    /** @type {[number, number][]} */
    const bands = [];
    for (const { start, end } of spans) {
      const left = Math.max(scale.position(start), 0) * widthPx;
      const right = Math.min(scale.position(Math.min(end, until)), 1) * widthPx;
      if (right <= left) continue;
      const last = bands.at(-1);
      if (last && left - last[1] < 1 && right - left < 3) last[1] = right;
      else bands.push([left, right]);
    }
    // Each band stops a pixel short, so that a brief call between two of them shows as a break.
    const shapes = bands.map(
      ([left, right]) =>
        `M${left.toFixed(1)} 0H${Math.max(right - 1, left + 1).toFixed(1)}V1H${left.toFixed(1)}Z`,
    );
    setAttribute(element, "viewBox", `0 0 ${widthPx} 1`);
    setAttribute(path, "d", shapes.join(""));
  }
  return { element, draw };
}

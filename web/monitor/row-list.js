/** The scrolling part of the waterfall. Only the rows in view have elements. */

import { h, keyedList, setStyle } from "../lib/dom.js";
import { clamp } from "../lib/time-scale.js";
import { createRow, ROW_PX } from "./row.js";

/** @import { Line } from "./lines.js" */
/** @import { Scene } from "./row.js" */

const SPARE_ROWS = 6;

export class RowList {
  #rows = h("div", { class: "rows", role: "rowgroup" });
  #sync = keyedList(
    this.#rows,
    (/** @type {Line} */ { call }) => call.id,
    ({ call }) => createRow(call.id),
  );
  /** @type {Line[]} */
  #lines = [];
  #top = 0;
  #height = 0;
  #mustScroll = false;

  /**
   * @param {() => void} redraw
   * @param {() => void} scrolledByUser
   */
  constructor(redraw, scrolledByUser) {
    this.element = h("div", { class: "row-scroller", tabindex: -1 }, this.#rows);
    this.element.addEventListener("scroll", () => {
      const { scrollTop, scrollHeight, clientHeight } = this.element;
      if (this.#mustScroll || scrollTop === this.#top) return; // it is the list's own scrolling
      // A window that grows pulls the end of the list down, which is not the user's doing.
      const pulled = scrollTop < this.#top && scrollTop >= scrollHeight - clientHeight - 1;
      if (Math.abs(scrollTop - this.#top) > 1 && !pulled) scrolledByUser();
      this.#top = scrollTop;
      redraw();
    });
    new ResizeObserver(() => {
      this.#height = this.element.clientHeight;
      redraw();
    }).observe(this.element);
  }

  get lines() {
    return this.#lines;
  }

  set lines(lines) {
    const before = this.#lines.length;
    this.#lines = lines;
    if (lines.length === before) return;
    setStyle(this.#rows, { height: `${lines.length * ROW_PX}px` });
    if (before > 0 && lines.length > before) return; // growing moves nothing, and asking costs a layout
    this.#top = this.element.scrollTop;
    this.#height = this.element.clientHeight;
  }

  get rowsInSight() {
    return Math.max(1, Math.floor(this.#height / ROW_PX));
  }

  get linesInSight() {
    const first = Math.ceil(this.#top / ROW_PX);
    return this.#lines.slice(first, first + this.rowsInSight);
  }

  /** @param {number} y A vertical position in the viewport. */
  lineAt(y) {
    return /** @type {Line | undefined} */ (
      this.#lines[Math.floor((y - this.#rows.getBoundingClientRect().top) / ROW_PX)]
    );
  }

  /**
   * Takes effect in the next draw, once the rows are there, so that the frame needs only one layout.
   * @param {number} top
   */
  scrollTo(top) {
    const target = clamp(top, 0, Math.max(0, this.#lines.length * ROW_PX - this.#height));
    if (Math.abs(target - this.#top) < 1) return;
    this.#top = target;
    this.#mustScroll = true;
  }

  /**
   * Scrolls a line into view: to the nearest edge if it is close by, else to the middle.
   * @param {number} at
   */
  reveal(at) {
    const y = at * ROW_PX;
    const nearest = clamp(this.#top, y + ROW_PX - this.#height, y);
    this.scrollTo(Math.abs(nearest - this.#top) > this.#height ? y - this.#height / 2 : nearest);
  }

  /**
   * @param {Scene} scene
   * @param {{ selected?: string, cursor?: string, collapsed: Set<string> }} marks
   */
  draw(scene, { selected, cursor, collapsed }) {
    const first = Math.max(0, Math.floor(this.#top / ROW_PX) - SPARE_ROWS);
    const lines = this.#lines.slice(first, first + this.rowsInSight + 2 * SPARE_ROWS);
    this.#sync(lines, (row, line, offset) => {
      const { id } = line.call;
      const state = { selected: id === selected, cursor: id === cursor, collapsed: collapsed.has(id) };
      row.draw(line, { at: first + offset, ...state }, scene);
    });
    if (!this.#mustScroll) return;
    this.#mustScroll = false;
    this.element.scrollTop = this.#top;
    this.#top = this.element.scrollTop;
  }
}

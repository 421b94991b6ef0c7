import { h, keyedList, setStyle } from "../lib/dom.js";

/** Rows this near the viewport are mounted, so that they are measured before they are seen. */
const OVERSCAN_PX = 1000;
const END_SLACK_PX = 6;
/** A revealed row is put this far down the viewport, as a share of its height. */
const REVEAL_OFFSET = 0.25;

/** @typedef {{ key: string, offset: number }} Anchor A row, and its distance from the viewport's top. */
/**
 * @typedef {object} Pin
 * @property {string} key The row that holds `element`.
 * @property {Element} element
 * @property {number} top In the window, as the list itself moves when the header above it wraps.
 */

/**
 * A scrolling list of rows of any height, of which only those near the viewport are mounted.
 * When rows change, the top row stays where it is. While `following`, the end stays in view instead.
 * An element that the reader is looking at can be pinned, and is then what stays where it is.
 * @template {{ key: string, estimate: number }} Item
 * @template {{ element: HTMLElement, draw: (item: Item) => void }} Part
 */
export class VirtualList {
  following = true;
  /** @type {readonly Item[]} */
  #items = [];
  #complete = true;
  /** @type {Map<string, number>} */
  #heights = new Map();
  /** @type {Map<string, Part>} */
  #mounted = new Map();
  /** @type {Anchor | undefined} */
  #destination;
  /** @type {Pin | undefined} */
  #pin;
  #unpinning = false;
  #scrollTop = 0;
  /** The list's size at the last update. If it is the same now, only the reader can have scrolled. */
  #lastSize = "";
  #above = h("div", { class: "spacer" });
  #rows = h("div", { class: "transcript-rows" });
  #below = h("div", { class: "spacer" });
  element = h("div", { class: "transcript", tabindex: 0 }, this.#above, this.#rows, this.#below);
  #sync;

  /**
   * @param {(item: Item) => Part} create
   * @param {() => void} onMove Called on a scroll or resize, after which `update` is due.
   */
  constructor(create, onMove) {
    this.#sync = keyedList(this.#rows, (/** @type {Item} */ item) => item.key, create);
    this.element.addEventListener("scroll", onMove, { passive: true });
    const observer = new ResizeObserver(onMove);
    observer.observe(this.element);
    observer.observe(this.#rows);
  }

  /** How far the reader could scroll up, and down. */
  get room() {
    const { scrollTop, scrollHeight, clientHeight } = this.element;
    return { above: scrollTop, below: scrollHeight - scrollTop - clientHeight };
  }

  /** The key of the row at the top. */
  get topKey() {
    return this.#anchor(this.#items)?.key;
  }

  /** @param {string} key */
  partOf(key) {
    return this.#mounted.get(key);
  }

  /** @param {Element | undefined} element */
  shows(element) {
    const box = element?.getBoundingClientRect();
    const view = this.element.getBoundingClientRect();
    return box !== undefined && box.top >= view.top && box.top + Math.min(box.height, 60) <= view.bottom;
  }

  /** @param {string} key The row to bring into view at the next update. */
  reveal(key) {
    if (this.#pin?.key === key) return;
    this.#pin = undefined;
    if (!this.shows(this.partOf(key)?.element))
      this.#destination = { key, offset: this.element.clientHeight * REVEAL_OFFSET };
  }

  /**
   * Stops following, and keeps an element where it is until the reader scrolls it away or to the end.
   * @param {Element} element
   */
  pin(element) {
    const [key] = [...this.#mounted].find(([, part]) => part.element.contains(element)) ?? [];
    if (!key) return;
    this.#pin = { key, element, top: element.getBoundingClientRect().top };
    this.following = this.#unpinning = false;
    this.#scrollTop = this.element.scrollTop;
  }

  /** Releases the pinned element after the next update. */
  unpin() {
    this.#unpinning = true;
  }

  follow() {
    this.#pin = undefined;
    this.following = true;
    this.#scrollTop = this.element.scrollTop;
  }

  /**
   * @param {readonly Item[]} items
   * @param {boolean} complete False if later items exist that are not loaded.
   */
  update(items, complete) {
    this.#noteScrolling();
    const anchor =
      this.#destination ?? this.#pinnedRow() ?? (this.following ? undefined : this.#anchor(items));
    if (this.#destination) this.following = false;
    this.#destination = undefined;
    if (this.#heights.size > 2 * items.length) {
      this.#heights = new Map(items.map((item) => [item.key, this.#height(item)]));
    }
    this.#items = items;
    this.#complete = complete;
    const hadFocus = this.#rows.contains(document.activeElement);
    // Rows that turn out shorter than estimated leave room for more.
    for (let pass = 0; pass < 4 && this.#layOut(anchor); pass++);
    if (hadFocus && !this.#rows.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    if (this.#unpinning) this.#pin = undefined;
    this.#scrollTop = this.element.scrollTop;
    this.#lastSize = this.#size;
  }

  get #size() {
    const { clientWidth, clientHeight, scrollHeight } = this.element;
    return `${clientWidth} ${clientHeight} ${scrollHeight}`;
  }

  /** Returns where the pinned element's row must be for the element to stay in place. */
  #pinnedRow() {
    const pin = this.#pin;
    const row = pin && this.partOf(pin.key)?.element;
    if (!pin || !row) return undefined;
    return { key: pin.key, offset: this.#offsetOf(row) + pin.top - pin.element.getBoundingClientRect().top };
  }

  #noteScrolling() {
    if (!this.#pin?.element.isConnected) this.#pin = undefined;
    if (this.#pin) {
      if (this.#size !== this.#lastSize || this.element.scrollTop === this.#scrollTop) return;
      this.#pin.top = this.#pin.element.getBoundingClientRect().top;
      if (this.shows(this.#pin.element) && this.room.below >= END_SLACK_PX) return;
      this.#pin = undefined;
    }
    if (this.#complete && this.room.below < END_SLACK_PX) this.following = true;
    else if (this.element.scrollTop < this.#scrollTop - 1) this.following = false;
  }

  /**
   * @param {Anchor | undefined} anchor Without one, the list is anchored at its end.
   * @returns {boolean} Whether the rows' measured height differed from the expected one.
   */
  #layOut(anchor) {
    const [first, last] = this.#range(anchor);
    const items = this.#items.slice(first, last);
    this.#mounted.clear();
    this.#sync(items, (part, item) => {
      part.draw(item);
      this.#mounted.set(item.key, part);
    });
    setStyle(this.#above, { height: `${this.#total(this.#items.slice(0, first))}px` });
    setStyle(this.#below, { height: `${this.#total(this.#items.slice(last))}px` });
    const expected = this.#total(items);
    for (const [key, { element: row }] of this.#mounted)
      this.#heights.set(key, row.getBoundingClientRect().height);
    this.#restore(anchor);
    return Math.abs(this.#total(items) - expected) > 1;
  }

  /** @param {Anchor | undefined} anchor */
  #restore(anchor) {
    const row = anchor && this.partOf(anchor.key)?.element;
    const drift = anchor && row ? this.#offsetOf(row) - anchor.offset : this.room.below;
    // With native scroll anchoring there is no drift, so a scroll in progress is not disturbed.
    if (Math.abs(drift) >= 1) this.element.scrollTop += drift;
  }

  /** @param {Anchor | undefined} anchor */
  #range(anchor) {
    const items = this.#items;
    const at = items.findIndex((item) => item.key === anchor?.key);
    const { clientHeight } = this.element;
    const [start, offset] = anchor && at >= 0 ? [at, anchor.offset] : [items.length, clientHeight];
    let last = start;
    let bottom = offset;
    while (last < items.length && bottom < clientHeight + OVERSCAN_PX) bottom += this.#height(items[last++]);
    let first = start;
    let top = offset + Math.max(0, clientHeight - bottom);
    while (first > 0 && top > -OVERSCAN_PX) top -= this.#height(items[--first]);
    return [first, last];
  }

  /**
   * Returns the topmost row in view that is also among `items`.
   * @param {readonly Item[]} items
   * @returns {Anchor | undefined}
   */
  #anchor(items) {
    const staying = items === this.#items ? undefined : new Set(items.map((item) => item.key));
    for (const [key, { element: row }] of this.#mounted) {
      const { top, bottom } = row.getBoundingClientRect();
      const view = this.element.getBoundingClientRect();
      if (bottom > view.top && top < view.bottom && staying?.has(key) !== false) {
        return { key, offset: top - view.top };
      }
    }
    // The scroll bar was dragged past all mounted rows.
    let offset = this.#offsetOf(this.#above);
    for (const item of this.#items) {
      if (offset + this.#height(item) > 0 && staying?.has(item.key) !== false)
        return { key: item.key, offset };
      offset += this.#height(item);
    }
    return undefined;
  }

  /** @param {Element} element */
  #offsetOf(element) {
    return element.getBoundingClientRect().top - this.element.getBoundingClientRect().top;
  }

  /** @param {Item | undefined} item */
  #height(item) {
    return item ? (this.#heights.get(item.key) ?? item.estimate) : 0;
  }

  /** @param {readonly Item[]} items */
  #total(items) {
    return items.reduce((sum, item) => sum + this.#height(item), 0);
  }
}

/** Maps times to positions for rulers, bars and tooltips. A position is a fraction of the axis's width. */

import { DAY, duration, elapsed, HOUR, MINUTE, SECOND } from "./format.js";

/** @typedef {{ start: number, end: number }} Span */

/**
 * @typedef {object} ScaleOptions
 * @property {Span} [window] The part that is zoomed to.
 * @property {Span[]} [idle] Spans to fold if they are long. They are in order and do not overlap.
 */

/** @typedef {(span: Span, options: ScaleOptions) => TimeScale} CreateScale The scale must cover `span`. */

const MIN_BAR = 0.005;
const MIN_WINDOW_MS = 10;
const TICK_PX = 90;
const STEPS = [
  ...[1, 2, 5, 10, 20, 50, 100, 200, 500],
  ...[1, 2, 5, 10, 20, 30].map((count) => count * SECOND),
  ...[1, 2, 5, 10, 20, 30].map((count) => count * MINUTE),
  ...[1, 2, 3, 6, 12].map((count) => count * HOUR),
];

/** A fold is drawn as long as this share of the busy time. */
const FOLD_SHARE = 0.025;
/** All folds together are drawn no longer than this share of it. */
const FOLDS_SHARE = 0.3;
const MIN_FOLD_MS = SECOND;

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

export class TimeScale {
  /** @type {(Span & { at: number })[]} The folded spans, each with its start in folded time. */
  folds = [];
  #foldLength = 0;
  #length;
  #from;
  #width;

  /**
   * @param {Span} whole
   * @param {ScaleOptions} options
   */
  constructor(whole, { window = whole, idle = [] } = {}) {
    this.whole = whole;
    this.#fold(idle);
    this.#length = this.#folded(whole.end);
    this.#from = this.#folded(window.start);
    // A span of no length still needs a width: everything then sits at the left edge.
    this.#width = this.#folded(window.end) - this.#from || 1;
  }

  /** The time that the whole width stands for, with folds at their drawn length. */
  get visibleMs() {
    return this.#width;
  }

  /** @param {number} ts */
  position(ts) {
    return (this.#folded(ts) - this.#from) / this.#width;
  }

  /** @param {number} position */
  timeAt(position) {
    return this.#unfolded(this.#from + position * this.#width);
  }

  /**
   * Returns where a bar lies, clipped to the window, or nothing if it is outside.
   * @param {number} start
   * @param {number} end
   */
  bar(start, end) {
    const [from, to] = [this.position(start), this.position(end)];
    if (to < 0 || from > 1) return undefined;
    const left = Math.max(from, 0);
    return { left, width: Math.max(Math.min(to, 1) - left, MIN_BAR) };
  }

  /**
   * Returns the ticks for a ruler, labelled with the time since the start.
   * @param {number} widthPx
   */
  ticks(widthPx) {
    const count = Math.max(3, Math.floor(widthPx / TICK_PX));
    const least = this.#width / count;
    const step = STEPS.find((size) => size >= least) ?? Math.ceil(least / DAY) * DAY;
    // Folded time has no even steps, so its ticks are evenly spaced and labelled with the time they fall on.
    const first = Math.ceil(this.#from / step) * step;
    const offsets = Array.from({ length: count + 1 }, (_, at) =>
      this.folds.length ? Math.round(this.timeAt(at / count) - this.whole.start) : first + at * step,
    );
    return [...new Set(offsets)]
      .filter((offset) => this.whole.start + offset <= this.whole.end)
      .map((offset) => ({
        position: this.position(this.whole.start + offset),
        label: tickLabel(offset, step),
      }))
      .filter(({ position }) => position > -0.01 && position <= 1);
  }

  /**
   * Returns the window between two positions, kept inside the whole span, or nothing if it is all of that.
   * @param {number} left
   * @param {number} right
   * @returns {Span | undefined}
   */
  windowBetween(left, right) {
    const width = Math.max((right - left) * this.#width, MIN_WINDOW_MS);
    if (width >= this.#length * 0.999) return undefined;
    const from = clamp(this.#from + ((left + right) / 2) * this.#width - width / 2, 0, this.#length - width);
    return { start: this.#unfolded(from), end: this.#unfolded(from + width) };
  }

  /**
   * @param {number} factor A factor above 1 zooms in.
   * @param {number} anchor The position that stays where it is.
   */
  zoomed(factor, anchor) {
    const share = Math.max(1 / factor, MIN_WINDOW_MS / this.#width);
    return this.windowBetween(anchor - anchor * share, anchor + (1 - anchor) * share);
  }

  /** @param {number} distance */
  panned(distance) {
    return this.windowBetween(distance, 1 + distance);
  }

  /** @param {Span[]} idle */
  #fold(idle) {
    const { start, end } = this.whole;
    const long = idle
      .map((span) => ({ start: span.start, end: Math.min(span.end, end) }))
      .filter((span) => span.end - span.start >= MIN_FOLD_MS);
    const busy = long.reduce((rest, span) => rest - (span.end - span.start), end - start);
    this.#foldLength = Math.max(1, busy * Math.min(FOLD_SHARE, FOLDS_SHARE / long.length));
    let saved = 0;
    for (const span of long) {
      if (span.end - span.start < 2 * this.#foldLength) continue;
      this.folds.push({ ...span, at: span.start - start - saved });
      saved += span.end - span.start - this.#foldLength;
    }
  }

  /** @param {number} ts */
  #folded(ts) {
    const time = clamp(ts, this.whole.start, this.whole.end);
    const fold = lastWhere(this.folds, ({ start }) => start <= time);
    if (!fold) return time - this.whole.start;
    if (time >= fold.end) return fold.at + this.#foldLength + (time - fold.end);
    return fold.at + ((time - fold.start) / (fold.end - fold.start)) * this.#foldLength;
  }

  /** @param {number} folded */
  #unfolded(folded) {
    const fold = lastWhere(this.folds, ({ at }) => at <= folded);
    if (!fold) return this.whole.start + folded;
    const into = folded - fold.at;
    if (into >= this.#foldLength) return fold.end + into - this.#foldLength;
    return fold.start + (into / this.#foldLength) * (fold.end - fold.start);
  }
}

/** @type {CreateScale} Returns the scale that a span fills exactly. */
export const fittedScale = (span, options) => new TimeScale(span, options);

/**
 * Returns a function that gives the scale of the last `ms` before a moment.
 * @param {number} ms
 * @returns {(now: number) => TimeScale}
 */
export function trailingScale(ms) {
  return (now) => new TimeScale({ start: now - ms, end: now });
}

/**
 * Returns the parts of `whole` that none of the spans covers.
 * @param {Span} whole
 * @param {Span[]} spans
 */
export function gapsBetween(whole, spans) {
  const gaps = [];
  let covered = whole.start;
  for (const { start, end } of [
    ...spans.toSorted((a, b) => a.start - b.start),
    { ...whole, start: whole.end },
  ]) {
    const until = Math.min(start, whole.end);
    if (until > covered) gaps.push({ start: covered, end: until });
    covered = Math.max(covered, end);
  }
  return gaps;
}

/**
 * Formats an offset with just enough digits to tell one tick from the next.
 * @param {number} offset
 * @param {number} step
 */
function tickLabel(offset, step) {
  if (offset === 0) return "0";
  if (offset < SECOND) return duration(offset);
  if (step >= MINUTE || (step >= SECOND && offset < HOUR)) return elapsed(offset);
  const digits = step >= SECOND ? 0 : step >= 100 ? 1 : 3;
  const seconds = `${Number(((offset % MINUTE) / SECOND).toFixed(digits))}s`;
  return offset < MINUTE ? seconds : `${elapsed(offset - (offset % MINUTE))} ${seconds}`;
}

/**
 * Finds the last item that passes `test`, by binary search. All items that pass must come first.
 * @template Item
 * @param {Item[]} items
 * @param {(item: Item) => boolean} test
 * @returns {Item | undefined}
 */
function lastWhere(items, test) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (test(items[middle])) low = middle + 1;
    else high = middle;
  }
  return items[low - 1];
}

/** Zooming and panning the waterfall, by wheel, pinch, drag, key and button. */

import { h } from "../lib/dom.js";
import { clamp } from "../lib/time-scale.js";
import { placeBar } from "../lib/track.js";

/** @import { Span, TimeScale } from "../lib/time-scale.js" */

const STEP = 2;
const PAN_STEP = 0.2;
const WHEEL_PX_PER_STEP = 200;
const DRAG_PX = 5;

export class Zoom {
  /** @type {Span | undefined} The part of the run that is shown, or nothing for all of it. */
  window;
  #scaleFor;
  #changed;
  #defaultAnchor;

  /**
   * @param {(window: Span | undefined) => TimeScale} scaleFor
   * @param {() => void} changed
   * @param {() => number | undefined} defaultAnchor The time that keys and buttons zoom around.
   */
  constructor(scaleFor, changed, defaultAnchor) {
    this.#defaultAnchor = defaultAnchor;
    this.#scaleFor = scaleFor;
    this.#changed = changed;
  }

  get #scale() {
    return this.#scaleFor(this.window);
  }

  /** @param {Span} [window] */
  set(window) {
    this.window = window;
    this.#changed();
  }

  /**
   * @param {number} steps Positive steps zoom in.
   * @param {number} [anchor] The position that stays where it is.
   */
  by(steps, anchor) {
    const scale = this.#scale;
    const ts = anchor === undefined ? this.#defaultAnchor() : undefined;
    const position = anchor ?? (ts === undefined ? 0.5 : scale.position(ts));
    this.set(scale.zoomed(STEP ** steps, clamp(position, 0, 1)));
  }

  /**
   * Pans to a span, unless some of it is in view.
   * @param {Span} span
   */
  include({ start, end }) {
    const scale = this.#scale;
    if (this.window && !scale.bar(start, end)) this.window = scale.panned(scale.position(start) - PAN_STEP);
  }

  /**
   * @param {KeyboardEvent} event
   * @returns {boolean} Whether it was one of the zoom's keys.
   */
  pressed({ key, shiftKey }) {
    if (key === "+" || key === "=") this.by(1);
    else if (key === "-") this.by(-1);
    else if (key === "0") this.set();
    else if (shiftKey && key === "ArrowLeft") this.set(this.#scale.panned(-PAN_STEP));
    else if (shiftKey && key === "ArrowRight") this.set(this.#scale.panned(PAN_STEP));
    else return false;
    return true;
  }

  /**
   * @param {HTMLElement} grid
   * @param {HTMLElement} ruler It is as wide as the time axis. Dragging over it picks the span to zoom to.
   */
  listen(grid, ruler) {
    /** @param {MouseEvent} event */
    const positionOf = ({ clientX }) => (clientX - ruler.getBoundingClientRect().left) / ruler.clientWidth;
    const selection = h("span", { class: "ruler-selection", hidden: true });
    ruler.append(selection);
    ruler.title = "Drag to zoom, double-click to fit. Ctrl and the wheel zoom too.";
    ruler.addEventListener("dblclick", () => this.set());

    grid.addEventListener(
      "wheel",
      (event) => {
        const sideways = event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY);
        if (event.ctrlKey || event.metaKey) this.by(-event.deltaY / WHEEL_PX_PER_STEP, positionOf(event));
        else if (sideways && this.window)
          this.set(this.#scale.panned((event.deltaX || event.deltaY) / ruler.clientWidth));
        else return;
        event.preventDefault();
      },
      { passive: false },
    );

    grid.addEventListener("pointerdown", (down) => {
      const scale = this.#scale;
      const from = positionOf(down);
      if (down.button !== 0 || from < 0 || from > 1) return;
      /** @param {MouseEvent} event */
      const range = (event) => [from, clamp(positionOf(event), 0, 1)].sort((a, b) => a - b);
      if (ruler.contains(/** @type {Node} */ (down.target))) {
        drag(grid, down, (event) => {
          const [left, right] = range(event);
          const done = event.type !== "pointermove";
          placeBar(selection, done ? undefined : { left, width: right - left });
          if (event.type === "pointerup") this.set(scale.windowBetween(left, right));
        });
      } else if (this.window) {
        drag(grid, down, (event) => {
          if (event.type === "pointermove") this.set(scale.panned(from - positionOf(event)));
        });
      }
    });
  }
}

/**
 * Tracks a drag, which begins once the pointer has moved too far for a click.
 * @param {HTMLElement} surface
 * @param {PointerEvent} down
 * @param {(event: PointerEvent) => void} follow Gets each move, and then the end.
 */
function drag(surface, down, follow) {
  const ended = new AbortController();
  let dragging = false;
  /** @param {PointerEvent} event */
  const handle = (event) => {
    if (event.type !== "pointermove") {
      ended.abort();
    } else if (!dragging && Math.abs(event.clientX - down.clientX) > DRAG_PX) {
      dragging = true;
      // The click that ends a captured drag goes to the surface, and so selects no row.
      surface.setPointerCapture(down.pointerId);
    }
    if (dragging) follow(event);
  };
  for (const type of /** @type {const} */ (["pointermove", "pointerup", "pointercancel"])) {
    addEventListener(type, handle, { signal: ended.signal });
  }
}

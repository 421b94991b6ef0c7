/** One run as a grid: the ruler, the Model lane, and a row for each call. */

import { callEnd, runEnd } from "../data/timing.js";
import { waitSpans } from "../data/waits.js";
import { now } from "../lib/clock.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { clamp } from "../lib/time-scale.js";
import { createBands } from "../lib/track.js";
import { createCompactions } from "./compactions.js";
import { ancestorsOf, linesOf, shownLines } from "./lines.js";
import { HEAD_ROWS, ROW_PX } from "./row.js";
import { RowList } from "./row-list.js";
import { createRuler } from "./ruler.js";
import { idleSpans, modelSpans } from "./run-time.js";
import { createTooltip } from "./tooltip.js";
import { Zoom } from "./zoom.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Run } from "../data/types.js" */
/** @import { CreateScale, Span } from "../lib/time-scale.js" */
/** @import { Filter, Line } from "./lines.js" */

/**
 * @typedef {object} Callbacks What the waterfall asks of the view around it.
 * @property {() => void} redraw
 * @property {() => void} pin Stops following the agent, as the user has scrolled, zoomed or picked a row.
 * @property {(callId: string, replace: boolean) => void} select
 */

export class Waterfall {
  /** @type {Line[]} All of the run's lines, shown or not. */
  lines = [];
  /** @type {string | undefined} */
  selected;
  /** @type {string | undefined} The line that the keys act on. */
  #cursor;
  /** @type {Set<string>} */
  #collapsed = new Set();
  /** @type {Filter} */
  #filter = { text: "", family: "", status: "" };
  /** @type {Run | undefined} */
  #run;
  /** @type {Record<"model" | "idle", Span[]>} */
  #spans = { model: [], idle: [] };
  /** @type {{ x: number, y: number } | undefined} */
  #pointer;
  #widthPx = 1;
  #ruler = createRuler();
  #model = createBands("model");
  #waits = createBands("waiting");
  #inferredWaits = createBands("waiting inferred");
  #compactions = createCompactions();
  #modelTime = h("span", { class: "row-time", role: "gridcell" });
  #tooltip = createTooltip();
  #session;
  #createScale;
  #callbacks;

  /**
   * @param {OpenSession} session
   * @param {CreateScale} createScale
   * @param {Callbacks} callbacks
   */
  constructor(session, createScale, callbacks) {
    this.#session = session;
    this.#createScale = createScale;
    this.#callbacks = callbacks;
    this.list = new RowList(callbacks.redraw, callbacks.pin);
    this.zoom = new Zoom(
      (window) => this.#scale(now(), window),
      () => this.#zoomed(),
      () => this.#zoomAnchor(),
    );
    this.element = h(
      "div",
      { class: "waterfall", role: "treegrid", "aria-label": "Tool calls", tabindex: 0 },
      this.#ruler.backdrop,
      this.#createHead(),
      this.list.element,
      this.#tooltip.element,
    );
    this.#listen();
  }

  /**
   * Computes what does not change from frame to frame.
   * @param {Run} run
   * @param {Filter} filter
   * @param {boolean} folding
   */
  load(run, filter, folding) {
    const { rows } = this.#session;
    if (run.id !== this.#run?.id) {
      this.zoom.window = undefined;
      this.#cursor = undefined;
      this.list.scrollTo(0);
    }
    this.#run = run;
    this.#filter = filter;
    this.lines = linesOf(this.#session, run);
    const hasLongNames = this.lines.some(({ call }) => call.mcp_server);
    setAttribute(this.element, "data-long-names", hasLongNames);
    this.#spans = { model: modelSpans(rows, run), idle: folding ? idleSpans(rows, run, this.lines) : [] };
    this.#showLines();
  }

  /** @param {string} id */
  isFilteredOut(id) {
    /** @param {Line} line */
    const isIt = ({ call }) => call.id === id;
    return this.lines.some(isIt) && !shownLines(this.lines, this.#filter, new Set()).some(isIt);
  }

  /**
   * Expands a call's ancestors, and scrolls and pans to it.
   * @param {string} id
   * @returns {boolean} Whether that call is one of this run's lines.
   */
  reveal(id) {
    const line = this.lines.find(({ call }) => call.id === id);
    if (!line) return false;
    for (const { call } of ancestorsOf(line)) this.#collapsed.delete(call.id);
    this.#showLines();
    this.#cursor = id;
    this.zoom.include(this.#spanOf(line));
    if (this.list.lines.includes(line)) this.list.reveal(this.list.lines.indexOf(line));
    return true;
  }

  /**
   * @param {Run} run The run that was last loaded.
   * @param {number} now
   * @param {number} modelMs
   */
  draw(run, now, modelMs) {
    const { rows } = this.#session;
    const scale = this.#scale(now, this.zoom.window);
    const scene = { rows, run, scale, now, widthPx: this.#widthPx };
    const pointed = this.#pointer && this.list.lineAt(this.#pointer.y);
    this.#ruler.draw(scale, this.#widthPx);
    const end = runEnd(rows, run, now);
    this.#model.draw(this.#spans.model, scale, this.#widthPx, end);
    const { recorded = [], inferred = [] } = Object.groupBy(waitSpans(rows, run), (wait) =>
      wait.inferred ? "inferred" : "recorded",
    );
    this.#waits.draw(recorded, scale, this.#widthPx, end);
    this.#inferredWaits.draw(inferred, scale, this.#widthPx, end);
    this.#compactions.draw(run, scale, end);
    setText(this.#modelTime, duration(modelMs));
    this.list.draw(scene, { selected: this.selected, cursor: this.#cursor, collapsed: this.#collapsed });
    this.#tooltip.draw(pointed?.heading ? undefined : pointed?.call, this.#pointer ?? { x: 0, y: 0 }, scene);
    setAttribute(this.element, "aria-activedescendant", this.#cursor ? `row-${this.#cursor}` : null);
    setAttribute(this.element, "data-zoomed", Boolean(this.zoom.window));
    setAttribute(this.element, "data-folded", scale.folds.length > 0);
    return scene;
  }

  /**
   * @param {number} now
   * @param {Span | undefined} window
   */
  #scale(now, window) {
    const run = this.#run;
    const whole = run
      ? { start: run.start_ts, end: runEnd(this.#session.rows, run, now) }
      : { start: now, end: now };
    return this.#createScale(whole, { window, idle: this.#spans.idle });
  }

  #showLines() {
    const lines = shownLines(this.lines, this.#filter, this.#collapsed);
    setAttribute(this.element, "aria-rowcount", HEAD_ROWS + lines.length);
    setAttribute(this.element, "data-empty", lines.length === 0);
    this.list.lines = lines;
  }

  /** @param {Line} line */
  #spanOf({ call }) {
    return { start: call.start_ts, end: callEnd(this.#session.rows, call, now()) };
  }

  /** Returns the lines whose bars lie in the part of the run that is shown. */
  #linesInWindow() {
    const scale = this.#scale(now(), this.zoom.window);
    return this.list.lines.filter((line) => {
      const { start, end } = this.#spanOf(line);
      return scale.bar(start, end);
    });
  }

  /** Returns the time to zoom around: the start of the cursor's bar, or else the bar nearest the middle. */
  #zoomAnchor() {
    const scale = this.#scale(now(), this.zoom.window);
    const lines = this.#linesInWindow();
    const current = lines.find(({ call }) => call.id === this.#cursor);
    if (current && scale.position(current.call.start_ts) >= 0) return current.call.start_ts;
    const { start: from, end: to } = this.zoom.window ?? scale.whole;
    const middle = (from + to) / 2;
    return lines
      .map((line) => this.#spanOf(line))
      .map(({ start, end }) => clamp(middle, start, end))
      .sort((a, b) => Math.abs(a - middle) - Math.abs(b - middle))[0];
  }

  /** After a zoom, scrolls to the first bar in the window if no row in sight has one. */
  #zoomed() {
    const lines = this.#linesInWindow();
    const inSight = new Set(this.list.linesInSight);
    const isBlank = lines.length > 0 && !lines.some((line) => inSight.has(line));
    if (isBlank) this.list.scrollTo(this.list.lines.indexOf(lines[0]) * ROW_PX);
    this.#touched();
  }

  #touched() {
    this.#callbacks.pin();
    this.#callbacks.redraw();
  }

  #createHead() {
    return h(
      "div",
      { class: "waterfall-head", role: "rowgroup" },
      h(
        "div",
        { class: "row headings", role: "row" },
        h("span", { role: "columnheader" }, "Tool"),
        this.#ruler.element,
        h("span", { class: "row-time", role: "columnheader" }, "Time"),
      ),
      h(
        "div",
        { class: "row model-lane", role: "row" },
        h("span", { role: "gridcell" }, "Model"),
        h(
          "span",
          { class: "track", role: "gridcell" },
          this.#model.element,
          this.#waits.element,
          this.#inferredWaits.element,
          this.#compactions.element,
        ),
        this.#modelTime,
      ),
    );
  }

  #listen() {
    const scroller = this.list.element;
    this.zoom.listen(this.element, this.#ruler.element);
    new ResizeObserver(() => {
      this.#widthPx = this.#ruler.element.clientWidth || 1;
      this.#callbacks.redraw();
    }).observe(this.#ruler.element);
    scroller.addEventListener("click", (event) => this.#clicked(event));
    scroller.addEventListener("focus", () => this.element.focus({ preventScroll: true }));
    for (const type of /** @type {const} */ (["pointermove", "pointerleave", "pointerdown"])) {
      scroller.addEventListener(type, ({ pointerType, buttons, clientX: x, clientY: y }) => {
        this.#pointer = type === "pointermove" && pointerType === "mouse" && !buttons ? { x, y } : undefined;
        this.#callbacks.redraw();
      });
    }
    this.element.addEventListener("keydown", (event) => {
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      const at = this.list.lines.findIndex(({ call }) => call.id === this.#cursor);
      const handled = this.zoom.pressed(event) || this.#pressed(event.key, at);
      if (handled) event.preventDefault();
    });
  }

  /** @param {MouseEvent} event */
  #clicked({ target }) {
    if (!(target instanceof HTMLElement)) return;
    const id = target.closest("[data-row-id]")?.getAttribute("data-row-id");
    if (!id) return;
    if (target.matches(".twisty")) this.#collapse(id, !this.#collapsed.has(id));
    else this.#activate(this.lines.find(({ call }) => call.id === id));
  }

  /**
   * Opens a call's details. A heading has none, so it folds or unfolds.
   * @param {Line | undefined} line
   */
  #activate(line) {
    if (line?.heading) this.#collapse(line.call.id, !this.#collapsed.has(line.call.id));
    else if (line) this.#callbacks.select(line.call.id, false);
  }

  /**
   * @param {string} key
   * @param {number} at The cursor's line, or -1.
   */
  #pressed(key, at) {
    const { lines, rowsInSight: page } = this.list;
    const moves = {
      ArrowDown: at + 1,
      ArrowUp: at - 1,
      PageDown: at + page,
      PageUp: at - page,
      Home: 0,
      End: lines.length,
    };
    const line = lines[at];
    if (key in moves)
      this.#moveTo(lines[clamp(moves[/** @type {keyof typeof moves} */ (key)], 0, lines.length - 1)]);
    else if (!line) return false;
    else if (key === "Enter" || key === " ") this.#activate(line);
    else if (key === "ArrowRight") this.#collapse(line.call.id, false);
    else if (key !== "ArrowLeft") return false;
    else if (line.hasChildren && !this.#collapsed.has(line.call.id)) this.#collapse(line.call.id, true);
    else this.#moveTo(line.parent);
    return true;
  }

  /** @param {Line | undefined} line */
  #moveTo(line) {
    if (!line) return;
    this.reveal(line.call.id);
    if (this.selected && !line.heading) this.#callbacks.select(line.call.id, true);
    this.#touched();
  }

  /**
   * @param {string} id
   * @param {boolean} collapsed
   */
  #collapse(id, collapsed) {
    if (collapsed) this.#collapsed.add(id);
    else this.#collapsed.delete(id);
    this.#showLines();
    this.#callbacks.redraw();
  }
}

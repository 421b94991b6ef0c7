/**
 * The page's one frame scheduler. A part is drawn only when it asks to be.
 * A hidden tab gets no animation frames, so it draws nothing and catches up when it is shown.
 */

import { now } from "./clock.js";

/** A draw function with a running timer returns this, which is short enough that no second is skipped. */
export const TICK_MS = 250;

/** @type {Set<(now: number) => void>} */
const due = new Set();

/** @param {(now: number) => void} job */
function schedule(job) {
  if (due.size === 0) requestAnimationFrame(runFrame);
  due.add(job);
}

function runFrame() {
  const jobs = [...due];
  due.clear();
  const time = now();
  for (const job of jobs) {
    try {
      job(time);
    } catch (error) {
      reportError(error);
    }
  }
}

/**
 * @param {(now: number) => number | undefined | void} draw Gets the server's time. It may return the
 *   milliseconds after which it wants to be drawn again.
 * @param {AbortSignal} [signal] Once it is aborted, `draw` is never called again.
 * @returns {() => void} Asks for a draw. Any number of requests make one, in the next frame.
 */
export function scheduleDraw(draw, signal) {
  let timer = 0;
  const request = () => schedule(job);
  /** @param {number} time */
  function job(time) {
    clearTimeout(timer);
    if (signal?.aborted) return;
    const delay = draw(time);
    if (typeof delay === "number") timer = window.setTimeout(request, delay);
  }
  return request;
}

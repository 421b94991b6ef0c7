import { callEnd, isGrowing } from "../data/timing.js";
import { duration, elapsed } from "../lib/format.js";
import { statusLook, statusOf } from "../lib/looks.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Call } from "../data/types.js" */

/** How often a timer is drawn, so that it never skips a second. */
export const TICK_MS = 250;

/**
 * How a call stands, in words. One that never ended and is not running has no time: none is known.
 * @param {Rows} rows
 * @param {Call} call
 * @param {number} now
 */
export function callState(rows, call, now) {
  const ticking = isGrowing(rows, call);
  const ms = callEnd(rows, call, now) - call.start_ts;
  const known = call.end_ts === null ? "" : `${call.approximate ? "~" : ""}${duration(ms)}`;
  const state = { name: statusOf(call), ...statusLook(call), ticking, time: ticking ? elapsed(ms) : known };
  if (call.status !== "open") return state;
  if (!ticking) return { ...state, name: "unanswered", mark: "?", label: "no result", tone: "muted" };
  const waits = rows.runs.get(call.run_id)?.waits ?? [];
  if (waits.some((wait) => wait.call_id === call.id && wait.end_ts === null)) {
    return { ...state, name: "waiting", mark: "◆", label: "waiting for you", tone: "warn" };
  }
  return { ...state, mark: "●" };
}

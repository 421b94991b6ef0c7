/** When a run or a call waited for the person. A wait that still lasts ends at infinity. */

import { isLive } from "./timing.js";

/** @import { Span } from "../lib/time-scale.js" */
/** @import { Rows } from "./rows.js" */
/** @import { Call, Run } from "./types.js" */

/**
 * @param {Rows} rows
 * @param {Run | undefined} run
 * @returns {(Span & { callId: string | null, inferred: boolean })[]}
 */
export function waitSpans(rows, run) {
  if (!run) return [];
  const lasting = isLive(rows, run) ? Number.POSITIVE_INFINITY : run.end_ts;
  return run.waits.map((wait) => ({
    callId: wait.call_id,
    inferred: wait.inferred,
    start: wait.start_ts,
    end: wait.end_ts ?? lasting,
  }));
}

/**
 * @param {Rows} rows
 * @param {Call} call
 * @param {Run} [shown] The run on screen. The waits of a subagent's call may be recorded there instead.
 */
export function waitsFor(rows, call, shown) {
  /** @param {Run | undefined} run */
  const within = (run) => waitSpans(rows, run).filter(({ callId }) => callId === call.id);
  const own = within(rows.runs.get(call.run_id));
  return own.length ? own : within(shown);
}

/**
 * @param {Span[]} waits
 * @param {number} until
 */
export function timeWaited(waits, until) {
  return waits.reduce((sum, { start, end }) => sum + Math.max(0, Math.min(end, until) - start), 0);
}

/**
 * @param {(Span & { inferred: boolean })[]} waits
 * @param {number} until
 */
export function timeInferred(waits, until) {
  return timeWaited(
    waits.filter(({ inferred }) => inferred),
    until,
  );
}

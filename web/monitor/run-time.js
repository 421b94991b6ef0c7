/** Where a run's time went. Spans that are still growing end at infinity, and are clipped when drawn. */

import { callEnd, isLive } from "../data/timing.js";
import { waitSpans, waitsFor } from "../data/waits.js";
import { MINUTE } from "../lib/format.js";
import { gapsBetween } from "../lib/time-scale.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Call, Run } from "../data/types.js" */
/** @import { Span } from "../lib/time-scale.js" */
/** @import { Line } from "./lines.js" */

const OPEN = Number.POSITIVE_INFINITY;

/**
 * The server counts up to a run's last activity. This adds the time since, by the same rules.
 * @param {Run["time"]} time
 * @param {Rows} rows
 * @param {Run} run
 * @param {number} now
 * @returns {Run["time"]}
 */
export function withOpenTail(time, rows, run, now) {
  const tail = isLive(rows, run) ? Math.max(0, now - run.end_ts) : 0;
  if (tail === 0) return time;
  if (run.waits.some((wait) => wait.end_ts === null)) return { ...time, waiting_ms: time.waiting_ms + tail };
  const calls = rows.calls.of(run.id);
  const holder =
    calls.find((call) => call.status === "open") ??
    calls.find((call) => call.family === "subagent" && call.background?.status === "open");
  if (!holder) return { ...time, model_ms: time.model_ms + tail };
  return {
    ...time,
    tools_ms: { ...time.tools_ms, [holder.family]: (time.tools_ms[holder.family] ?? 0) + tail },
  };
}

/**
 * Returns the span from a call's request to its result, without its background work.
 * @param {Rows} rows
 * @param {Call} call
 * @returns {Span}
 */
function ownSpan(rows, call) {
  return { start: call.start_ts, end: call.end_ts ?? callEnd(rows, call, OPEN) };
}

/**
 * Returns the model's spans: those in which the run waited for no person, tool or subagent.
 * @param {Rows} rows
 * @param {Run} run
 */
export function modelSpans(rows, run) {
  const calls = rows.calls.of(run.id);
  const own = calls.map((call) => ownSpan(rows, call));
  const delegated = calls
    .filter((call) => call.family === "subagent" && call.background)
    .map((call) => {
      // The model goes on beside a background subagent, at least until its own last call.
      const end = callEnd(rows, call, OPEN);
      return { start: own.findLast((span) => span.start < end)?.end ?? end, end };
    })
    .filter(({ start, end }) => start < end);
  return gapsBetween({ start: run.start_ts, end: OPEN }, [...own, ...delegated, ...waitSpans(rows, run)]);
}

/**
 * Returns the spans in which no call was busy, at any depth. A call counts as busy for its first minute,
 * and not while it waits for approval.
 * @param {Rows} rows
 * @param {Run} run
 * @param {Line[]} lines
 */
export function idleSpans(rows, run, lines) {
  const busy = lines
    .filter((line) => !line.hasChildren)
    .flatMap(({ call }) => {
      const span = ownSpan(rows, call);
      const waits = waitsFor(rows, call, run);
      return waits.length ? gapsBetween(span, waits) : [span];
    })
    .map(({ start, end }) => ({ start, end: Math.min(end, start + MINUTE) }));
  return gapsBetween({ start: run.start_ts, end: OPEN }, busy);
}

/** Where a run's time went. Spans that are still growing end at infinity, and are clipped when drawn. */

import { callEnd, runEnd } from "../data/timing.js";
import { waitSpans, waitsFor } from "../data/waits.js";
import { MINUTE } from "../lib/format.js";
import { gapsBetween } from "../lib/time-scale.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Call, Run } from "../data/types.js" */
/** @import { Span } from "../lib/time-scale.js" */
/** @import { Line } from "./lines.js" */

const OPEN = Number.POSITIVE_INFINITY;

/**
 * Returns a run's time up to now. The server counts up to its last activity, and `ongoing` gets the rest.
 * @param {Rows} rows
 * @param {Run} run
 * @param {number} now
 * @returns {Run["time"]}
 */
export function timeSoFar(rows, run, now) {
  const { time, ongoing } = run;
  const tail = runEnd(rows, run, now) - run.end_ts;
  if (!ongoing) return time;
  if (ongoing === "model") return { ...time, model_ms: time.model_ms + tail };
  if (ongoing === "waiting") return { ...time, waiting_ms: time.waiting_ms + tail };
  return { ...time, tools_ms: { ...time.tools_ms, [ongoing]: (time.tools_ms[ongoing] ?? 0) + tail } };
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
  const taken = [
    ...rows.calls.of(run.id).map((call) => ownSpan(rows, call)),
    ...run.delegated.map(({ start_ts: start, end_ts: end }) => ({ start, end })),
    ...waitSpans(rows, run),
  ];
  if (run.ongoing !== "model") taken.push({ start: run.end_ts, end: OPEN });
  return gapsBetween({ start: run.start_ts, end: OPEN }, taken);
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

import { callEnd, isGrowing } from "../data/timing.js";
import { waitsFor } from "../data/waits.js";
import { elapsed } from "../lib/format.js";
import { activityLabel } from "./activities.js";
import { callDuration, statusLabel, statusOf, UNANSWERED, WAITING } from "./calls.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Call } from "../data/types.js" */

/**
 * Returns a call's state, label and duration. One that stopped with no recorded end has no duration.
 * @param {Rows} rows
 * @param {Call} call
 * @param {number} now
 */
export function callState(rows, call, now) {
  const ticking = isGrowing(rows, call);
  const ms = callEnd(rows, call, now) - call.start_ts;
  const known = call.end_ts === null ? "" : callDuration(call, ms);
  const state = { name: statusOf(call), ...statusLabel(call), ticking, time: ticking ? elapsed(ms) : known };
  const alert = rows.alerts
    .of(call.session_id)
    .find(({ kind, call_id }) => kind === "stuck" && call_id === call.id);
  if (alert) return { ...state, mark: "⚠", ...activityLabel({ kind: "stuck", alert }) };
  if (call.status !== "open") return state;
  if (!ticking) return { ...state, name: "unanswered", ...UNANSWERED };
  const waiting = waitsFor(rows, call).some(({ end }) => end === Number.POSITIVE_INFINITY);
  if (waiting) return { ...state, name: "waiting", ...WAITING };
  return { ...state, mark: "●" };
}

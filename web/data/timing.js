/** What is still running, and until when a call or run is drawn. */

/** @import { Rows } from "./rows.js" */
/** @import { Call, Run, Session } from "./types.js" */

/** @param {Session | undefined} session */
export function isActive(session) {
  return session?.state === "working" || session?.state === "waiting";
}

/**
 * @param {Rows} rows
 * @param {Run | undefined} run
 */
export function isLive(rows, run) {
  return run?.status === "open" && isActive(rows.sessions.get(run.session_id));
}

/**
 * @param {Rows} rows
 * @param {Run} run
 * @param {number} now
 */
export function runEnd(rows, run, now) {
  return isLive(rows, run) ? Math.max(run.end_ts, now) : run.end_ts;
}

/**
 * Whether a call's bar and timer grow. An open call grows while its run is live. Its background work also
 * grows after that, if it reports progress or the agent's process is alive.
 * @param {Rows} rows
 * @param {Call} call
 */
export function isGrowing(rows, call) {
  if (call.status !== "open" && call.background?.status !== "open") return false;
  const [session, run] = [rows.sessions.get(call.session_id), rows.runs.get(call.run_id)];
  if (session?.unreachable) return false;
  if (call.status !== "open" && (call.progress || session?.process?.alive)) return true;
  return run ? isLive(rows, run) : isActive(session);
}

/**
 * Returns when a call ended, background work included, or null if no end was recorded.
 * @param {Call} call
 */
export function recordedEnd(call) {
  return call.background ? call.background.end_ts : call.end_ts;
}

/**
 * Returns where a call's bar ends. With no recorded end, that is now if it is growing,
 * else when the model went on without it, else its run's end.
 * @param {Rows} rows
 * @param {Call} call
 * @param {number} now
 */
export function callEnd(rows, call, now) {
  const end =
    recordedEnd(call) ??
    call.dropped_ts ??
    (isGrowing(rows, call) ? now : rows.runs.get(call.run_id)?.end_ts);
  return Math.max(end ?? 0, call.end_ts ?? call.start_ts);
}

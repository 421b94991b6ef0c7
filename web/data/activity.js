/** What each active session is doing, itself or in one of its subagents. */

import { isActive } from "./timing.js";

/** @import { Rows } from "./rows.js" */
/** @import { Alert, Call, Session } from "./types.js" */

/**
 * @typedef {object} Activity
 * @property {Session} session The top-level session.
 * @property {Session} actor That session, or the subagent in which this happens.
 * @property {Alert["kind"] | "working"} kind
 * @property {number} since
 * @property {Call} [call] If absent, the model is working, or the agent has not recorded its call yet.
 * @property {Alert} [alert]
 */

const RANKS = { waiting: 0, stuck: 1, loop: 2, retrying: 3, died: 4, failed: 5, finished: 6, working: 7 };

/**
 * Returns an activity for each active top-level session, most urgent first, in a stable order.
 * @param {Rows} rows
 */
export function activities(rows) {
  /** @type {Map<string, Activity>} */
  const found = new Map();
  for (const actor of rows.sessions.all().filter(isActive)) {
    const activity = activityOf(rows, actor);
    const best = found.get(activity.session.id);
    if (!best || compareActivities(rows, activity, best) < 0) found.set(activity.session.id, activity);
  }
  return [...found.values()].sort(
    (a, b) => RANKS[a.kind] - RANKS[b.kind] || b.session.start_ts - a.session.start_ts,
  );
}

/**
 * Orders the activities within one session, with the one to show first.
 * @param {Rows} rows
 * @param {Activity} a
 * @param {Activity} b
 */
function compareActivities(rows, a, b) {
  /**
   * A running tool says most, then a working model, and last a session that waits for its subagent.
   * @param {Activity} activity
   */
  const vagueness = ({ call, actor }) => (call ? 0 : rows.sessions.of(actor.id).some(isActive) ? 2 : 1);
  return RANKS[a.kind] - RANKS[b.kind] || vagueness(a) - vagueness(b) || a.since - b.since;
}

/**
 * @param {Rows} rows
 * @param {Session} actor
 * @returns {Activity}
 */
function activityOf(rows, actor) {
  const session = rows.rootOf(actor);
  const [alert] = rows.alerts.of(actor.id).toSorted((a, b) => RANKS[a.kind] - RANKS[b.kind]);
  if (alert) {
    const call = rows.calls.get(alert.call_id);
    const since = alert.kind === "stuck" && call ? call.start_ts : alert.start_ts;
    return { session, actor, kind: alert.kind, since, call, alert };
  }
  const call = innermostOpenCall(rows, actor);
  if (actor.state === "waiting") return { session, actor, kind: "waiting", since: actor.state_ts, call };
  return { session, actor, kind: "working", since: call?.start_ts ?? actor.last_ts, call };
}

/**
 * @param {Rows} rows
 * @param {Session} actor
 */
function innermostOpenCall(rows, actor) {
  const open = rows.runs
    .of(actor.id)
    .filter((run) => run.status === "open")
    .flatMap((run) => rows.calls.of(run.id).filter((call) => call.status === "open"));
  const wrappers = new Set(open.map((call) => call.parent_call_id));
  return open.find((call) => !wrappers.has(call.id) && !isActive(rows.sessions.get(call.child_session_id)));
}

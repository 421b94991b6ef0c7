/** What each session is doing, itself or in one of its subagents. Every view takes its verdict from here. */

import { now } from "../lib/clock.js";
import { HOUR } from "../lib/format.js";
import { isActive, isGrowing } from "./timing.js";

/** @import { Rows } from "./rows.js" */
/** @import { Alert, Call, Session } from "./types.js" */

/** @typedef {Alert["kind"] | "working" | "background" | "paused" | "unreachable"} Kind */

/**
 * @typedef {object} Activity
 * @property {Session} session
 * @property {Session} actor That session, or the subagent in which this happens.
 * @property {Kind} kind A wait whose alert was dismissed is `paused`.
 * @property {number} since
 * @property {Call} [call] If absent, the model is working, or the agent has not recorded its call yet.
 * @property {Alert} [alert]
 */

/** @type {Kind[]} Most urgent first. */
const KINDS = [
  "waiting",
  "stuck",
  "loop",
  "died",
  "failed",
  "conflict",
  "retrying",
  "finished",
  "paused",
  "working",
  "background",
  "unreachable",
];
/** A machine that is gone for good, such as a CI runner, must not stay on the board. */
const UNREACHABLE_SHOWN_MS = 2 * HOUR;

/**
 * Returns an activity for each top-level session that has one, most urgent first, in a stable order.
 * @param {Rows} rows
 */
export function activities(rows) {
  return rows
    .roots()
    .flatMap((session) => activityIn(rows, session) ?? [])
    .sort((a, b) => byUrgency(a, b) || b.session.start_ts - a.session.start_ts);
}

/**
 * Returns the most urgent activity of a session and its subagents, or nothing if they are at rest.
 * @param {Rows} rows
 * @param {Session} session
 * @returns {Activity | undefined}
 */
export function activityIn(rows, session) {
  /**
   * Breaks a tie: a running call comes first, then a working model, then a wait for a subagent.
   * @param {Activity} activity
   */
  const vagueness = ({ call, actor }) => (call ? 0 : rows.sessions.of(actor.id).some(isActive) ? 2 : 1);
  return rows
    .subtree(session)
    .flatMap((actor) => {
      const own = ownActivity(rows, actor);
      return own ? { session, actor, ...own } : [];
    })
    .sort((a, b) => byUrgency(a, b) || vagueness(a) - vagueness(b) || a.since - b.since)[0];
}

/**
 * Returns the alerts in force, grouped by their top-level session.
 * @param {Rows} rows
 */
export function alertsBySession(rows) {
  const known = rows.alerts.all().flatMap((alert) => {
    const session = rows.sessions.get(alert.session_id);
    return session ? { alert, top: rows.rootOf(session) } : [];
  });
  const grouped = Map.groupBy(known, ({ top }) => top);
  return new Map([...grouped].map(([top, each]) => [top, each.map(({ alert }) => alert)]));
}

/**
 * Whether an alert reports the end of a run. Opening its session dismisses such an alert.
 * @param {{ kind: Kind }} alert
 */
export function isEnding({ kind }) {
  return kind === "finished" || kind === "failed" || kind === "died";
}

/** @type {(a: { kind: Kind }, b: { kind: Kind }) => number} */
export function byUrgency(a, b) {
  return KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind);
}

/**
 * Returns the commands that still run although their calls have returned.
 * @param {Rows} rows
 * @param {Session} actor
 */
export function backgroundWork(rows, actor) {
  return rows.runs
    .of(actor.id)
    .flatMap((run) => rows.calls.of(run.id))
    .filter(
      (call) => call.background?.status === "open" && call.family !== "subagent" && isGrowing(rows, call),
    );
}

/**
 * Returns the innermost open call. For one that only polls a command, it returns that command.
 * @param {Rows} rows
 * @param {Session} actor
 */
export function currentCall(rows, actor) {
  const open = rows.runs
    .of(actor.id)
    .filter((run) => run.status === "open")
    .flatMap((run) => rows.calls.of(run.id).filter((call) => call.status === "open"));
  const wrappers = new Set(open.map((call) => call.parent_call_id));
  const inner = open.find(
    (call) => !wrappers.has(call.id) && !isActive(rows.sessions.get(call.child_session_id)),
  );
  return rows.calls.get(inner?.polls_call_id) ?? inner;
}

/**
 * @param {Rows} rows
 * @param {Session} actor
 * @returns {Omit<Activity, "session" | "actor"> | undefined}
 */
function ownActivity(rows, actor) {
  const [alert] = rows.alerts.of(actor.id).toSorted(byUrgency);
  if (alert) {
    const call = rows.calls.get(alert.call_id);
    const since = alert.kind === "stuck" && call ? startOf(call) : alert.start_ts;
    return { kind: alert.kind, since, call, alert };
  }
  if (actor.state === "idle") {
    const call = backgroundWork(rows, actor).find(({ progress }) => progress?.activity !== "listening");
    return call && { kind: "background", since: startOf(call), call };
  }
  const call = currentCall(rows, actor);
  if (actor.state === "waiting") return { kind: "paused", since: actor.state_ts, call };
  if (actor.state === "working")
    return { kind: "working", since: call ? startOf(call) : actor.last_ts, call };
  const isLost = actor.unreachable && now() - actor.state_ts < UNREACHABLE_SHOWN_MS;
  return isLost ? { kind: "unreachable", since: actor.state_ts, call } : undefined;
}

/** @param {Call} call */
function startOf(call) {
  return call.exec_ts ?? call.start_ts;
}

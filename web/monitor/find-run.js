/** Which of a session's runs a call is drawn in. */

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Call } from "../data/types.js" */

/**
 * @param {OpenSession} session
 * @param {string} callId A call of the session, or of one of its subagents at any depth.
 * @returns {string | null | undefined} The run's id; null if there is none; undefined until it is known.
 */
export function findRun(session, callId) {
  const { rows } = session;
  const visited = new Set([callId]);
  for (const id of visited) {
    if (!session.needCall(id)) return undefined;
    const call = rows.calls.get(id);
    if (call?.session_id === session.id) return call.run_id;
    const launcher =
      call && (launcherOf(session, call)?.id ?? rows.sessions.get(call.session_id)?.parent_call_id);
    if (launcher) visited.add(launcher);
  }
  return null;
}

/**
 * Returns the last call that started or resumed a subagent before it made this call.
 * @param {OpenSession} session
 * @param {Call} call
 */
function launcherOf(session, call) {
  return session.rows.calls
    .all()
    .filter((other) => other.child_session_id === call.session_id && other.start_ts <= call.start_ts)
    .sort((a, b) => a.start_ts - b.start_ts)
    .at(-1);
}

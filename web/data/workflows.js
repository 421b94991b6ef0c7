/** A workflow is one call with several subagents, which work in phases. */

/** @import { Rows } from "./rows.js" */
/** @import { Call, Session } from "./types.js" */

/**
 * Returns a workflow's agents by phase, both in the order in which they began. Agents outside any phase
 * are under "". The map is empty for a call that is no workflow.
 * @param {Rows} rows
 * @param {Call} call
 * @returns {Map<string, Session[]>}
 */
export function phasesOf(rows, call) {
  if (!call.child_session_id) return new Map();
  const agents = rows.sessions.of(call.session_id).filter((child) => child.parent_call_id === call.id);
  if (agents.length < 2 && !agents[0]?.phase) return new Map();
  agents.sort((a, b) => a.start_ts - b.start_ts);
  return Map.groupBy(agents, (agent) => agent.phase ?? "");
}

/** A run as the waterfall's lines: its calls, and under each the calls of its script or its subagent. */

import { recordedEnd } from "../data/timing.js";
import { statusOf, toolName } from "../labels/calls.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Call, Run } from "../data/types.js" */

/** @typedef {{ call: Call, depth: number, parent: Line | undefined, hasChildren: boolean }} Line */
/** @typedef {{ text: string, family: string, status: string }} Filter */

/**
 * Returns every line, depth first. A subagent's missing rows are fetched, and arrive as a later change.
 * @param {OpenSession} session
 * @param {Run} run
 */
export function linesOf(session, run) {
  /** @type {Line[]} */
  const lines = [];
  /** @type {Set<string>} */
  const placed = new Set();

  /** @type {(id: string, parent: Line | undefined) => void} */
  function addRun(id, parent) {
    if (placed.has(id)) return;
    placed.add(id);
    session.needRun(id);

    const byScript = Map.groupBy(session.rows.calls.of(id), (call) => {
      const script = session.rows.calls.get(call.parent_call_id);
      return script?.run_id === id && script !== call ? script.id : undefined;
    });
    for (const call of byScript.get(undefined) ?? []) addCall(call, parent, byScript);
  }

  /** @type {(call: Call, parent: Line | undefined, byScript: Map<string | undefined, Call[]>) => void} */
  function addCall(call, parent, byScript) {
    const line = { call, parent, depth: parent ? parent.depth + 1 : 0, hasChildren: false };
    const count = lines.push(line);
    for (const inner of byScript.get(call.id) ?? []) addCall(inner, line, byScript);
    for (const { id } of delegatedRuns(session, call)) addRun(id, line);
    line.hasChildren = lines.length > count;
  }

  addRun(run.id, undefined);
  return lines;
}

/**
 * Returns the subagent's runs that belong to this call. A resumed subagent has runs for several calls.
 * @param {OpenSession} session
 * @param {Call} call
 */
function delegatedRuns(session, call) {
  const child = session.rows.sessions.get(call.child_session_id);
  if (!child) return [];
  const runs = session.rows.runs.of(child.id);
  if (runs.length < child.run_count) session.needRuns(child.id, { calls: true });
  const end = recordedEnd(call) ?? Number.POSITIVE_INFINITY;
  return runs.filter(
    (run) =>
      (run.idx === 1 && child.parent_call_id === call.id) ||
      (run.end_ts >= call.start_ts && run.start_ts < end),
  );
}

/**
 * Returns the lines that match the filter, with their ancestors, except those under a collapsed line.
 * @param {Line[]} lines
 * @param {Filter} filter
 * @param {Set<string>} collapsed
 */
export function shownLines(lines, filter, collapsed) {
  let kept = lines;
  if (filter.text || filter.family || filter.status) {
    const wanted = new Set(lines.filter(({ call }) => matches(call, filter)));
    for (const line of wanted) if (line.parent) wanted.add(line.parent);
    kept = lines.filter((line) => wanted.has(line));
  }
  return collapsed.size
    ? kept.filter((line) => !ancestorsOf(line).some(({ call }) => collapsed.has(call.id)))
    : kept;
}

/** @param {Line} line */
export function ancestorsOf(line) {
  const above = [];
  for (let parent = line.parent; parent; parent = parent.parent) above.push(parent);
  return above;
}

/**
 * @param {Call} call
 * @param {Filter} filter
 */
function matches(call, { text, family, status }) {
  if (family && call.family !== family) return false;
  if (status && statusOf(call) !== status && !(status === "background" && call.background)) return false;
  return `${call.name}\n${toolName(call)}\n${call.summary}`.toLowerCase().includes(text.toLowerCase());
}

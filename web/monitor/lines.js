/** A run as the waterfall's lines: its calls, and under each its polls, or the calls of its script or subagent. */

import { isActive, recordedEnd } from "../data/timing.js";
import { phasesOf } from "../data/workflows.js";
import { statusOf, toolName } from "../labels/calls.js";
import { counted } from "../lib/format.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Call, Run, Session } from "../data/types.js" */

/**
 * A line with a `heading` is a workflow's phase or agent. Its `call` is made up, only to draw its bar.
 * @typedef {{ call: Call, depth: number, parent: Line | undefined, hasChildren: boolean, heading?: string }} Line
 */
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
      const script = session.rows.calls.get(call.parent_call_id ?? call.polls_call_id);
      return script?.run_id === id && script !== call ? script.id : undefined;
    });
    for (const call of byScript.get(undefined) ?? []) addCall(call, parent, byScript);
  }

  /** @type {(call: Call, parent: Line | undefined, byScript: Map<string | undefined, Call[]>) => void} */
  function addCall(call, parent, byScript) {
    const line = { call, parent, depth: parent ? parent.depth + 1 : 0, hasChildren: false };
    const count = lines.push(line);
    for (const inner of byScript.get(call.id) ?? []) addCall(inner, line, byScript);
    const phases = phasesOf(session.rows, call);
    for (const [phase, agents] of phases) addPhase(line, phase, agents);
    const child = phases.size ? undefined : session.rows.sessions.get(call.child_session_id);
    if (child) for (const { id } of delegatedRuns(session, call, child)) addRun(id, line);
    line.hasChildren = lines.length > count;
  }

  /** @type {(workflow: Line, phase: string, agents: Session[]) => void} */
  function addPhase(workflow, phase, agents) {
    const id = `${workflow.call.id}-${agents[0]?.id}`;
    const summary = counted(agents.length, "agent");
    const parent = phase
      ? addHeading(workflow, phase, spanning(workflow.call, id, summary, agents))
      : workflow;
    parent.hasChildren = true;
    for (const agent of agents) {
      const line = addHeading(parent, "Agent", spanning(workflow.call, agent.id, agent.title ?? "", [agent]));
      for (const { id } of delegatedRuns(session, workflow.call, agent)) addRun(id, line);
      line.hasChildren = lines.at(-1) !== line;
    }
  }

  /** @type {(parent: Line, heading: string, call: Call) => Line} */
  function addHeading(parent, heading, call) {
    const line = { call, heading, parent, depth: parent.depth + 1, hasChildren: false };
    lines.push(line);
    return line;
  }

  addRun(run.id, undefined);
  return lines;
}

/**
 * Makes up a call that lasts as long as some of a workflow's agents work, and ends as the worst of them did.
 * @param {Call} workflow
 * @param {string} id
 * @param {string} summary
 * @param {Session[]} agents
 * @returns {Call}
 */
function spanning(workflow, id, summary, agents) {
  const isOpen = agents.some((agent) => isActive(agent) || agent.last_run_status === "open");
  const failed = agents.find((agent) => agent.last_run_status !== "ok");
  return {
    ...workflow,
    id,
    summary,
    status: isOpen ? "open" : (failed?.last_run_status ?? "ok"),
    start_ts: Math.min(...agents.map((agent) => agent.start_ts)),
    exec_ts: null,
    end_ts: isOpen ? null : Math.max(...agents.map((agent) => agent.last_ts)),
    background: null,
    progress: null,
    rev: Math.max(...agents.map((agent) => agent.rev)),
  };
}

/**
 * Returns the subagent's runs that belong to this call. A resumed subagent has runs for several calls.
 * @param {OpenSession} session
 * @param {Call} call
 * @param {Session} child
 */
function delegatedRuns(session, call, child) {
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

/**
 * Returns the real calls, without the headings.
 * @param {Line[]} lines
 */
export function callsOf(lines) {
  return lines.filter((line) => !line.heading).map(({ call }) => call);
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

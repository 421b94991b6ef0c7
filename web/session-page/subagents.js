/** The header's "Subagents (N)" button, and the tree that it opens. */

import { get, messageOf } from "../data/http.js";
import { status } from "../data/status.js";
import { isActive } from "../data/timing.js";
import { phasesOf } from "../data/workflows.js";
import { callState } from "../labels/call-state.js";
import { FAMILIES, isLaunch, STATUSES, WAITING } from "../labels/calls.js";
import { inactiveLabel } from "../labels/sessions.js";
import { h, keyedList, setAttribute, setStyle, setText } from "../lib/dom.js";
import { moveFocus } from "../lib/focus.js";
import { dotted, duration, elapsed } from "../lib/format.js";
import { scheduleDraw, TICK_MS } from "../lib/frames.js";
import { emoji, popover } from "../lib/widgets.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Call, Session } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Route } from "../routes.js" */

/**
 * A subagent is known by the call that launched it, by its own session, or by both. A workflow is known
 * by its call, and its agents by their sessions.
 * @typedef {{ key: string, depth: number, start: number, call?: Call, child?: Session, isWorkflow?: boolean }} Subagent
 */

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
export function createSubagentsButton(session, navigation) {
  const { rows, signal } = session;
  /** @type {Set<string>} */
  const launches = new Set();
  let behind = true;
  const label = h("span");
  const icon = emoji(FAMILIES.subagent.emoji);
  const button = h("button", { class: "button", "aria-haspopup": "tree" }, icon, label);
  const tree = h("div", { role: "tree", "aria-label": "Subagents" });
  tree.addEventListener("keydown", (event) => moveFocus(event, tree, "ArrowUp", "ArrowDown"));
  const failure = h("p", { class: "remark", hidden: true });
  const panel = popover(button, "subagents", () => redraw());
  panel.append(tree, failure);
  const element = h("div", { hidden: true }, button, panel);
  const sync = keyedList(
    tree,
    (/** @type {Subagent} */ { key }) => key,
    () => createNode(navigation),
  );

  const redraw = scheduleDraw((now) => {
    if (behind && session.feed.loaded) load();
    const calls = [...launches]
      .flatMap((id) => rows.calls.get(id) ?? [])
      .filter((call) => call.status !== "denied");
    const subagents = subagentsUnder(
      rows,
      Map.groupBy(calls, (call) => call.session_id),
      [session.id],
    );
    element.hidden = subagents.length === 0;
    setText(label, `Subagents (${subagents.filter((it) => !it.isWorkflow).length})`);
    if (!panel.matches(":popover-open")) return undefined;
    let ticking = false;
    sync(subagents, (node, subagent) => {
      if (node.draw(rows, subagent, now)) ticking = true;
    });
    if (document.activeElement === button) tree.querySelector("a")?.focus();
    return ticking ? TICK_MS : undefined;
  }, signal);

  /** Fetches all launches, as the feed brings only the calls of the latest runs. */
  async function load() {
    behind = false;
    try {
      rows.apply(await get(`api/sessions/${session.id}/subagents`, {}, signal));
      failure.hidden = true;
    } catch (error) {
      failure.hidden = false;
      setText(failure, `Earlier subagents may be missing. ${messageOf(error)}`);
    }
  }

  rows.changes.add(({ reset, calls }) => {
    behind ||= reset;
    for (const call of calls) if (call.child_session_id || isLaunch(call)) launches.add(call.id);
    redraw();
  }, signal);
  status.changes.add(redraw, signal);
  return element;
}

/**
 * Returns the subagents of the last session in `path`, each followed by its own.
 * @param {Rows} rows
 * @param {Map<string, Call[]>} launches By session.
 * @param {string[]} path The sessions from the one on screen down to that one.
 * @param {number} depth
 * @returns {Subagent[]}
 */
function subagentsUnder(rows, launches, path, depth = 1) {
  const id = path.at(-1) ?? "";
  const calls = launches.get(id) ?? [];
  const workflows = new Map(calls.map((call) => [call.id, [...phasesOf(rows, call).values()].flat()]));
  const children = rows.sessions
    .of(id)
    .filter((child) => !path.includes(child.id) && !workflows.get(child.parent_call_id ?? "")?.length);
  /** @type {Subagent[]} */
  const subagents = children.map((child) => {
    const call = rows.calls.get(child.parent_call_id) ?? calls.find((it) => it.child_session_id === child.id);
    return { key: call?.id ?? child.id, depth, start: call?.start_ts ?? child.start_ts, call, child };
  });
  const known = new Set(children.flatMap((child) => [child.id, child.parent_call_id]).filter(Boolean));
  for (const call of calls) {
    if (known.has(call.id) || known.has(call.child_session_id)) continue;
    subagents.push({ key: call.id, depth, start: call.start_ts, call });
  }
  return subagents
    .sort((a, b) => a.start - b.start || (a.call?.index ?? 0) - (b.call?.index ?? 0))
    .flatMap((it) => {
      const agents = (workflows.get(it.key) ?? []).map((child) => {
        return { key: child.id, depth: depth + 1, start: child.start_ts, child };
      });
      return [{ ...it, isWorkflow: agents.length > 0 }, ...agents];
    })
    .flatMap((it) => [
      it,
      ...(it.child ? subagentsUnder(rows, launches, [...path, it.child.id], it.depth + 1) : []),
    ]);
}

/** @param {Navigation} navigation */
function createNode(navigation) {
  const name = h("span", { class: "cut" });
  const pill = h("span", { class: "pill" });
  const time = h("span", { class: "mono muted" });
  const element = h("a", { class: "menu-item subagent", role: "treeitem" }, name, pill, time);
  /**
   * @param {Rows} rows
   * @param {Subagent} subagent
   * @param {number} now
   * @returns {boolean} Whether its time ticks.
   */
  function draw(rows, subagent, now) {
    const { call, child, depth } = subagent;
    // A resumed subagent can be active after its call has ended.
    const state = call && !isActive(child) ? callState(rows, call, now) : child && sessionState(child, now);
    setText(name, dotted(child?.phase, call?.summary || child?.title || "Subagent"));
    setText(pill, state?.label ?? "");
    setText(time, state?.time ?? "");
    setAttribute(pill, "data-tone", state?.tone);
    setAttribute(element, "aria-level", depth);
    setAttribute(element, "href", navigation.href(routeOf(subagent, navigation.current.view)));
    setStyle(element, { "--depth": depth - 1 });
    return state?.ticking ?? false;
  }
  return { element, draw };
}

/**
 * @param {Session} session
 * @param {number} now
 */
function sessionState(session, now) {
  const { state, start_ts: start, last_ts: last } = session;
  if (!isActive(session)) {
    const appearance = state === "stale" ? inactiveLabel(session) : STATUSES[session.last_run_status ?? "ok"];
    return { ...appearance, time: duration(last - start), ticking: false };
  }
  const appearance = state === "waiting" ? WAITING : STATUSES.open;
  return { ...appearance, time: elapsed(now - start), ticking: true };
}

/**
 * @param {Subagent} subagent
 * @param {string} view The view on screen.
 * @returns {Route}
 */
function routeOf({ call, child }, view) {
  if (call && (!child || status.agent(child.agent)?.subagents_inline)) {
    return { session: call.session_id, view: "chat", call: call.id };
  }
  return { session: child?.id, view };
}

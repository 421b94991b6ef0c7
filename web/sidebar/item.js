/** One session in the list. */

import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { activityLabel } from "../labels/activities.js";
import { callPhrase } from "../labels/calls.js";
import { channelName, inactiveLabel, processLabel, projectName, sessionName } from "../labels/sessions.js";
import { h, setAttribute, setStyle, setText } from "../lib/dom.js";
import { ago, counted, dotted, elapsed } from "../lib/format.js";

/** @import { Session } from "../data/types.js" */
/** @import { Activity } from "../data/activity.js" */
/** @import { Navigation } from "../lib/router.js" */

/**
 * @typedef {object} Item
 * @property {Session} session
 * @property {Activity | undefined} activity
 * @property {number} depth
 * @property {boolean} keyed Whether it stands under its agent's heading.
 * @property {number} subagents
 * @property {boolean} unfolded
 */

/**
 * @param {string} id
 * @param {Navigation} navigation
 * @param {(id: string) => void} toggle Shows or hides its subagents.
 */
export function createItem(id, navigation, toggle) {
  const dot = h("span", { class: "dot" });
  const name = h("span", { class: "session-name cut" });
  const doing = h("span", { class: "cut" });
  const when = h("span", { class: "session-when" });
  const href = navigation.href({ view: "monitor", session: id });
  const link = h("a", { href }, dot, name, h("small", {}, doing, when));
  const fold = h("button", { class: "session-fold", onclick: () => toggle(id) });
  const element = h("li", { class: "session-item", "data-session-id": id }, link, fold);

  /**
   * @param {Item} item
   * @param {string | undefined} selected
   * @param {number} now
   */
  function draw({ session, activity, depth, keyed, subagents, unfolded }, selected, now) {
    const label = (keyed && channelName(session)) || sessionName(session);
    const place =
      depth === 0 &&
      !(activity?.alert && activity.call) &&
      (projectName(session) ?? status.agentLabel(session.agent));
    setText(name, label);
    setText(doing, dotted(place, activity ? describe(activity) : describeInactive(session)));
    setText(when, activity ? elapsed(now - activity.since) : ago(now - session.last_ts));
    setAttribute(dot, "data-tone", (activity ? activityLabel(activity) : inactiveLabel(session)).tone);
    setAttribute(link, "title", dotted(label, status.agentLabel(session.agent), session.host));
    setAttribute(link, "aria-current", id === selected ? "page" : null);
    setStyle(element, { "--depth": Math.min(depth, 4) });
    fold.hidden = subagents === 0;
    setText(fold, `${subagents} ${unfolded ? "▾" : "▸"}`);
    setAttribute(fold, "aria-expanded", unfolded);
    setAttribute(fold, "aria-label", counted(subagents, "subagent"));
  }
  return { element, draw };
}

/** @param {Activity} activity */
function describe(activity) {
  const { kind, call } = activity;
  const work = call && callPhrase(overview.rows, call);
  return kind === "working" && work ? work : dotted(activityLabel(activity).label, work);
}

/** @param {Session} session */
function describeInactive(session) {
  if (session.unread) return "not read yet";
  return dotted(inactiveLabel(session).label, processLabel(session)) || counted(session.run_count, "run");
}

import { callState } from "../labels/call-state.js";
import { familyLabel, shortSummary, tint, toolName } from "../labels/calls.js";
import { now } from "../lib/clock.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { emoji } from "../lib/widgets.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Call } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Block } from "./blocks.js" */

/**
 * A row of badges for consecutive calls.
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
export function createBadges(session, navigation) {
  const element = h("div", { class: "badges", role: "group", "aria-label": "Tool calls" });
  const sync = keyedList(
    element,
    (/** @type {Call} */ call) => call.id,
    ({ id }) => createBadge(session, navigation, id),
  );
  return {
    element,
    /** @param {Block} block */
    draw({ entries }) {
      const calls = entries.flatMap((entry) => session.rows.calls.get(entry.call_id) ?? []);
      sync(calls, (badge, call) => badge.draw(call));
    },
  };
}

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {string} id
 */
function createBadge(session, navigation, id) {
  const { rows } = session;
  const icon = emoji();
  const name = h("span", { class: "badge-name cut" });
  const summary = h("span", { class: "badge-summary cut" });
  const time = h("span", { class: "badge-time" });
  const link = navigation.href({ session: session.id, view: "chat", call: id });
  const element = h("a", { class: "badge", href: link, "data-call": id }, icon, name, summary, time);

  let shown = "";

  /** @param {Call} call */
  function draw(call) {
    const state = callState(rows, call, now());
    const selected = navigation.current.call === call.id;
    // This runs for every badge in each frame of a scroll, so an unchanged badge is skipped.
    const version = `${call.rev} ${state.name} ${state.time} ${selected}`;
    if (version === shown) return;
    shown = version;
    tint(element, call);
    setText(icon, familyLabel(call.family).emoji);
    setText(name, toolName(call));
    setText(summary, badgeSummary(rows, call));
    setText(time, [state.mark, state.time].filter(Boolean).join(" "));
    setAttribute(element, "data-state", state.name);
    setAttribute(element, "data-ticking", state.ticking);
    setAttribute(element, "data-tone", state.name === "ok" ? null : state.tone);
    setAttribute(element, "title", dotted(call.summary, state.label));
    // The label leaves out a ticking time, which a screen reader would read out again and again.
    const label = [toolName(call), shortSummary(rows, call), state.label, !state.ticking && state.time];
    setAttribute(element, "aria-label", label.filter(Boolean).join(", "));
    setAttribute(element, "aria-current", selected || null);
  }

  return { element, draw };
}

/**
 * Shortens each path to its file name, as a narrow badge would cut off the path's end.
 * @param {Rows} rows
 * @param {Call} call
 */
function badgeSummary(rows, call) {
  if (call.family !== "read" && call.family !== "write") return shortSummary(rows, call);
  return call.summary.replace(/(^|, )[^,]*[\\/](?=[^,])/g, "$1");
}

import { now } from "../data/clock.js";
import { callState } from "../detail/call-state.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { familyLook, shortSummary, tint, toolName } from "../lib/looks.js";
import { currentRoute, href } from "../lib/router.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Call } from "../data/types.js" */
/** @import { Block } from "./blocks.js" */

/**
 * Calls that follow one another, side by side.
 * @param {OpenSession} session
 */
export function createBadges(session) {
  const element = h("div", { class: "badges", role: "group", "aria-label": "Tool calls" });
  const mount = keyedList(
    element,
    (/** @type {Call} */ call) => call.id,
    (call) => createBadge(session, call),
  );
  return {
    element,
    /** @param {Block} block */
    show({ entries }) {
      const calls = entries.flatMap((entry) => session.rows.calls.get(entry.call_id) ?? []);
      for (const badge of mount(calls)) badge.refresh();
    },
  };
}

/**
 * @param {OpenSession} session
 * @param {Call} call
 */
function createBadge({ id, rows }, call) {
  const icon = h("span", { class: "emoji", "aria-hidden": true });
  const name = h("span", { class: "badge-name cut" });
  const summary = h("span", { class: "badge-summary cut" });
  const time = h("span", { class: "badge-time" });
  const link = href({ session: id, view: "chat", call: call.id });
  const element = h("a", { class: "badge", href: link, "data-call": call.id }, icon, name, summary, time);

  let shown = "";

  function refresh() {
    const latest = rows.calls.get(call.id) ?? call;
    const state = callState(rows, latest, now());
    // This runs for every badge at each frame of a scroll.
    const version = `${latest.rev} ${state.name} ${state.time} ${location.hash}`;
    if (version === shown) return;
    shown = version;
    tint(element, latest);
    setText(icon, familyLook(latest.family).emoji);
    setText(name, toolName(latest));
    setText(summary, badgeSummary(rows, latest));
    setText(time, [state.mark, state.time].filter(Boolean).join(" "));
    setAttribute(element, "data-state", state.name);
    setAttribute(element, "data-ticking", state.ticking);
    setAttribute(element, "data-tone", state.name === "ok" ? null : state.tone);
    setAttribute(element, "title", dotted(latest.summary, state.label));
    // Without a time that ticks, which a screen reader would read out again and again.
    const label = [toolName(latest), shortSummary(rows, latest), state.label, !state.ticking && state.time];
    setAttribute(element, "aria-label", label.filter(Boolean).join(", "));
    setAttribute(element, "aria-current", currentRoute().call === call.id || null);
  }

  return { element, refresh };
}

/**
 * A file goes by its name alone, as it is the end of a path that would be cut.
 * @param {Rows} rows
 * @param {Call} call
 */
function badgeSummary(rows, call) {
  if (call.family !== "read" && call.family !== "write") return shortSummary(rows, call);
  return call.summary.replace(/(^|, )[^,]*[\\/](?=[^,])/g, "$1");
}

/** The calls behind one figure of Insights. Each is a link to its bar. */

import { Rows } from "../data/rows.js";
import { callDuration, callPhrase, familyLabel, statusLabel } from "../labels/calls.js";
import { h } from "../lib/dom.js";
import { counted, dateAndTime, dotted, duration } from "../lib/format.js";
import { notice, table } from "../lib/widgets.js";
import { dateOf, filtersOf, PERIODS, periodOf } from "./query.js";

/** @import { Call, InsightCalls } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Route } from "../routes.js" */

/**
 * @param {InsightCalls} answer
 * @param {Route} route
 * @param {Navigation} navigation
 */
export function callList({ calls, count, sessions }, route, navigation) {
  const rows = new Rows();
  rows.apply({ sessions });
  const lines = calls.map((call) => {
    const href = navigation.href({ view: "monitor", session: call.session_id, call: call.id });
    const { mark, label, tone } = statusLabel(call);
    return [
      h("a", { href, title: call.summary }, callPhrase(rows, call)),
      h("span", { class: "cut muted" }, rows.sessions.get(call.session_id)?.title),
      dateAndTime(call.start_ts),
      mark && h("span", { class: "toned", "data-tone": tone }, `${mark} ${label}`),
      call.waiting_ms > 0 && duration(call.waiting_ms),
      call.ran_ms !== null && callDuration(call, call.ran_ms),
    ];
  });
  const extent = dotted(
    calls.length < count
      ? `The longest ${calls.length} of ${counted(count, "call")}`
      : counted(count, "call"),
    route.day
      ? dateOf(route.day).toLocaleDateString(undefined, { dateStyle: "full" })
      : PERIODS[periodOf(route)].label,
    route.project,
    route.agent,
    route.host,
  );
  const back = h("a", { class: "button", href: navigation.href(filtersOf(route)) }, "← Insights");
  return [
    h("header", {}, back, h("h1", { class: "cut" }, titleOf(route)), h("span", { class: "muted" }, extent)),
    lines.length
      ? h(
          "section",
          { class: "card call-list" },
          table(["Call", "Session", "When", "Outcome", "Waited", "Ran"], lines),
        )
      : notice("There are no such calls in this period"),
  ];
}

/** @param {Route} route */
function titleOf({ command, approval, model, family, only }) {
  if (approval) return `Asked to approve: ${approval}`;
  if (command) return only === "failed" ? `Failed: ${command}` : command;
  if (model) return `Calls in the sessions that used ${model}`;
  if (family) return familyLabel(/** @type {Call["family"]} */ (family)).label;
  return only === "asked" ? "Calls that waited for you" : "All calls";
}

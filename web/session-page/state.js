/** A session's verdict in its header. It comes from the board's rows, so that the two always agree. */

import { activityIn, isEnding } from "../data/activity.js";
import { overview } from "../data/overview.js";
import { activityLabel, GROUNDS, verdictOn } from "../labels/activities.js";
import { inactiveLabel, processLabel } from "../labels/sessions.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";

/** @import { Activity } from "../data/activity.js" */
/** @import { OpenSession } from "../data/open-session.js" */

/** @param {OpenSession} session */
export function createState(session) {
  const pill = h("span", { class: "pill" });
  const reason = h("p", { class: "session-reason toned cut" });
  /** @type {Activity | undefined} */
  let activity;

  /** Opening a session dismisses its `finished`, `failed` or `died` alert, so the header keeps a copy. */
  function update() {
    const row = overview.rows.sessions.get(session.id) ?? session.row;
    const kept = activity && isEnding(activity) ? activity : undefined;
    activity = (row && activityIn(overview.rows, row)) ?? kept;
    redraw();
  }

  const redraw = scheduleDraw((now) => {
    const { row } = session;
    if (!row) return;
    const { label, tone } = activity ? activityLabel(activity) : inactiveLabel(row);
    const error = !activity && session.rows.runs.of(row.id).at(-1)?.error;
    setText(pill, dotted(label, processLabel(row)) || "idle");
    setText(reason, activity ? explain(activity, now) : error || "");
    setAttribute(reason, "title", reason.textContent);
    for (const element of [pill, reason]) setAttribute(element, "data-tone", tone);
  }, session.signal);

  overview.rows.changes.add(update, session.signal);
  session.rows.changes.add(update);
  update();
  return { pill, reason };
}

/**
 * @param {Activity} activity
 * @param {number} now
 */
function explain(activity, now) {
  const { alert } = activity;
  if (!alert || alert.kind === "finished") return "";
  const { subject, reason } = verdictOn(overview.rows, activity, now);
  return dotted(subject, reason, GROUNDS[alert.ground].label);
}

/** The fullest limit in the top bar, as each agent's latest session recorded it. */

import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { currentQuota, HIGH_PERCENT, quotaLabel } from "../labels/quota.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { MINUTE } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";

export function createQuota() {
  const element = h("span", { class: "top-item quota", hidden: true });
  const redraw = scheduleDraw((now) => {
    const limits = latestWithQuota()
      .flatMap((session) => currentQuota(session, now).map((quota) => ({ session, quota })))
      .sort((a, b) => b.quota.used_percent - a.quota.used_percent);
    const labels = limits.map(({ session, quota }) =>
      [status.agentLabel(session.agent), quotaLabel(quota, now)].join(" "),
    );
    element.hidden = limits.length === 0;
    if (element.hidden) return undefined;
    setText(element, labels[0]);
    setAttribute(element, "title", labels.join("\n"));
    setAttribute(element, "data-tone", limits[0].quota.used_percent >= HIGH_PERCENT ? "warn" : null);
    return MINUTE;
  });
  overview.rows.changes.add(redraw);
  status.changes.add(redraw);
  return element;
}

/** Returns the latest session with a quota for each agent and host, as each host may use its own account. */
function latestWithQuota() {
  const sessions = overview.rows.sessions.all().filter(({ quota }) => quota);
  sessions.sort((a, b) => a.last_ts - b.last_ts);
  return [...new Map(sessions.map((session) => [`${session.agent} ${session.host}`, session])).values()];
}

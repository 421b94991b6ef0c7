/** The session list's headings, and what goes under each. */

import { ACTIVITIES } from "../labels/activities.js";
import { keyParts } from "../labels/sessions.js";
import { DAY } from "../lib/format.js";

/** @import { Session } from "../data/types.js" */
/** @import { Activity } from "../data/activity.js" */

/** @typedef {{ heading: string, sessions: Session[], keyed: boolean }} Section */

/**
 * Groups the active sessions as the board does, and the rest by their last activity.
 * Sessions with a key stay together under their agent. One with an alert is also listed at the top.
 * @param {Session[]} sessions Top-level sessions.
 * @param {Map<string, Activity>} active By session id, most urgent first.
 * @param {number} now
 */
export function sections(sessions, active, now) {
  /** @type {Map<string, Section>} */
  const found = new Map();
  /** @type {(heading: string, session: Session, keyed?: boolean) => void} */
  const add = (heading, session, keyed = false) => {
    const section = found.get(heading) ?? { heading, sessions: [], keyed };
    found.set(heading, section);
    section.sessions.push(session);
  };

  const listed = new Set(sessions);
  for (const { session, kind, alert } of active.values()) {
    if (listed.has(session) && (alert || !keyParts(session))) add(ACTIVITIES[kind].group, session);
  }
  const midnight = new Date(now).setHours(0, 0, 0, 0);
  /** @param {Session} session */
  const recency = (session) => (active.has(session.id) ? now : session.last_ts);
  for (const session of sessions.toSorted((a, b) => recency(b) - recency(a) || b.start_ts - a.start_ts)) {
    const owner = keyParts(session)?.owner;
    if (owner) add(`Agent ${owner}`, session, true);
    else if (!active.has(session.id)) add(period(session.last_ts, midnight), session);
  }
  for (const section of found.values()) if (section.keyed) putMainFirst(section.sessions);
  return [...found.values()];
}

/**
 * @param {number} ts
 * @param {number} midnight
 */
function period(ts, midnight) {
  if (ts >= midnight) return "Today";
  if (ts >= midnight - DAY) return "Yesterday";
  return ts >= midnight - 6 * DAY ? "This week" : "Earlier";
}

/**
 * Moves the newest session with the main key to the front.
 * @param {Session[]} sessions Newest first.
 */
function putMainFirst(sessions) {
  const at = sessions.findIndex((session) => keyParts(session)?.main);
  if (at > 0) sessions.unshift(...sessions.splice(at, 1));
}

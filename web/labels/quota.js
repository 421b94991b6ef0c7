/** How much of an account's quota is used. */

import { DAY, dateAndTime, dotted, MINUTE, timeOfDay } from "../lib/format.js";

/** @import { Quota, Session } from "../data/types.js" */

/** From this share of a limit, the page warns that it is nearly used up. */
export const HIGH_PERCENT = 80;

/**
 * "5-hour limit 61% · resets 18:40".
 * @param {Quota} quota
 * @param {number} now
 */
export function quotaLabel({ window_minutes: minutes, used_percent: used, resets_ts: resets }, now) {
  const when = resets && (resets - now < DAY ? timeOfDay(resets, "minutes") : dateAndTime(resets));
  return dotted(`${windowName(minutes)} limit ${Math.round(used)}%`, when ? `resets ${when}` : "");
}

/**
 * Returns a session's limits that have not been reset since it recorded them, the fullest first.
 * @param {Session} session
 * @param {number} now
 */
export function currentQuota({ quota, last_ts }, now) {
  return (quota ?? [])
    .filter(({ resets_ts, window_minutes }) => (resets_ts ?? last_ts + window_minutes * MINUTE) > now)
    .sort((a, b) => b.used_percent - a.used_percent);
}

/** @param {number} minutes Some releases record one minute less than the round number. */
function windowName(minutes) {
  const hours = Math.round(minutes / 60);
  if (minutes < 59) return `${minutes}-minute`;
  if (hours % 24) return `${hours}-hour`;
  return hours === 7 * 24 ? "weekly" : `${hours / 24}-day`;
}

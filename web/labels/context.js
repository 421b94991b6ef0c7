/** How full a session's context is, and how much of an account's quota is used. */

import { compact, DAY, dateAndTime, dotted, MINUTE, timeOfDay } from "../lib/format.js";

/** @import { Quota, Session } from "../data/types.js" */

/** From here on, a compaction or a refusal is near. */
export const HIGH_PERCENT = 80;

/**
 * "context 86% of 258k", or "context 184k tokens" where the window is not known.
 * @param {Session} session
 */
export function contextLabel({ context }) {
  if (!context) return "";
  const { tokens, window } = context;
  return `context ${window ? `${percentOf(tokens, window)}% of ${compact(window)}` : `${compact(tokens)} tokens`}`;
}

/**
 * "context 86%", but only once that is high.
 * @param {Session} session
 */
export function highContext({ context }) {
  const percent = context?.window ? percentOf(context.tokens, context.window) : 0;
  return percent >= HIGH_PERCENT ? `context ${percent}%` : "";
}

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
 * Returns a session's limits that have not been reset since it heard of them, the fullest first.
 * @param {Session} session
 * @param {number} now
 */
export function currentQuota({ quota, last_ts }, now) {
  return (quota ?? [])
    .filter(({ resets_ts, window_minutes }) => (resets_ts ?? last_ts + window_minutes * MINUTE) > now)
    .sort((a, b) => b.used_percent - a.used_percent);
}

/** @param {number} minutes Some releases give one less than the round number. */
function windowName(minutes) {
  const hours = Math.round(minutes / 60);
  if (minutes < 59) return `${minutes}-minute`;
  if (hours % 24) return `${hours}-hour`;
  return hours === 7 * 24 ? "weekly" : `${hours / 24}-day`;
}

/** @type {(part: number, whole: number) => number} */
function percentOf(part, whole) {
  return Math.round((100 * part) / whole);
}

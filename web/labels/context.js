/** How full a session's context is. */

import { compact } from "../lib/format.js";

/** @import { Session } from "../data/types.js" */

/** From this share of the window, a compaction is near. */
const HIGH_PERCENT = 80;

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

/** @type {(part: number, whole: number) => number} */
function percentOf(part, whole) {
  return Math.round((100 * part) / whole);
}

/** How the parts of a run's time are named. */

import { familyLabel } from "./calls.js";

/** @import { TimeSpent } from "../data/types.js" */
/** @import { Family } from "./calls.js" */

/** @typedef {{ family: string, label: string, ms: number }} Share */

/**
 * Returns the parts that are not empty: the model's, the person's, and then the tools' from the longest.
 * @param {TimeSpent} time
 * @param {number} [inferredMs] The part of the waiting that was inferred.
 * @returns {Share[]}
 */
export function sharesOf({ model_ms, waiting_ms, tools_ms }, inferredMs = 0) {
  const tools = /** @type {[Family, number][]} */ (Object.entries(tools_ms));
  return [
    { family: "model", label: "Model", ms: model_ms },
    { family: "waiting", label: waitingLabel(waiting_ms, inferredMs), ms: waiting_ms },
    ...tools
      .map(([family, ms]) => ({ family, label: familyLabel(family).label, ms }))
      .sort((a, b) => b.ms - a.ms),
  ].filter(({ ms }) => ms > 0);
}

/**
 * Returns the label for time spent waiting for the person. It says whether that time was inferred.
 * @param {number} ms
 * @param {number} inferredMs
 */
export function waitingLabel(ms, inferredMs) {
  if (inferredMs === 0) return "Waiting for you";
  return inferredMs < ms ? "Waiting for you (partly inferred)" : "Likely waiting for you";
}

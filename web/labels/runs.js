/** How a run is named and marked, wherever it is shown. */

import { dotted } from "../lib/format.js";
import { STATUSES } from "./calls.js";

/** @import { Run } from "../data/types.js" */

/** @param {Run} run */
export function promptOf(run) {
  return run.user_prompt || (run.trigger === "wake" ? "Woke up without a prompt" : "");
}

/**
 * Returns how a run ended. The label is empty if it is still open or ended normally.
 * @param {Run} run
 */
export function outcomeOf({ status, undone }) {
  const ending = status === "error" || status === "interrupted" ? STATUSES[status] : undefined;
  return { label: dotted(ending?.label, undone && "undone"), tone: ending?.tone };
}

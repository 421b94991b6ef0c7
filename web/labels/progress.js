/** What a running call's processes are doing, and what they last printed. */

import { dotted, elapsed } from "../lib/format.js";

/** @import { Call, Progress } from "../data/types.js" */

/** @type {Record<Progress["activity"], string>} */
const PROCESS_STATES = {
  busy: "busy",
  sleeping: "sleeping",
  input: "waiting for input",
  lock: "behind a lock",
  network: "waiting on the network",
  listening: "listening",
  unknown: "",
};

/**
 * "behind a lock, held by psql (41872)", "listening on port 8000". It is empty if that cannot be seen.
 * @param {Call | undefined} call
 */
export function processState(call) {
  if (!call?.progress) return "";
  const { activity, detail } = call.progress;
  return [PROCESS_STATES[activity], detail].filter(Boolean).join(activity === "listening" ? " on " : ", ");
}

/**
 * "printed 3s ago". It is empty if no output has been seen.
 * @param {Call | undefined} call
 * @param {number} now
 */
export function outputAge(call, now) {
  const ts = call?.progress?.output_ts;
  return ts ? `printed ${elapsed(now - ts)} ago` : "";
}

/**
 * @param {Call | undefined} call
 * @param {number} now
 */
export function progressNote(call, now) {
  return dotted(processState(call), outputAge(call, now));
}

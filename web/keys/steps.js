/** Steps from call to call: first among those that the view shows, and then by asking the server. */

import { get, messageOf } from "../data/http.js";
import { statusOf } from "../labels/calls.js";
import { say } from "../lib/toast.js";

/** @import { Call, Neighbour } from "../data/types.js" */
/** @import { SessionPage } from "../session-page/page.js" */

/** @typedef {"next" | "previous" | "failure"} Direction */

const NONE = { next: "No later call", previous: "No earlier call", failure: "No failure in this session" };

/** Steps run one at a time, so that each starts from the call that the last one reached. */
let steps = Promise.resolve();

/**
 * @param {SessionPage | undefined} page
 * @param {Direction} to
 */
export function step(page, to) {
  if (page) steps = steps.then(() => take(page, to)).catch((error) => say(messageOf(error)));
}

/**
 * @param {SessionPage} page
 * @param {Direction} to
 */
async function take({ session, navigation, view }, to) {
  const from = navigation.current.call;
  // Failures go in the server's order, as the rows of parallel subagents are not in the order of time.
  const shown = to === "failure" && from ? [] : (view?.calls() ?? []);
  const call = findShown(shown, from, to) ?? (await fetchNeighbour(session.id, from, to));
  if (session.signal.aborted) return;
  if (call)
    navigation.go({ session: session.id, view: navigation.current.view, call: call.id }, { replace: !!from });
  else say(NONE[to]);
}

/**
 * @param {readonly Call[]} calls
 * @param {string | undefined} from
 * @param {Direction} to
 */
function findShown(calls, from, to) {
  const ordered = to === "previous" ? calls.toReversed() : calls;
  const at = ordered.findIndex((call) => call.id === from);
  if (from && at < 0) return undefined;
  return ordered.slice(at + 1).find((call) => to !== "failure" || statusOf(call) === "error");
}

/**
 * @param {string} session
 * @param {string | undefined} from
 * @param {Direction} to
 */
async function fetchNeighbour(session, from, to) {
  /** @type {Neighbour} */
  const { call } = await get(`api/sessions/${session}/step`, { from, to });
  return call;
}

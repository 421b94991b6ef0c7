/** The keys that lead from session to session, and to a session's terminal. */

import { activities } from "../data/activity.js";
import { overview } from "../data/overview.js";
import { say } from "../lib/toast.js";

/** @import { Navigation } from "../lib/router.js" */

/** @type {Set<string>} The sessions visited so far. Without this, `a` would alternate between the two most urgent. */
const visited = new Set();

/** @param {Navigation} navigation */
export function openNextAlert(navigation) {
  const current = navigation.current.session;
  if (current) visited.add(current);
  else visited.clear();
  const others = activities(overview.rows).filter(({ session, alert }) => alert && session.id !== current);
  if (others.every(({ session }) => visited.has(session.id))) visited.clear();
  const next = others.find(({ session }) => !visited.has(session.id));
  if (next)
    navigation.go({ view: "monitor", session: next.session.id, call: next.alert?.call_id ?? undefined });
  else say(current ? "No other session needs you" : "No session needs you");
}

export function pressTerminalButton() {
  const owner = document.activeElement?.closest(".lane") ?? document.querySelector(".session-actions");
  const button = owner?.querySelector(".terminal:not([hidden]) > button");
  if (button instanceof HTMLElement) button.click();
  else say(owner ? "Its terminal is not known" : "Open a session, or move the focus to a lane");
}

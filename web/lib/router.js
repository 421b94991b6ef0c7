/** Where the page is, kept in the URL: `#/` or `#/sessions/ID/monitor?run=ID&call=ID&message=ID`. */

import { Listeners } from "./listeners.js";

/** @typedef {"chat" | "monitor"} ViewName */
/**
 * @typedef {object} Route
 * @property {string} [session] Without one, the Now board.
 * @property {ViewName} [view]
 * @property {string} [run]
 * @property {string} [call] Its detail panel is open. It may be a call of one of the session's subagents.
 * @property {string} [message]
 */

const PARAMETERS = /** @type {const} */ (["run", "call", "message"]);

/** @type {Listeners<Route>} */
export const routeChanges = new Listeners();

/** @returns {Route} */
export function currentRoute() {
  const match = /^#\/sessions\/([\w-]+)(?:\/(\w*))?(?:\?(.*))?$/.exec(location.hash);
  if (!match) return {};
  /** @type {Route} */
  const route = { session: match[1], view: match[2] === "chat" ? "chat" : "monitor" };
  const query = new URLSearchParams(match[3]);
  for (const name of PARAMETERS) route[name] = query.get(name) ?? undefined;
  return route;
}

/** @param {Route} route */
export function href(route) {
  if (!route.session) return "#/";
  const query = new URLSearchParams();
  for (const name of PARAMETERS) if (route[name]) query.set(name, route[name]);
  return `#/sessions/${route.session}/${route.view ?? "monitor"}${query.size ? `?${query}` : ""}`;
}

/**
 * Goes to a route at once. Listeners are told even if it is the current one.
 * @param {Route} route
 * @param {{ replace?: boolean }} options `replace` leaves no step for Back.
 */
export function navigate(route, { replace = false } = {}) {
  const target = href(route);
  if (replace || target === location.hash) history.replaceState(null, "", target);
  else history.pushState(null, "", target);
  routeChanges.emit(currentRoute());
}

addEventListener("hashchange", () => routeChanges.emit(currentRoute()));

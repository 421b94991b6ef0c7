/** Turns a route of Insights into the API's query. Days are the browser's. */

/** @import { Route } from "../routes.js" */

/** @type {Record<string, { label: string, days?: number }>} */
export const PERIODS = {
  today: { label: "Today", days: 1 },
  "7d": { label: "7 days", days: 7 },
  "30d": { label: "30 days", days: 30 },
  all: { label: "All time" },
};

/** @param {Route} route */
export function periodOf({ period }) {
  return period && Object.hasOwn(PERIODS, period) ? period : "7d";
}

/**
 * The part of a route that stays the same between the figures and their calls.
 * @param {Route} route
 * @returns {Route}
 */
export function filtersOf({ period, project, agent, host }) {
  return { view: "insights", period, project, agent, host };
}

/**
 * Returns the midnight some days after a date's. Not every day has 24 hours.
 * @param {Date} date
 * @param {number} days
 */
export function midnight(date, days = 0) {
  return new Date(date.getFullYear(), date.getMonth(), date.getDate() + days);
}

/** @param {string} day Like "2026-03-29". */
export function dateOf(day) {
  return new Date(`${day}T00:00`);
}

/** @param {Date} date */
export function dayOf(date) {
  const parts = [date.getFullYear(), date.getMonth() + 1, date.getDate()];
  return parts.map((part) => String(part).padStart(2, "0")).join("-");
}

/**
 * @param {Route} route
 * @param {number} now
 */
export function queryOf(route, now) {
  const { project, agent, host, command, approval, model, family, only, day } = route;
  const { days } = PERIODS[periodOf(route)];
  const [since, until] = day
    ? [midnight(dateOf(day)), midnight(dateOf(day), 1)]
    : [days ? midnight(new Date(now), 1 - days) : undefined];
  const tz = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const period = { since: since?.getTime(), until: until?.getTime(), tz };
  return { ...period, project, agent, host, command, approval, model, family, only };
}

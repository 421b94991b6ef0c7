/** Time by day and by kind, as stacked columns. */

import { sharesOf } from "../labels/shares.js";
import { now } from "../lib/clock.js";
import { h, setStyle } from "../lib/dom.js";
import { counted, hours } from "../lib/format.js";
import { dateOf, dayOf, midnight, PERIODS, periodOf } from "./query.js";

/** @import { Day, Insights } from "../data/types.js" */
/** @import { Share } from "../labels/shares.js" */
/** @import { Route } from "../routes.js" */
/** @import { CallsLink } from "./page.js" */

const MAX_LABELS = 8;

/**
 * @param {Insights} insights
 * @param {Route} route
 * @param {CallsLink} link
 */
export function dayChart({ days, time, inferred_waiting_ms: inferred }, route, link) {
  const kinds = sharesOf(time, inferred);
  const byDate = new Map(days.map((day) => [day.date, day]));
  const dates = datesOf(route) ?? [...byDate.keys()];
  const longest = Math.max(1, ...days.map(lengthOf));
  const labelEvery = Math.ceil(dates.length / MAX_LABELS);
  /** @type {Intl.DateTimeFormatOptions} */
  const style = periodOf(route) === "7d" ? { weekday: "short" } : { month: "short", day: "numeric" };

  const columns = dates.map((date, at) => {
    const day = byDate.get(date);
    const label = at % labelEvery === 0 && dateOf(date).toLocaleDateString(undefined, style);
    const stack = h("span", { class: "day-stack" }, ...(day ? parts(day, kinds) : []));
    setStyle(stack, { "--height": day ? lengthOf(day) / longest : 0 });
    const description = day && describe(day);
    return h(
      "a",
      { class: "day", href: day && link({ day: date }), title: description, "aria-label": description },
      day && dates.length <= MAX_LABELS && h("span", { class: "day-total" }, hours(lengthOf(day))),
      stack,
      h("span", { class: "day-label" }, label),
    );
  });
  const legend = kinds.map(({ family, label, ms }) => {
    const narrowed = family === "waiting" ? { only: "asked" } : { family };
    const attributes = { "data-family": family, href: family !== "model" && link(narrowed) };
    return h("a", attributes, h("span", { class: "dot" }), `${label} ${hours(ms)}`);
  });
  return h(
    "section",
    { class: "card" },
    h("header", {}, h("h2", {}, "Where the time went"), h("div", { class: "legend" }, ...legend)),
    h("div", { class: "days" }, ...columns),
  );
}

/**
 * Returns every day of the route's period, if that has a start.
 * @param {Route} route
 */
function datesOf(route) {
  const { days } = PERIODS[periodOf(route)];
  const today = new Date(now());
  return days ? Array.from({ length: days }, (_, at) => dayOf(midnight(today, at + 1 - days))) : undefined;
}

/** @param {Day} day */
function lengthOf({ time }) {
  return sharesOf(time).reduce((sum, { ms }) => sum + ms, 0);
}

/**
 * @param {Day} day
 * @param {Share[]} kinds Every day stacks them in this order.
 */
function parts({ time }, kinds) {
  const shares = sharesOf(time);
  return kinds
    .flatMap(({ family }) => shares.filter((share) => share.family === family))
    .map(({ family, ms }) => {
      const part = h("span", { "data-family": family });
      setStyle(part, { "flex-grow": ms });
      return part;
    });
}

/** @param {Day} day */
function describe({ date, run_count: runs, time }) {
  const heading = `${dateOf(date).toLocaleDateString(undefined, { dateStyle: "full" })}: ${counted(runs, "run")}`;
  return [heading, ...sharesOf(time).map(({ label, ms }) => `${label} ${hours(ms)}`)].join("\n");
}

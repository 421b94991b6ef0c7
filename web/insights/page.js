/** Insights: where the time and the tokens went across sessions, and the calls behind each figure. */

import { get, messageOf } from "../data/http.js";
import { status } from "../data/status.js";
import { now } from "../lib/clock.js";
import { fill, h, setAttribute } from "../lib/dom.js";
import { fillKeepingFocus } from "../lib/focus.js";
import { counted, SECOND } from "../lib/format.js";
import { failureNotice, notice, spinner } from "../lib/widgets.js";
import { callList } from "./call-list.js";
import { dayChart } from "./chart.js";
import { controls } from "./controls.js";
import { headline } from "./headline.js";
import { filtersOf, queryOf } from "./query.js";
import { tables } from "./tables.js";

/** @import { Insights } from "../data/types.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Page, Route } from "../routes.js" */

/** @typedef {(narrowed: Partial<Route>) => string} CallsLink The address of the calls behind a figure. */

const REFRESH_MS = 30 * SECOND;
const INDEXING_REFRESH_MS = 3 * SECOND;

/**
 * @param {Navigation} navigation
 * @returns {Page}
 */
export function createInsights(navigation) {
  const element = h("div", { class: "insights" }, spinner("Adding up…"));
  let loading = new AbortController();
  let timer = 0;

  function close() {
    loading.abort();
    clearTimeout(timer);
  }

  /** @param {Route} route */
  async function load(route) {
    close();
    loading = new AbortController();
    const { signal } = loading;
    const query = queryOf(route, now());
    try {
      const content =
        route.view === "insights"
          ? figures(await get("api/insights", query, signal), route, navigation)
          : callList(await get("api/insights/calls", query, signal), route, navigation);
      fillKeepingFocus(element, ...content);
    } catch (error) {
      if (signal.aborted) return;
      fill(
        element,
        failureNotice("Insights could not be loaded", messageOf(error), () => load(route)),
      );
    }
    setAttribute(element, "aria-busy", false);
    refreshLater(route);
  }

  /** @param {Route} route */
  function refreshLater(route) {
    const refresh = () => {
      // `:is` keeps a browser that lacks `:open` from throwing.
      const isChoosing = element.querySelector(":is(select:open)");
      return document.hidden || isChoosing ? refreshLater(route) : load(route);
    };
    timer = window.setTimeout(refresh, status.latest?.indexing === false ? REFRESH_MS : INDEXING_REFRESH_MS);
  }

  /** @param {Route} route */
  function show(route) {
    setAttribute(element, "aria-busy", true);
    element.scrollTop = 0;
    load(route);
  }
  return { element, show, close };
}

/**
 * @param {Insights} insights
 * @param {Route} route
 * @param {Navigation} navigation
 * @returns {Child[]}
 */
function figures(insights, route, navigation) {
  /** @type {CallsLink} */
  const link = (narrowed) => navigation.href({ ...filtersOf(route), view: "insight-calls", ...narrowed });
  const { run_count: runs, session_count: sessions } = insights;
  const extent = `${counted(runs, "run")} in ${counted(sessions, "session")}`;
  const header = h(
    "header",
    {},
    h("h1", {}, "Insights"),
    h("span", { class: "muted" }, status.latest?.indexing ? `${extent} so far; still indexing` : extent),
    controls(insights.choices, route, navigation),
  );
  if (runs + insights.commands.length + insights.models.length === 0) {
    return [header, notice("No run began in this period", "Choose a longer one, or other filters.")];
  }
  return [header, headline(insights, link), dayChart(insights, route, link), tables(insights, link)];
}

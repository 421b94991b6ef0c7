/** The period and the filters of Insights. */

import { status } from "../data/status.js";
import { h } from "../lib/dom.js";
import { filtersOf, PERIODS, periodOf } from "./query.js";

/** @import { Choices } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Route } from "../routes.js" */

/**
 * @param {Choices} choices
 * @param {Route} route
 * @param {Navigation} navigation
 */
export function controls({ projects, agents, hosts }, route, navigation) {
  /** @param {Partial<Route>} change */
  const choose = (change) => navigation.go({ ...filtersOf(route), ...change }, { replace: true });

  /**
   * @param {"project" | "agent" | "host"} name
   * @param {string[]} values
   * @param {(value: string) => string} labelOf
   */
  function filter(name, values, labelOf = String) {
    const chosen = route[name];
    if (values.length < 2 && !chosen) return undefined;
    const select = h(
      "select",
      { class: "field", id: `insights-${name}`, "aria-label": `Only one ${name}` },
      h("option", { value: "" }, `All ${name}s`),
      ...[...new Set(values.concat(chosen || []))].map((value) =>
        h("option", { value, selected: value === chosen }, labelOf(value)),
      ),
    );
    select.onchange = () => choose({ [name]: select.value });
    return select;
  }

  const periods = Object.entries(PERIODS).map(([period, { label }]) => {
    const attributes = {
      class: "button",
      id: `insights-${period}`,
      "aria-pressed": period === periodOf(route),
    };
    return h("button", { ...attributes, onclick: () => choose({ period }) }, label);
  });
  return h(
    "div",
    { class: "insights-controls" },
    ...periods,
    filter("project", projects),
    filter("agent", agents, (name) => status.agentLabel(name)),
    filter("host", hosts),
  );
}

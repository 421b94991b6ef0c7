/** The four figures at the top of Insights. */

import { h } from "../lib/dom.js";
import { counted, dollars, hours } from "../lib/format.js";

/** @import { Cost, Insights } from "../data/types.js" */
/** @import { CallsLink } from "./page.js" */

/**
 * @param {Insights} insights
 * @param {CallsLink} link
 */
export function headline({ time, inferred_waiting_ms: inferred, idle_ms: idle, cost }, link) {
  const working = Object.values(time.tools_ms).reduce((sum, ms) => sum + ms, time.model_ms);
  const guess = inferred === time.waiting_ms ? "all" : hours(inferred);
  return h(
    "section",
    { class: "card headline", "aria-label": "Summary" },
    figure(hours(working), "agents at work", link({})),
    figure(
      hours(time.waiting_ms),
      `waiting for your approval${inferred ? `, ${guess} inferred` : ""}`,
      link({ only: "asked" }),
    ),
    figure(hours(idle), "finished, and waiting for your next prompt"),
    costFigure(cost),
  );
}

/** @param {Cost} cost */
function costFigure({ recorded_usd: recorded, estimated_usd: estimated, unpriced_models: unpriced }) {
  if (recorded + estimated === 0) return figure("–", "no cost was recorded");
  const ground = !estimated ? "recorded" : recorded ? `${dollars(estimated)} of it estimated` : "estimated";
  const gap = unpriced.length ? `; no price for ${counted(unpriced.length, "model")}` : "";
  return figure(`${estimated ? "≈ " : ""}${dollars(recorded + estimated)}`, ground + gap);
}

/**
 * @param {string} value
 * @param {string} meaning
 * @param {string} [href]
 */
function figure(value, meaning, href) {
  return h(href ? "a" : "div", { href }, h("strong", {}, value), h("span", { class: "muted" }, meaning));
}

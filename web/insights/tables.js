/** The rankings of Insights. Each row is a link to its calls. */

import { h, setStyle } from "../lib/dom.js";
import { compact, counted, dollars, hours, usual } from "../lib/format.js";
import { table } from "../lib/widgets.js";

/** @import { CommandTotals, Cost, Insights, ModelTotals } from "../data/types.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { CallsLink } from "./page.js" */

const ROWS = 10;

/**
 * @param {Insights} insights
 * @param {CallsLink} link
 */
export function tables({ commands, approvals, models, cost }, link) {
  const failing = commands.filter(({ failures }) => failures).sort((a, b) => b.failures - a.failures);
  return h(
    "div",
    { class: "rankings" },
    ranking(
      "Commands that take the most time",
      ["Command", "Calls", "Failed", "Median", "Total"],
      commands
        .slice(0, ROWS)
        .map((row) => [
          name(row.command, link({ command: row.command })),
          compact(row.count),
          failureRate(row),
          usual(row.median_ms),
          meter(hours(row.total_ms), row.total_ms / commands[0].total_ms, { "data-family": "shell" }),
        ]),
      "No command was run.",
    ),
    ranking(
      "What you were asked to approve",
      ["Command or tool", "Asked", "Denied", "Waited"],
      approvals.slice(0, ROWS).map((row) => [
        name(row.subject, link({ approval: row.subject })),
        compact(row.count),
        compact(row.denied),
        meter(
          `${row.inferred_ms ? "~" : ""}${hours(row.waiting_ms)}`,
          row.waiting_ms / approvals[0].waiting_ms,
          {
            "data-family": "waiting",
            title: row.inferred_ms > 0 && `${hours(row.inferred_ms)} of it is inferred`,
          },
        ),
      ]),
      "No wait for approval was recorded or inferred.",
      approvals.some((row) => row.inferred_ms) &&
        "~ Wholly or partly inferred, from time that the tool cannot have taken.",
    ),
    ranking(
      "Commands that fail the most",
      ["Command", "Calls", "Rate", "Failed"],
      failing
        .slice(0, ROWS)
        .map((row) => [
          name(row.command, link({ command: row.command, only: "failed" })),
          compact(row.count),
          failureRate(row),
          meter(compact(row.failures), row.failures / failing[0].failures, { "data-tone": "bad" }),
        ]),
      "No command failed.",
    ),
    ranking(
      "Tokens by model",
      ["Model", "Input", "Cache", "Output", "Cost"],
      models.map((row) => [
        name(row.model, link({ model: row.model })),
        compact(row.input_tokens),
        compact(row.cache_read_tokens + row.cache_write_tokens),
        compact(row.output_tokens),
        costOf(row),
      ]),
      "No tokens were recorded.",
      ...costNotes(cost),
    ),
  );
}

/**
 * @param {string} title
 * @param {string[]} headings
 * @param {Child[][]} rows
 * @param {string} ifEmpty
 * @param {(string | false)[]} notes
 */
function ranking(title, headings, rows, ifEmpty, ...notes) {
  return h(
    "section",
    { class: "card", "aria-label": title },
    h("h2", {}, title),
    rows.length > 0 && table(headings, rows),
    ...(rows.length ? notes : [ifEmpty]).map((note) => note && h("p", { class: "muted" }, note)),
  );
}

/**
 * @param {string} text
 * @param {string} href
 */
function name(text, href) {
  return h("a", { class: "mono", href, title: text }, text);
}

/**
 * @param {string} text
 * @param {number} share Of the largest in its table.
 * @param {Record<string, string | false>} attributes
 */
function meter(text, share, attributes) {
  const element = h("span", { class: "meter", ...attributes }, text);
  setStyle(element, { "--share": share || 0 });
  return element;
}

/** @param {CommandTotals} row */
function failureRate({ failures, count }) {
  const percent = Math.round((100 * failures) / count);
  return failures && !percent ? "<1%" : `${percent}%`;
}

/** @param {ModelTotals} row */
function costOf({ cost_usd: cost, estimated_usd: estimated }) {
  return cost === null ? "no price" : `${estimated ? "≈ " : ""}${dollars(cost)}`;
}

/** @param {Cost} cost */
function costNotes({
  estimated_usd,
  can_estimate,
  unpriced_models: unpriced,
  sessions_counted_whole: whole,
}) {
  return [
    estimated_usd > 0 && "≈ Estimated from list prices, where the agent recorded no cost.",
    unpriced.length > 0 &&
      (can_estimate
        ? `No price is known for ${unpriced.join(", ")}, so only recorded costs count.`
        : "Install runfall's “prices” extra to estimate what the agents did not record."),
    whole > 0 &&
      `Only totals are known for ${counted(whole, "session")}, as from another machine. Each counts under its latest model.`,
  ];
}

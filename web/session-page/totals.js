/** A whole session in figures: time, the slowest calls, each tool's share, tokens and cost. */

import { get, messageOf } from "../data/http.js";
import { callDuration, callPhrase, familyLabel } from "../labels/calls.js";
import { now } from "../lib/clock.js";
import { fill, h } from "../lib/dom.js";
import { counted, dotted, duration } from "../lib/format.js";
import { notice, popover, spinner } from "../lib/widgets.js";
import { withOpenTail } from "../monitor/run-time.js";
import { createTimeStrip } from "../monitor/time-strip.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Totals, Usage } from "../data/types.js" */
/** @import { Child } from "../lib/dom.js" */
/** @import { Navigation } from "../lib/router.js" */

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
export function createTotalsButton(session, navigation) {
  const button = h("button", { class: "button" }, "Totals");
  const panel = popover(button, "totals", async () => {
    fill(panel, spinner("Adding up…"));
    try {
      fill(panel, ...report(session, navigation, await get(`api/sessions/${session.id}/totals`)));
    } catch (error) {
      fill(panel, notice("The totals could not be loaded", messageOf(error)));
    }
  });
  return [button, panel];
}

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {Totals} totals
 */
function report(session, navigation, totals) {
  const strip = createTimeStrip();
  const newest = session.rows.runs.of(session.id).at(-1);
  strip.draw(newest ? withOpenTail(totals.time, session.rows, newest, now()) : totals.time);
  const { run_count: runs, call_count: calls, failure_count: failures } = totals;
  const slowest = totals.slowest.map((call) => [
    h(
      "a",
      { href: navigation.href({ view: "monitor", session: session.id, call: call.id }) },
      callPhrase(session.rows, call),
    ),
    callDuration(call, (call.end_ts ?? call.start_ts) - call.start_ts),
  ]);
  const tools = totals.tools.map((tool) => [
    `${familyLabel(tool.family).emoji} ${tool.name}`,
    String(tool.calls),
    String(tool.failures),
    duration(tool.total_ms),
  ]);
  return [
    h("h2", {}, dotted(counted(runs, "run"), counted(calls, "call"), failures > 0 && `${failures} failed`)),
    strip.element,
    usageTable(totals),
    slowest.length > 0 && table(["Slowest calls", "Time"], slowest),
    tools.length > 0 && table(["By tool", "Calls", "Failed", "Time"], tools),
  ];
}

/** @param {Totals} totals */
function usageTable({ usage, usage_with_subagents: whole, subagent_count: subagents }) {
  const columns = subagents ? [usage, whole] : [usage];
  /** @type {(label: string, count: (usage: Usage) => number) => string[]} */
  const tokens = (label, count) => [label, ...columns.map((column) => count(column).toLocaleString("en"))];
  const costs = columns.map(({ cost_usd: cost }) =>
    cost === null ? "not recorded" : `$${cost.toFixed(cost < 0.1 ? 4 : 2)}`,
  );
  return table(["Tokens", "This session", "With subagents"].slice(0, columns.length + 1), [
    tokens("Input", (column) => column.input_tokens),
    tokens("Output", (column) => column.output_tokens),
    tokens("Cache read", (column) => column.cache_read_tokens),
    tokens("Cache write", (column) => column.cache_write_tokens),
    ["Cost", ...costs],
  ]);
}

/**
 * @param {string[]} headings
 * @param {Child[][]} rows
 */
function table(headings, rows) {
  return h(
    "table",
    {},
    h("tr", {}, ...headings.map((heading) => h("th", { class: "label", scope: "col" }, heading))),
    ...rows.map((cells) => h("tr", {}, ...cells.map((cell) => h("td", {}, cell)))),
  );
}

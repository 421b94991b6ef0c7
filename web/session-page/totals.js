/** A whole session in figures: time, the slowest calls, each tool's share, tokens and cost. */

import { get, messageOf } from "../data/http.js";
import { isActive } from "../data/timing.js";
import { callDuration, callPhrase, familyLabel } from "../labels/calls.js";
import { fill, h } from "../lib/dom.js";
import { fillKeepingFocus } from "../lib/focus.js";
import { counted, dollars, dotted, duration, SECOND } from "../lib/format.js";
import { notice, popover, spinner, table } from "../lib/widgets.js";
import { createTimeStrip } from "../monitor/time-strip.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Totals, Usage } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
export function createTotalsButton(session, navigation) {
  const button = h("button", { class: "button totals-button" }, "Totals");
  let timer = 0;
  let isOutdated = false;
  session.rows.changes.add(() => {
    isOutdated = true;
  });
  const panel = popover(button, "totals", () => {
    fill(panel, spinner("Adding up…"));
    load();
  });

  async function load() {
    const began = performance.now();
    isOutdated = false;
    try {
      const totals = await get(`api/sessions/${session.id}/totals`);
      fillKeepingFocus(panel, ...report(session, navigation, totals));
    } catch (error) {
      isOutdated = true;
      fill(panel, notice("The totals could not be loaded", messageOf(error)));
    }
    // A long session is slow to add up, so it is asked less often.
    refreshAfter(Math.max(SECOND, 5 * (performance.now() - began)));
  }

  /** @param {number} ms */
  function refreshAfter(ms) {
    clearTimeout(timer);
    timer = window.setTimeout(() => {
      if (!panel.matches(":popover-open")) return;
      if (!document.hidden && (isOutdated || isActive(session.row))) load();
      else refreshAfter(SECOND);
    }, ms);
  }
  return [button, panel];
}

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {Totals} totals
 */
function report(session, navigation, totals) {
  const strip = createTimeStrip();
  const { subagent_count: subagents, with_subagents: whole } = totals;
  strip.draw(whole.time, whole.inferred_waiting_ms);
  const slowest = whole.slowest.map((call) => [
    h(
      "a",
      { href: navigation.href({ view: "monitor", session: session.id, call: call.id }) },
      callPhrase(session.rows, call),
    ),
    callDuration(call, call.ran_ms) + ((call.background ?? call).status === "open" ? " so far" : ""),
  ]);
  const tools = whole.tools.map((tool) => [
    `${familyLabel(tool.family).emoji} ${tool.name}`,
    String(tool.calls),
    String(tool.failures),
    duration(tool.total_ms),
  ]);
  const heading = dotted(
    counted(totals.run_count, "run"),
    subagents > 0 && counted(subagents, "subagent"),
    counted(whole.call_count, "call"),
    whole.failure_count > 0 && `${whole.failure_count} failed`,
  );
  return [
    h("h2", {}, heading),
    strip.element,
    usageTable(totals),
    slowest.length > 0 && table(["Slowest calls", "Ran"], slowest),
    tools.length > 0 && table(["By tool", "Calls", "Failed", "Ran"], tools),
  ];
}

/** @param {Totals} totals */
function usageTable({ usage, usage_with_subagents: whole, subagent_count: subagents }) {
  const columns = subagents ? [usage, whole] : [usage];
  /** @type {(label: string, count: (usage: Usage) => number) => string[]} */
  const tokens = (label, count) => [label, ...columns.map((column) => count(column).toLocaleString("en"))];
  const costs = columns.map(({ cost_usd: cost }) => (cost === null ? "not recorded" : dollars(cost)));
  return table(["Tokens", "This session", "With subagents"].slice(0, columns.length + 1), [
    tokens("Input", (column) => column.input_tokens),
    tokens("Output", (column) => column.output_tokens),
    tokens("Cache read", (column) => column.cache_read_tokens),
    tokens("Cache write", (column) => column.cache_write_tokens),
    ["Cost", ...costs],
  ]);
}

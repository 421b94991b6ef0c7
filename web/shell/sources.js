/** The sources' health, with the cause and the fix of each problem. */

import { status } from "../data/status.js";
import { h, refill, setAttribute, setText } from "../lib/dom.js";
import { counted, dotted } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";
import { popover } from "../lib/widgets.js";

/** @import { SourceStatus } from "../data/types.js" */
/** @import { Tone } from "../labels/calls.js" */

/** @type {Record<SourceStatus["state"], { label: string, tone: Tone }>} */
const STATES = {
  ok: { label: "ok", tone: "ok" },
  indexing: { label: "indexing", tone: "accent" },
  connecting: { label: "connecting", tone: "warn" },
  missing: { label: "not found", tone: "muted" },
  warning: { label: "warning", tone: "warn" },
  error: { label: "error", tone: "bad" },
};

export function createSourceIndicator() {
  const text = h("span", { class: "top-label" });
  const button = h("button", { class: "top-item", hidden: true }, h("span", { class: "dot" }), text);
  const panel = popover(button, "sources");
  const redraw = scheduleDraw(() => {
    const sources = status.latest?.sources ?? [];
    const found = sources.filter(({ state, named }) => named || state !== "missing");
    const troubled = found.filter(isTroubled);
    const failing = troubled.some(({ state }) => state === "error");
    const calm = found.length ? "ok" : "muted";
    button.hidden = false;
    setText(
      text,
      dotted(counted(found.length, "source"), troubled.length > 0 && `${troubled.length} to check`),
    );
    setAttribute(button, "data-tone", failing ? "bad" : troubled.length ? "warn" : calm);
    refill(panel, sourceList(sources));
  });
  status.changes.add(redraw);
  return [button, panel];
}

/** @param {SourceStatus} source */
function isTroubled({ state, skipped, named }) {
  if (state === "missing") return named;
  return skipped > 0 || !["ok", "indexing"].includes(state);
}

/** @param {SourceStatus} source */
function urgency(source) {
  return isTroubled(source) ? 2 : Number(source.state !== "missing");
}

/** @param {SourceStatus[]} sources */
export function sourceList(sources) {
  return h(
    "ul",
    { class: "source-list" },
    ...sources.toSorted((a, b) => urgency(b) - urgency(a)).map(sourceItem),
  );
}

/** @param {SourceStatus} source */
function sourceItem({ name, agent, location, state, detail, fix, skipped, problems, unknown, named }) {
  const { label, tone } = STATES[state] ?? { label: state, tone: "muted" };
  const blindSpot = agent && state !== "missing" && status.blindSpot(agent);
  return h(
    "li",
    {},
    h(
      "div",
      { class: "source-head" },
      h("b", {}, agent ? status.agentLabel(agent) : name),
      h("span", { class: "pill", "data-tone": named && state === "missing" ? "warn" : tone }, label),
      skipped > 0 && h("span", { class: "pill", "data-tone": "warn" }, `${skipped} skipped`),
    ),
    h("code", { class: "muted" }, location),
    detail && h("p", {}, detail),
    fix && advice(fix),
    ...problems.map(({ where, cause, fix, count }) =>
      h(
        "div",
        { class: "source-problem" },
        h("p", {}, count > 1 ? `${cause} (${count} times)` : cause),
        h("code", { class: "muted" }, where),
        advice(fix),
      ),
    ),
    unknown.length > 0 && unknownList(unknown),
    blindSpot && h("p", { class: "muted" }, blindSpot),
  );
}

/** @param {SourceStatus["unknown"]} unknown */
function unknownList(unknown) {
  return h(
    "div",
    { class: "muted" },
    h("p", {}, "Not known to this runfall, which matters only if a session looks wrong:"),
    ...unknown.map(({ release, kind, name, count }) =>
      h("div", {}, h("code", {}, dotted(release, `${kind} ${name}`, counted(count, "time")))),
    ),
  );
}

/**
 * Shows a fix, with what stands between backticks as a command.
 * @param {string} text
 */
function advice(text) {
  const parts = text.split("`").map((part, at) => (at % 2 ? h("code", { class: "command" }, part) : part));
  return h("p", {}, h("b", {}, "Fix: "), ...parts);
}

/** One hit in the list, and where it leads. */

import { status } from "../data/status.js";
import { UNTITLED } from "../labels/sessions.js";
import { now } from "../lib/clock.js";
import { h } from "../lib/dom.js";
import { ago, dotted } from "../lib/format.js";

/** @import { Hit } from "../data/types.js" */
/** @import { Route } from "../routes.js" */

/** @type {Record<Hit["kind"], string>} */
const KIND_LABELS = {
  title: "Title",
  prompt: "Prompt",
  reply: "Reply",
  input: "Call",
  result: "Result",
  command: "Your command",
  output: "Your command's output",
  error: "Error",
};

/**
 * @param {Hit} hit
 * @param {string} href
 */
export function createHit(hit, href) {
  const letters = [...hit.snippet];
  const [start, end] = hit.match;
  const what = hit.tool_name && (hit.kind === "result" ? `${hit.tool_name} result` : hit.tool_name);
  const where = dotted(what ?? KIND_LABELS[hit.kind], status.agentLabel(hit.agent), ago(now() - hit.ts));
  const isProse = ["title", "prompt", "reply"].includes(hit.kind);
  return h(
    "a",
    { class: "search-hit", role: "option", tabindex: -1, href },
    h("span", { class: "cut muted" }, hit.session_title ?? UNTITLED),
    h("span", { class: "cut muted" }, where),
    h(
      "span",
      { class: isProse ? "search-snippet" : "search-snippet mono" },
      letters.slice(0, start).join(""),
      h("mark", {}, letters.slice(start, end).join("")),
      letters.slice(end).join(""),
    ),
  );
}

/**
 * @param {Hit} hit
 * @returns {Route}
 */
export function routeOf({ session_id: session, call_id: call, line, message_id, first_prompt_id }) {
  if (call) return { session, view: "chat", call, line: line ? String(line) : undefined };
  return { session, view: "chat", message: message_id ?? first_prompt_id ?? undefined };
}

/** How a call is named and marked, wherever it is shown. */

import { setAttribute, setStyle } from "../lib/dom.js";
import { duration } from "../lib/format.js";
import { withoutFolder } from "./sessions.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Call } from "../data/types.js" */

/** @typedef {Call["family"]} Family */
/** @typedef {"ok" | "warn" | "bad" | "muted" | "accent"} Tone */

/** @type {Record<Family, { emoji: string, label: string }>} */
export const FAMILIES = {
  shell: { emoji: "⚡", label: "Shell" },
  read: { emoji: "📄", label: "Read" },
  write: { emoji: "✏️", label: "Write" },
  search: { emoji: "🔍", label: "Search" },
  web: { emoji: "🌐", label: "Web" },
  mcp: { emoji: "🔌", label: "MCP" },
  subagent: { emoji: "🔀", label: "Subagents" },
  other: { emoji: "🔧", label: "Other" },
};

/** Each status has a mark of its own, so that none depends on colour. */
export const STATUSES = /** @satisfies {Record<string, { mark: string, label: string, tone: Tone }>} */ ({
  open: { mark: "", label: "running", tone: "ok" },
  ok: { mark: "", label: "ok", tone: "ok" },
  error: { mark: "✕", label: "failed", tone: "bad" },
  denied: { mark: "⊘", label: "denied", tone: "warn" },
  interrupted: { mark: "■", label: "interrupted", tone: "muted" },
  background: { mark: "⇢", label: "background", tone: "accent" },
});

export const WAITING = { mark: "◆", label: "waiting for you", tone: "warn" };
/** An open call in a session that has gone quiet. */
export const UNANSWERED = { mark: "?", label: "no result", tone: "muted" };

/** Each MCP server gets a hue among the pinks. That range is narrow, so the shade varies too. */
const MCP_HUES = { first: 325, count: 45 };
const MCP_SHADES = ["-8%", "0%", "8%"];

/** @param {Family} family */
export function familyLabel(family) {
  return FAMILIES[family] ?? FAMILIES.other;
}

/**
 * A call's status, counting the work that it left running.
 * @param {Call} call
 * @returns {keyof typeof STATUSES}
 */
export function statusOf({ status, background }) {
  if (status !== "ok" || !background) return status;
  return background.status === "open" ? "background" : background.status;
}

/**
 * A call's exit code, or that of the work that it left running.
 * @param {Call} call
 */
export function exitCodeOf({ background, exit_code }) {
  return background?.exit_code ?? exit_code;
}

/** @param {Call} call */
export function statusLabel(call) {
  return STATUSES[statusOf(call)] ?? STATUSES.ok;
}

/**
 * Whether a call starts a subagent. Some calls of that family only wait for one.
 * @param {Pick<Call, "name" | "family">} call
 */
export function isLaunch({ name, family }) {
  return family === "subagent" && !/^wait/i.test(name);
}

/**
 * "Bash", "Subagent", "tracker: get_issue".
 * @param {Pick<Call, "name" | "family" | "mcp_server">} call
 */
export function toolName({ name, family, mcp_server: server }) {
  if (isLaunch({ name, family })) return /^workflow$/i.test(name) ? "Workflow" : "Subagent";
  if (!server) return name;
  const at = name.indexOf(`${server}_`);
  return `${server}: ${at < 0 ? name : name.slice(at + server.length).replace(/^_+/, "")}`;
}

/**
 * A call's summary without what every line would repeat: the project's folder, or a URL's scheme.
 * @param {Rows} rows
 * @param {Call} call
 */
export function shortSummary(rows, { summary, family, session_id }) {
  if (family === "web") return summary.replace(/^https:\/\//, "");
  const session = rows.sessions.get(session_id);
  if (family !== "shell") return withoutFolder(summary, session);
  const entering = `cd ${session?.cwd} && `;
  return summary.startsWith(entering) ? summary.slice(entering.length) : summary;
}

/**
 * A call in a few words: "⚡ pytest -q".
 * @param {Rows} rows
 * @param {Call} call
 */
export function callPhrase(rows, call) {
  return `${familyLabel(call.family).emoji} ${shortSummary(rows, call) || toolName(call)}`;
}

/**
 * A call's duration, marked if its times were inferred.
 * @param {Call} call
 * @param {number} ms
 */
export function callDuration({ approximate }, ms) {
  return `${approximate ? "~" : ""}${duration(ms)}`;
}

/**
 * Sets `--tint` on an element to the colour of a call's family, or of its MCP server.
 * @param {HTMLElement} element
 * @param {{ family: string, mcp_server?: string | null }} call
 */
export function tint(element, { family, mcp_server: server }) {
  setAttribute(element, "data-family", family);
  if (!server) return;
  const hash = hashOf(server);
  setStyle(element, {
    "--hue": MCP_HUES.first + (hash % MCP_HUES.count),
    "--shade": MCP_SHADES[Math.floor(hash / MCP_HUES.count) % MCP_SHADES.length],
  });
}

/** @param {string} name */
function hashOf(name) {
  let hash = 0;
  for (const character of name) hash = (hash * 31 + (character.codePointAt(0) ?? 0)) % 1_000_003;
  return hash;
}

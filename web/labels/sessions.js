/** How a session is named and marked, wherever it is shown. */

import { dotted, escapeRegExp } from "../lib/format.js";

/** @import { Session } from "../data/types.js" */
/** @import { Tone } from "./calls.js" */

export const UNTITLED = "Untitled session";
export const UNREAD = "Its history has not been read yet";
const UNNAMED_GATEWAY = "default";

/** Channels whose names are not just capitalised. */
const SPELLINGS = new Map([
  ["whatsapp", "WhatsApp"],
  ["imessage", "iMessage"],
  ["irc", "IRC"],
  ["msteams", "Teams"],
  ["googlechat", "Google Chat"],
]);

/**
 * The parts of a key of the shape `agent:{owner}:{channel}:{rest}`.
 * @param {Session} session
 */
export function keyParts({ key }) {
  const [, owner, channel, rest] = /^agent:([^:]+):([^:]+)(?::(.*))?$/.exec(key ?? "") ?? [];
  if (!owner || !channel) return undefined;
  return { owner, channel, rest, main: channel === "main" && !rest };
}

/**
 * Returns "Main", or the channel followed by the session's title or its peer: "WhatsApp · +15550100".
 * The name of its gateway follows, if that was given one.
 * @param {Session} session
 */
export function channelName(session) {
  const parts = keyParts(session);
  if (!parts) return undefined;
  const { channel, rest, main } = parts;
  const name = SPELLINGS.get(channel) ?? channel.charAt(0).toUpperCase() + channel.slice(1);
  const peer = rest?.replace(/^(direct|dm):/, "").replaceAll(":", " ");
  const gateway = session.gateway !== UNNAMED_GATEWAY && session.gateway;
  return dotted(name, !main && (session.title || peer), gateway);
}

/** @param {Session} session */
export function sessionName(session) {
  const parts = session.parent_session_id ? undefined : keyParts(session);
  if (parts) return dotted(parts.owner, channelName(session));
  return session.title || (session.parent_session_id ? "Subagent" : UNTITLED);
}

/** @param {Pick<Session, "cwd">} session */
export function projectName({ cwd }) {
  return cwd?.split(/[\\/]/).findLast(Boolean);
}

/** @param {Session} session */
export function shortPath({ cwd }) {
  return cwd?.replace(/^(\/home\/[^/]+|\/Users\/[^/]+|[A-Z]:\\Users\\[^\\]+)/, "~");
}

/**
 * Makes the paths in a text relative to a session's folder. The folder is removed only where a path starts.
 * @param {string} text
 * @param {Pick<Session, "cwd"> | undefined} session
 */
export function withoutFolder(text, session) {
  const folder = session?.cwd ?? "";
  if (folder.length < 2) return text;
  return text.replace(new RegExp(`(?<![^\\s"'(=])${escapeRegExp(folder)}[\\\\/]`, "g"), "");
}

/**
 * Returns the label for how an inactive session's work ended.
 * @param {Session} session
 * @returns {{ label: string, tone: Tone }}
 */
export function inactiveLabel({ state, unreachable, last_run_status: last }) {
  if (state !== "idle") return { label: unreachable ? "unreachable" : state, tone: "muted" };
  if (last === "error") return { label: "failed", tone: "bad" };
  return last === "interrupted" ? { label: "interrupted", tone: "bad" } : { label: "", tone: "muted" };
}

/**
 * Returns "at its prompt" or "exited" for an idle session, or "" if its process cannot be seen.
 * @param {Session} session
 */
export function processLabel({ state, process, unreachable }) {
  if (state !== "idle" || unreachable || typeof process?.alive !== "boolean") return "";
  return process.alive ? "at its prompt" : "exited";
}

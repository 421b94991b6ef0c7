/** Answers the views' requests from what a shared file holds, in place of the server. */

import { HttpError } from "../data/http.js";
import { statusOf } from "../labels/calls.js";

/** @import { Query } from "../data/http.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Call, Entry, Neighbour, Run, Session, Status, Stretch } from "../data/types.js" */

/**
 * @typedef {object} Recording As `api/share/recording.py` writes it.
 * @property {string} session_id
 * @property {string | null} run_id Set if the file has only this run.
 * @property {number} now
 * @property {Status} status
 * @property {Session[]} sessions
 * @property {Run[]} runs
 * @property {Call[]} calls
 * @property {Record<string, Entry[]>} entries By session.
 * @property {Record<string, unknown>} answers By path.
 */

/**
 * @param {Recording} recording
 * @param {Rows} rows All of its rows.
 * @param {string} path
 * @param {Query} query
 */
export function answer(recording, rows, path, query) {
  const recorded = recording.answers[query.path ? `${path}?path=${query.path}` : path];
  if (recorded) return recorded;
  const [, id, route] = /^api\/sessions\/(\w+)\/(\w+)$/.exec(path) ?? [];
  const session = rows.sessions.get(id);
  if (session && route === "transcript") return stretchOf(recording.entries[id] ?? [], query);
  if (session && route === "step") return neighbourOf(rows, session, query);
  // A view starts with every row, so there are none to add.
  if (session && (route === "runs" || route === "subagents")) return { runs: [] };
  throw new HttpError(404, "That is not part of this file.");
}

/**
 * @param {Entry[]} entries
 * @param {Query} query
 * @returns {Stretch}
 */
function stretchOf(entries, { first, after, before, around, limit }) {
  const size = Number(limit);
  const indexOf = (/** @type {unknown} */ key) =>
    entries.findIndex(({ index, id }) => `${index}.${id}` === key);
  const middle = around ? entries.findIndex(({ id, run_id }) => id === around || run_id === around) : -1;
  let end = entries.length;
  if (first) end = size;
  else if (before) end = indexOf(before);
  else if (after) end = indexOf(after) + 1 + size;
  else if (middle >= 0) end = middle + Math.ceil(size / 2);
  const start = Math.max(0, end - size);
  const [earlier, later] = [start > 0, end < entries.length];
  return { entries: entries.slice(start, end), calls: [], runs: [], removed: [], earlier, later, rev: 0 };
}

/**
 * Failures include those of subagents, and wrap around.
 * @param {Rows} rows
 * @param {Session} session
 * @param {Query} query
 * @returns {Neighbour}
 */
function neighbourOf(rows, session, { from, to }) {
  const calls = (to === "failure" ? rows.subtree(session) : [session])
    .flatMap(({ id }) => rows.runs.of(id))
    .flatMap(({ id }) => rows.calls.of(id))
    .sort((a, b) => (to === "previous" ? b.index - a.index : a.index - b.index));
  const following = calls.slice(calls.findIndex(({ id }) => id === from) + 1);
  if (to !== "failure") return { call: following[0] ?? null };
  return { call: [...following, ...calls].find((call) => statusOf(call) === "error") ?? null };
}

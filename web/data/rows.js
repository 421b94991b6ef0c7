import { Listeners } from "../lib/listeners.js";
import { Table } from "./table.js";

/** @import { Alert, Call, FrameWithStatus, Run, Session } from "./types.js" */

/** @typedef {"sessions" | "runs" | "calls" | "alerts" | "message_refs" | "removed"} ListName */
/** @typedef {Partial<Pick<FrameWithStatus, ListName>>} Batch */
/** @typedef {Required<Batch> & { reset: boolean }} Change The rows that changed. `reset` drops all others. */

/** The page's cache of the server's rows, from the feed and from HTTP alike. It holds no messages. */
export class Rows {
  /** @type {Table<Session>} Grouped by parent session, oldest first. */
  sessions = new Table(
    (session) => session.parent_session_id,
    (a, b) => a.start_ts - b.start_ts,
  );
  /** @type {Table<Run>} Grouped by session, oldest first. */
  runs = new Table(
    (run) => run.session_id,
    (a, b) => a.idx - b.idx,
  );
  /** @type {Table<Call>} Grouped by run, in the order in which the model made them. */
  calls = new Table(
    (call) => call.run_id,
    (a, b) => a.index - b.index,
  );
  /** @type {Table<Alert>} Grouped by session, oldest first. Only those in force are held. */
  alerts = new Table(
    (alert) => alert.session_id,
    (a, b) => a.start_ts - b.start_ts,
  );
  /** @type {Listeners<Change>} */
  changes = new Listeners();

  get #tables() {
    return [this.sessions, this.runs, this.calls, this.alerts];
  }

  get size() {
    return this.#tables.reduce((sum, table) => sum + table.size, 0);
  }

  /**
   * @param {Batch} batch
   * @param {boolean} reset Whether it replaces all that is held.
   */
  apply(batch, reset = false) {
    if (reset) for (const table of this.#tables) table.clear();
    const change = {
      reset,
      sessions: (batch.sessions ?? []).filter((row) => this.sessions.put(row)),
      runs: (batch.runs ?? []).filter((row) => this.runs.put(row)),
      calls: (batch.calls ?? []).filter((row) => this.calls.put(row)),
      alerts: (batch.alerts ?? []).filter((row) => this.alerts.put(row)),
      message_refs: batch.message_refs ?? [],
      removed: (batch.removed ?? []).filter(
        ({ kind, id, rev }) => kind === "messages" || this[kind]?.remove(id, rev),
      ),
    };
    for (const { id, rev, end_ts } of change.alerts) if (end_ts !== null) this.alerts.remove(id, rev);
    for (const { kind, id } of change.removed) if (kind === "sessions") this.dropSession(id);
    this.changes.emit(change);
  }

  /** @param {string} id */
  dropRun(id) {
    for (const call of this.calls.of(id)) this.calls.drop(call.id);
    this.runs.drop(id);
  }

  /** @param {string} id */
  dropSession(id) {
    for (const run of this.runs.of(id)) this.dropRun(run.id);
    for (const alert of this.alerts.of(id)) this.alerts.drop(alert.id);
    this.sessions.drop(id);
  }

  /**
   * A session and its subagents at any depth, parents first.
   * @param {Session} session
   */
  subtree(session) {
    const members = new Set([session]);
    for (const member of members) for (const child of this.sessions.of(member.id)) members.add(child);
    return [...members];
  }

  /**
   * A session's parent, that one's parent and so on, as far as they are held.
   * @param {Session} session
   */
  ancestors(session) {
    const line = new Set([session]);
    for (const member of line) line.add(this.sessions.get(member.parent_session_id) ?? member);
    return [...line].slice(1);
  }

  /** The top-level sessions, and any subagent whose parent is not held. */
  roots() {
    return this.sessions.all().filter((session) => !this.sessions.get(session.parent_session_id));
  }

  /** @param {Session} session */
  rootOf(session) {
    return this.ancestors(session).at(-1) ?? session;
  }
}

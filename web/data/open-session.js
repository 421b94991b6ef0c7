import { Listeners } from "../lib/listeners.js";
import { Feed } from "./feed.js";
import { get, messageOf } from "./http.js";
import { Rows } from "./rows.js";

/** @import { Query } from "./http.js" */
/** @import { Batch } from "./rows.js" */
/** @import { FullCall, RunWithCalls, Session } from "./types.js" */

/** Past this many new rows, a hidden tab starts again from a snapshot. A visible one allows four times as many. */
const GROWTH_LIMIT = 50_000;

/** The rows of the session on screen, with its subagents'. They are dropped when it is closed. */
export class OpenSession {
  rows = new Rows();
  /** @type {string | undefined} Why the last of the `need...` requests failed. */
  failure;
  /** @type {Listeners<void>} Fires when a gateway has sent the history of a session that was `unread`. */
  historyArrivals = new Listeners();
  #wasUnread = false;
  #closing = new AbortController();
  /** Aborted when the session is left: pass it to listeners, `scheduleDraw` and requests. */
  signal = this.#closing.signal;
  /** @type {Map<string, "pending" | "settled">} */
  #requests = new Map();
  #sizeLimit = Number.POSITIVE_INFINITY;

  /**
   * @param {string} id
   * @param {(rows: Rows, filter: Query) => Feed} createFeed
   */
  constructor(id, createFeed = (rows, filter) => new Feed(rows, filter)) {
    this.id = id;
    // Chat fetches the messages that it shows, so the feed need only name those that change.
    this.feed = createFeed(this.rows, { session: id, message_refs: 1 });
    this.rows.changes.add(({ reset }) => this.#changed(reset));
    this.feed.stateChanges.add(() => {
      if (this.failure && this.feed.state === "live") this.retry();
    });
    this.historyArrivals.add(() => {
      if (this.failure) this.retry();
    });
    this.feed.connect();
  }

  /** The session's own row, once it has arrived. */
  get row() {
    return this.rows.sessions.get(this.id);
  }

  /** Returns the loaded runs that have calls, newest first. */
  runsWithCalls() {
    return this.rows.runs
      .of(this.id)
      .filter((run) => run.call_count > 0)
      .reverse();
  }

  close() {
    this.feed.close();
    this.#closing.abort();
  }

  /** Lets the requests that failed be made again. */
  retry() {
    this.failure = undefined;
    this.#requests = new Map();
    this.rows.apply({});
  }

  // Each `need...` can be called on every draw. It asks the server once, and returns whether that request
  // has ended. The answer goes into `rows`, whose listeners then draw again.

  /** @param {string} id */
  needSession(id) {
    return this.#need(`api/sessions/${id}`, {}, (/** @type {Session} */ row) => ({ sessions: [row] }));
  }

  /**
   * Fetches a run with all its calls.
   * @param {string} id
   */
  needRun(id) {
    const run = this.rows.runs.get(id);
    if (run && this.rows.calls.of(id).length >= run.call_count) return true;
    return this.#need(`api/runs/${encodeURIComponent(id)}`, {}, (run) => flatten([run]));
  }

  /** @param {string} id */
  needCall(id) {
    if (this.rows.calls.get(id)) return true;
    return this.#need(
      `api/calls/${encodeURIComponent(id)}`,
      {},
      (/** @type {FullCall} */ { input: _input, result: _result, ...call }) => ({ calls: [call] }),
    );
  }

  /**
   * Fetches all runs of this session, or of one of its subagents.
   * @param {string} id
   * @param {{ calls: boolean }} options Whether to fetch their calls too.
   */
  needRuns(id, { calls }) {
    return this.#need(`api/sessions/${id}/runs`, { limit: 1000, calls }, (page) => flatten(page.runs));
  }

  /**
   * @param {string} path
   * @param {Query} query
   * @param {(answer: any) => Batch} rowsOf
   */
  #need(path, query, rowsOf) {
    const key = path + JSON.stringify(query);
    // Requests wait for the snapshot, as it drops every row that arrived before it.
    if (this.feed.loaded && !this.#requests.has(key)) this.#request(key, path, query, rowsOf);
    return this.#requests.get(key) === "settled";
  }

  /**
   * @param {string} key
   * @param {string} path
   * @param {Query} query
   * @param {(answer: any) => Batch} rowsOf
   */
  async #request(key, path, query, rowsOf) {
    const requests = this.#requests.set(key, "pending");
    try {
      /** @type {string | null | undefined} */
      let after;
      do {
        /** @type {{ next?: string | null }} */
        const answer = await get(path, { ...query, after }, this.signal);
        if (requests !== this.#requests) return;
        this.rows.apply(rowsOf(answer));
        after = answer.next;
      } while (after);
    } catch (error) {
      if (this.signal.aborted) return;
      this.failure = messageOf(error);
    }
    requests.set(key, "settled");
    this.rows.apply({});
  }

  /** @param {boolean} reset */
  #changed(reset) {
    const arrived = this.#wasUnread && this.row?.unread === false;
    this.#wasUnread = this.row?.unread ?? false;
    if (arrived) this.historyArrivals.emit();
    if (reset) {
      this.#requests = new Map();
      this.failure = undefined;
    }
    if (reset || !this.feed.loaded) {
      this.#sizeLimit = this.rows.size + GROWTH_LIMIT;
    } else if (this.rows.size > this.#sizeLimit + (document.hidden ? 0 : 3 * GROWTH_LIMIT)) {
      this.#sizeLimit = Number.POSITIVE_INFINITY;
      this.feed.restart();
    }
  }
}

/**
 * @param {RunWithCalls[]} runs
 * @returns {Batch}
 */
function flatten(runs) {
  return {
    runs: runs.map(({ tool_calls: _calls, ...run }) => run),
    calls: runs.flatMap((run) => run.tool_calls ?? []),
  };
}

/** Every session, and the last few minutes of their work: what the list and the Now board show. */

import { holdClock, now } from "../lib/clock.js";
import { MINUTE } from "../lib/format.js";
import { Feed } from "./feed.js";
import { get } from "./http.js";
import { Rows } from "./rows.js";
import { status } from "./status.js";
import { isActive, isGrowing, isLive } from "./timing.js";

/** @import { Sessions } from "./types.js" */

const KEEP_RUNS_MS = 10 * MINUTE;
const KEEP_SESSIONS = 2000;
const PAGE = 1000;

class Overview {
  rows = new Rows();
  feed = new Feed(this.rows, { kinds: "sessions,runs,calls,alerts", status: 1 });
  /** @type {string | null | undefined} Where the next older page starts, or null after the last. */
  #next;
  #pages = 0;
  #prunedAt = 0;
  #indexing = false;

  start() {
    this.rows.changes.add(({ reset }) => {
      if (reset) this.#forgetPages();
      if (Math.abs(now() - this.#prunedAt) > MINUTE) this.#prune();
    });
    this.feed.stateChanges.add(() => {
      if (this.feed.state === "disconnected") holdClock();
    });
    status.changes.add(() => {
      // The feed does not push runs that indexing finds, so it takes a new snapshot to get the recent ones.
      if (this.#indexing && !status.latest?.indexing) this.feed.restart();
      this.#indexing = status.latest?.indexing ?? false;
    });
    this.feed.connect();
  }

  /** Whether the server may have older sessions than those held. */
  get hasOlder() {
    return this.#next !== null;
  }

  async loadOlder() {
    /** @type {Sessions} */
    const page = await get("api/sessions", { limit: PAGE, after: this.#next });
    this.#next = page.next;
    this.#pages += 1;
    this.rows.apply({ sessions: page.sessions });
  }

  #forgetPages() {
    this.#next = undefined;
    this.#pages = 0;
  }

  /** Drops the rows that are no longer shown, as the page may stay open for weeks. */
  #prune() {
    const { sessions, runs, calls, alerts } = this.rows;
    this.#prunedAt = now();
    const horizon = this.#prunedAt - KEEP_RUNS_MS;
    const running = calls.all().filter((call) => isGrowing(this.rows, call));
    const shown = new Set([...alerts.all(), ...running].map(({ run_id }) => run_id));
    for (const run of runs.all()) {
      if (!isLive(this.rows, run) && !shown.has(run.id) && run.end_ts < horizon) this.rows.dropRun(run.id);
    }
    for (const call of calls.all()) {
      if (!runs.get(call.run_id) && call.start_ts < horizon && call.status !== "open") calls.drop(call.id);
    }
    const inactive = sessions.all().filter((session) => !isActive(session));
    const surplus = inactive.sort((a, b) => b.last_ts - a.last_ts).slice(KEEP_SESSIONS + this.#pages * PAGE);
    for (const session of surplus) this.rows.dropSession(session.id);
    if (surplus.length) this.#next = undefined;
  }
}

export const overview = new Overview();

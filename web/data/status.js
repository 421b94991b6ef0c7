/** The server's sources and agents. They are not rows, so they are asked for. */

import { SECOND } from "../lib/format.js";
import { Listeners } from "../lib/listeners.js";
import { get, HttpError } from "./http.js";

/** @import { Status } from "./types.js" */

const INDEXING_POLL_MS = SECOND / 2;
const POLL_MS = 5 * SECOND;

class ServerStatus {
  /** @type {Status | undefined} */
  latest;
  /** Whether the server wants a token that this browser does not have. */
  refused = false;
  /** @type {Listeners<void>} */
  changes = new Listeners();
  #timer = 0;

  start() {
    document.addEventListener("visibilitychange", () => this.refresh());
    this.refresh();
  }

  async refresh() {
    if (document.hidden && this.latest) return;
    const before = JSON.stringify([this.latest, this.refused]);
    try {
      this.latest = await get("api/status");
      this.refused = false;
    } catch (error) {
      // The feed is what shows that the server is out of reach.
      this.refused = error instanceof HttpError && error.status === 401;
    }
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => this.refresh(), this.latest?.indexing ? INDEXING_POLL_MS : POLL_MS);
    if (JSON.stringify([this.latest, this.refused]) !== before) this.changes.tell();
  }

  /** @param {string} name */
  agent(name) {
    return this.latest?.agents.find((agent) => agent.name === name);
  }

  /** @param {string} name */
  agentLabel(name) {
    return this.agent(name)?.label ?? name;
  }
}

export const status = new ServerStatus();

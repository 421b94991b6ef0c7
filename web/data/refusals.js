/** Why the server refuses a feed. A browser hides the answer to a WebSocket handshake, so this asks by HTTP. */

import { Listeners } from "../lib/listeners.js";
import { HttpError, post } from "./http.js";

/** @import { Feed } from "./feed.js" */

const UPGRADE_REQUIRED = 426;
const REFUSAL_CODES = [401, 403, UPGRADE_REQUIRED, 503];

class Refusals {
  /** @type {Listeners<void>} */
  changes = new Listeners();
  /** @type {Map<Feed, { error: HttpError, isCertain: boolean }>} */
  #byFeed = new Map();

  /** The refusal to show, if there is one. */
  get current() {
    return [...this.#byFeed.values()].find(({ isCertain }) => isCertain)?.error;
  }

  /**
   * Asks why a feed has failed to connect. Unlike a GET, a POST carries the `Origin` that the socket did.
   * @param {Feed} feed
   */
  async ask(feed) {
    const error = await post("ws").catch((thrown) => thrown);
    if (feed.state !== "disconnected" || feed.isClosed) return;
    if (error instanceof HttpError && REFUSAL_CODES.includes(error.status)) {
      // A server that has just come back answers 426 too. Only a second one in a row blames a proxy.
      const isRepeat = this.#byFeed.get(feed)?.error.status === error.status;
      this.#byFeed.set(feed, { error, isCertain: isRepeat || error.status !== UPGRADE_REQUIRED });
      this.changes.emit();
    } else {
      this.clear(feed);
    }
  }

  /** @param {Feed} feed */
  clear(feed) {
    if (this.#byFeed.delete(feed)) this.changes.emit();
  }
}

export const refusals = new Refusals();

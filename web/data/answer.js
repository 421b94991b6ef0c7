/** A cached answer of the API. It is fetched again when its owner asks for a new version. */

import { SECOND } from "../lib/format.js";
import { clamp } from "../lib/time-scale.js";
import { get, messageOf } from "./http.js";

/** @import { Query } from "./http.js" */

const RETRY_MS = 10 * SECOND;
/** The pause after a slow answer is this many times as long, so that the server stays free to push. */
const PAUSE_FACTOR = 10;

/** @template Value */
export class Answer {
  /** @type {Value | undefined} The latest one. It stays while a newer one is on its way. */
  value;
  /** @type {string | undefined} */
  failure;
  /** @type {string | number | undefined} */
  #wanted;
  /** @type {string | number | undefined} */
  #fetched;
  #isBusy = false;
  #fetch;
  #changed;

  /**
   * @param {string} path
   * @param {() => void} changed
   * @param {Query} [query]
   */
  constructor(path, changed, query) {
    this.#fetch = () => get(path, query);
    this.#changed = changed;
  }

  /**
   * Returns the value so far. If `version` is new, it is fetched again, at most once a second.
   * @param {string | number} version
   */
  at(version) {
    this.#wanted = version;
    if (!this.#isBusy && version !== this.#fetched) this.#load();
    return this.value;
  }

  async #load() {
    const version = this.#wanted;
    const started = performance.now();
    this.#isBusy = true;
    try {
      this.value = /** @type {Value} */ (await this.#fetch());
      [this.failure, this.#fetched] = [undefined, version];
    } catch (error) {
      this.failure = messageOf(error);
    }
    this.#changed();
    const pause = clamp((performance.now() - started) * PAUSE_FACTOR, SECOND, RETRY_MS);
    setTimeout(() => this.#endPause(), this.failure ? RETRY_MS : pause);
  }

  /** If the value is out of date, the owner is told, and asks again unless it has left the screen. */
  #endPause() {
    this.#isBusy = false;
    if (this.#wanted !== this.#fetched) this.#changed();
  }
}

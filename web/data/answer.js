/** An answer of the API that is fetched again when what it rests on has changed. */

import { SECOND } from "../lib/format.js";
import { get, messageOf } from "./http.js";

/** @import { Query } from "./http.js" */

const RETRY_MS = 10 * SECOND;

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
    this.#isBusy = true;
    try {
      this.value = /** @type {Value} */ (await this.#fetch());
      [this.failure, this.#fetched] = [undefined, version];
    } catch (error) {
      this.failure = messageOf(error);
    }
    this.#changed();
    setTimeout(() => this.#rest(), this.failure ? RETRY_MS : SECOND);
  }

  /** An owner that is still on screen then asks again. */
  #rest() {
    this.#isBusy = false;
    if (this.#wanted !== this.#fetched) this.#changed();
  }
}

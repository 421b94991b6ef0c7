/** One search. It is made of short requests, so that it can show its progress and be stopped. */

import { get, messageOf } from "../data/http.js";

/** @import { Hit, Hits } from "../data/types.js" */

/** @typedef {{ session?: string, project?: string }} Scope */

const PAGE = 30;
const FIRST_BUDGET_MS = 100;
const BUDGET_MS = 250;

export class Search {
  /** @type {Hit[]} */
  hits = [];
  /** @type {Hits | undefined} The last answer. */
  latest;
  /** @type {string | undefined} */
  failure;
  stopped = false;
  /** @type {AbortController | undefined} */
  #request;
  #wanted = PAGE;
  #scope;
  #onChange;

  /**
   * @param {string} text
   * @param {Scope} scope
   * @param {() => void} onChange
   */
  constructor(text, scope, onChange) {
    this.text = text;
    this.#scope = scope;
    this.#onChange = onChange;
  }

  get running() {
    return this.#request !== undefined;
  }

  get complete() {
    return this.latest?.next === null;
  }

  /** Goes on until it has another page of hits, or there are no more. */
  async more() {
    if (this.running || this.complete) return;
    if (this.hits.length >= this.#wanted) this.#wanted += PAGE;
    const request = new AbortController();
    this.#request = request;
    this.stopped = false;
    this.failure = undefined;
    try {
      while (!this.complete && this.hits.length < this.#wanted) {
        this.#onChange();
        await this.#ask(request.signal);
      }
    } catch (error) {
      if (request.signal.aborted) return;
      this.failure = messageOf(error);
    }
    this.#request = undefined;
    this.#onChange();
  }

  stop() {
    this.stopped = this.running;
    this.#request?.abort();
    this.#request = undefined;
  }

  /** @param {AbortSignal} signal */
  async #ask(signal) {
    const query = {
      q: this.text,
      ...this.#scope,
      limit: PAGE,
      after: this.latest?.next,
      budget_ms: this.latest ? BUDGET_MS : FIRST_BUDGET_MS,
    };
    /** @type {Hits} */
    const answer = await get("api/search", query, signal);
    signal.throwIfAborted();
    this.latest = answer;
    for (const hit of answer.hits) this.#add(hit);
  }

  /**
   * A title opens its session's first prompt, so a hit in that prompt takes the title's place.
   * @param {Hit} hit
   */
  #add(hit) {
    const opens = (/** @type {Hit} */ each) => each.message_id ?? each.first_prompt_id ?? each.session_id;
    const same = this.hits.findIndex((other) => opens(other) === opens(hit));
    if (same < 0) this.hits.push(hit);
    else if (hit.kind !== "title") this.hits[same] = hit;
  }
}

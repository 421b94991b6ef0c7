import { get, HttpError, messageOf } from "../data/http.js";

/** @import { Query } from "../data/http.js" */
/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Entry, Stretch } from "../data/types.js" */

const FIRST_PAGE = 60;
const PAGE = 120;

/** The contiguous range of a session's messages that is loaded. One request runs at a time. */
export class Transcript {
  /** @type {readonly Entry[]} A new array at each change. */
  entries = [];
  earlier = false;
  later = false;
  loaded = false;
  busy = false;
  /** @type {string | undefined} */
  failure;
  /** @type {Set<string>} Each page's first entry. It starts a block, so loading an earlier page changes no block. */
  pageStarts = new Set();
  #rev = 0;
  #session;
  #onChange;

  /**
   * @param {OpenSession} session
   * @param {() => void} onChange
   */
  constructor(session, onChange) {
    this.#session = session;
    this.#onChange = onChange;
  }

  /**
   * Replaces the entries with one page.
   * @param {Query} where `around` a message or run, or `first`. With neither, it is the last page.
   */
  open(where) {
    return this.#request({ ...where, limit: where.around ? PAGE : FIRST_PAGE }, (stretch) => {
      this.entries = stretch.entries;
      this.earlier = stretch.earlier;
      this.later = stretch.later;
      this.#rev = stretch.rev;
      this.loaded = true;
    });
  }

  loadEarlier() {
    const [first] = this.entries;
    if (first) this.pageStarts.add(first.id);
    return this.#request({ before: pageKey(first), limit: PAGE }, (stretch) => {
      this.earlier = stretch.earlier;
      this.#merge(stretch.entries, []);
    });
  }

  loadLater() {
    return this.#request({ after: pageKey(this.entries.at(-1)), limit: PAGE }, (stretch) => {
      this.later = stretch.later;
      this.#merge(stretch.entries, []);
    });
  }

  /**
   * Fetches the entries that have changed.
   * @param {() => void} onOverrun Called instead if they fill more than a page.
   */
  catchUp(onOverrun) {
    return this.#request({ since: this.#rev, limit: PAGE }, ({ entries, removed, rev, later }) => {
      if (later) return onOverrun();
      this.#rev = rev;
      const outside = entries.filter((entry) => !this.#covers(entry)).map((entry) => entry.id);
      this.#merge(entries, [...removed, ...outside]);
    });
  }

  /** @param {number} count How many of the latest entries to keep. */
  trim(count) {
    this.entries = this.entries.slice(-count);
    this.earlier = true;
  }

  /** @param {Entry} entry */
  #covers(entry) {
    const [first, last] = [this.entries[0], this.entries.at(-1)];
    if (first && this.earlier && inOrder(entry, first) < 0) return false;
    return !(last && this.later && inOrder(entry, last) > 0);
  }

  /**
   * @param {Entry[]} entries
   * @param {string[]} dropped
   */
  #merge(entries, dropped) {
    const held = new Map([...this.entries, ...entries].map((entry) => [entry.id, entry]));
    for (const id of dropped) held.delete(id);
    this.entries = [...held.values()].sort(inOrder);
  }

  /**
   * @param {Query} query
   * @param {(stretch: Stretch) => void} take
   */
  async #request(query, take) {
    const { id, rows, signal } = this.#session;
    this.busy = true;
    try {
      /** @type {Stretch} */
      const stretch = await get(`api/sessions/${id}/transcript`, query, signal);
      rows.apply({ calls: stretch.calls, runs: stretch.runs });
      take(stretch);
    } catch (error) {
      if (error instanceof HttpError) this.failure = messageOf(error);
      else if (!signal.aborted) throw error;
    } finally {
      this.busy = false;
      this.#onChange();
    }
  }
}

/** @param {Entry | undefined} entry */
function pageKey(entry) {
  return entry && `${entry.index}.${entry.id}`;
}

/**
 * @param {Entry} a
 * @param {Entry} b
 */
function inOrder(a, b) {
  return a.index - b.index || Number(a.id > b.id) - Number(a.id < b.id);
}

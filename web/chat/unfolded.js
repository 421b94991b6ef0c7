import { get, messageOf } from "../data/http.js";

/** @import { Tree } from "../body/tree.js" */
/** @import { Entry, RenderedMessage } from "../data/types.js" */

/** The messages that the reader unfolded. They stay unfolded when they scroll out of view. */
export class Unfolded {
  /** @type {Map<string, { rev: number, tree: Tree }>} */
  #messages = new Map();
  /** @type {Map<string, string>} Why a message could not be fetched, until the next try. */
  failures = new Map();
  #signal;
  #onChange;

  /**
   * @param {AbortSignal} signal
   * @param {() => void} onChange
   */
  constructor(signal, onChange) {
    this.#signal = signal;
    this.#onChange = onChange;
  }

  /** @param {Entry} entry */
  treeOf(entry) {
    const held = this.#messages.get(entry.id);
    if (held && held.rev !== entry.rev) {
      held.rev = entry.rev;
      this.unfold(entry);
    }
    return held?.tree;
  }

  /** @param {Entry} entry */
  async unfold({ id, rev }) {
    try {
      const { tree } = await fetchWhole(id, this.#signal);
      this.#messages.set(id, { rev, tree: /** @type {Tree} */ (tree) });
      this.failures.delete(id);
    } catch (error) {
      this.failures.set(id, messageOf(error));
    }
    this.#onChange();
  }

  /** @param {Entry} entry */
  fold({ id }) {
    this.#messages.delete(id);
    this.failures.delete(id);
    this.#onChange();
  }
}

/**
 * @param {string} id
 * @param {AbortSignal} [signal]
 * @returns {Promise<RenderedMessage>}
 */
export function fetchWhole(id, signal) {
  return get(`api/messages/${id}/rendered`, {}, signal);
}

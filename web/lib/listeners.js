/**
 * The listeners of one kind of event.
 * @template [Payload=void]
 */
export class Listeners {
  /** @type {Set<(payload: Payload) => void>} */
  #listeners = new Set();

  /**
   * @param {(payload: Payload) => void} listener
   * @param {AbortSignal} [signal] Removes the listener when it is aborted.
   */
  add(listener, signal) {
    this.#listeners.add(listener);
    signal?.addEventListener("abort", () => this.#listeners.delete(listener));
  }

  /**
   * Calls every listener, even if one of them throws.
   * @param {Payload} payload
   */
  emit(payload) {
    for (const listener of [...this.#listeners]) {
      try {
        listener(payload);
      } catch (error) {
        reportError(error);
      }
    }
  }
}

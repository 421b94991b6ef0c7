/**
 * Those who want to hear of one kind of news.
 * @template [News=void]
 */
export class Listeners {
  /** @type {Set<(news: News) => void>} */
  #listeners = new Set();

  /**
   * @param {(news: News) => void} listener
   * @param {AbortSignal} [signal] Ends the listening.
   */
  add(listener, signal) {
    this.#listeners.add(listener);
    signal?.addEventListener("abort", () => this.#listeners.delete(listener));
  }

  /** @param {News} news A listener that fails does not keep it from the others. */
  tell(news) {
    for (const listener of [...this.#listeners]) {
      try {
        listener(news);
      } catch (error) {
        reportError(error);
      }
    }
  }
}

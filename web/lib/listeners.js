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

  /** @param {News} news */
  tell(news) {
    for (const listener of [...this.#listeners]) listener(news);
  }
}

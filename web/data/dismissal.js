/** Dismissing alerts. The server keeps the record, so it holds in every tab and in the terminal. */

import { isEnding } from "./activity.js";
import { post } from "./http.js";
import { overview } from "./overview.js";

/** @import { Navigation } from "../lib/router.js" */
/** @import { Alert } from "./types.js" */

/** @param {Alert} alert */
export function dismiss({ id }) {
  return post(`api/alerts/${encodeURIComponent(id)}/dismiss`);
}

/**
 * Dismisses a `finished`, `failed` or `died` alert once its session is on screen in a visible tab.
 * @param {Navigation} navigation
 */
export function dismissWhenSeen(navigation) {
  /** @type {WeakSet<Alert>} A reconnect brings new rows, so a request that failed is made again then. */
  const asked = new WeakSet();

  function check() {
    const { session } = navigation.current;
    if (!session || document.hidden) return;
    for (const alert of overview.rows.alerts.of(session)) {
      if (!isEnding(alert) || asked.has(alert)) continue;
      asked.add(alert);
      dismiss(alert).catch((error) => console.warn("The alert stays:", error));
    }
  }

  overview.rows.changes.add(check);
  navigation.changes.add(check);
  document.addEventListener("visibilitychange", check);
}

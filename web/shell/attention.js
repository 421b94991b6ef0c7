/** Counts the sessions that need attention in the tab's title and icon, also while it is hidden. */

import { alertsBySession } from "../data/activity.js";
import { overview } from "../data/overview.js";
import { sessionName } from "../labels/sessions.js";
import { setAttribute } from "../lib/dom.js";
import { dotted } from "../lib/format.js";

/** @import { Navigation } from "../lib/router.js" */

const { rows, feed } = overview;

/** @param {Navigation} navigation */
export function watchAttention(navigation) {
  const icon = /** @type {HTMLLinkElement} */ (document.querySelector("link[rel=icon]"));
  const calmIcon = icon.getAttribute("href");

  function update() {
    const count = alertsBySession(rows).size;
    const open = rows.sessions.get(navigation.current.session);
    const name = dotted(
      feed.state === "disconnected" && "Disconnected",
      open && sessionName(open),
      "runfall",
    );
    const title = count ? `(${count}) ${name}` : name;
    if (document.title === title) return;
    document.title = title;
    setAttribute(icon, "href", count ? countIcon(count) : calmIcon);
  }

  rows.changes.add(update);
  feed.stateChanges.add(update);
  navigation.changes.add(update);
}

/** @param {number} count */
function countIcon(count) {
  const svg = `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">
    <circle cx="16" cy="16" r="16" fill="#ffc933"/>
    <text x="16" y="24" font-family="sans-serif" font-size="22" font-weight="700" text-anchor="middle"
      >${count > 9 ? "9+" : count}</text></svg>`;
  return `data:image/svg+xml,${encodeURIComponent(svg)}`;
}

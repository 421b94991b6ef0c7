/** On a narrow screen the session list is a drawer, which this button opens. */

import { alertsBySession } from "../data/activity.js";
import { overview } from "../data/overview.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { scheduleDraw } from "../lib/frames.js";

/** @param {HTMLElement} sidebar */
export function createDrawerButton(sidebar) {
  const badge = h("span", { class: "drawer-badge" });
  const button = h(
    "button",
    { class: "drawer-button", "aria-label": "Sessions", title: "Sessions", "aria-controls": sidebar.id },
    "☰",
    badge,
  );
  const isOpen = () => sidebar.classList.contains("open");

  /** @param {boolean} open */
  function setOpen(open) {
    sidebar.classList.toggle("open", open);
    setAttribute(button, "aria-expanded", open);
    if (open) sidebar.querySelector("[aria-current]")?.scrollIntoView({ block: "nearest" });
  }

  document.addEventListener("click", ({ target }) => {
    if (!(target instanceof Element)) return;
    if (button.contains(target)) setOpen(!isOpen());
    else if (target.closest("a") || !sidebar.contains(target)) setOpen(false);
  });
  document.addEventListener(
    "keydown",
    (event) => {
      if (event.key !== "Escape" || !isOpen()) return;
      event.preventDefault();
      setOpen(false);
      button.focus();
    },
    { capture: true }, // before the page's keys, which would close what lies under the drawer
  );
  overview.rows.changes.add(
    scheduleDraw(() => setText(badge, String(alertsBySession(overview.rows).size || ""))),
  );
  setOpen(false);
  return button;
}

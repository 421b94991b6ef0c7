/** On a narrow screen the session list is a drawer, which this button opens. */

import { h, setAttribute } from "../lib/dom.js";

/** @param {HTMLElement} sidebar */
export function createDrawerButton(sidebar) {
  const button = h(
    "button",
    { class: "drawer-button", "aria-label": "Sessions", title: "Sessions", "aria-controls": sidebar.id },
    "☰",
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
    if (target === button) setOpen(!isOpen());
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
  setOpen(false);
  return button;
}

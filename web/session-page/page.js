/** One session: its header, a tab for each of its views, and the detail panel beside them. */

import { createDetailPanel } from "../detail/panel.js";
import { fill, h, setAttribute } from "../lib/dom.js";
import { notice } from "../lib/widgets.js";
import { createSessionHeader } from "./header.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Call } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Route } from "../routes.js" */

/**
 * @typedef {object} View
 * @property {HTMLElement} element It fills its place, and keeps its size and scroll position while hidden.
 * @property {(route: Route, resumed: boolean) => void} show Called for each route that leads to the view.
 *   With `resumed`, its tab brought it back, so it should stay where it was.
 * @property {() => void} hide
 * @property {() => readonly Call[]} calls Its calls in the order shown, for the keys to step through.
 */

/**
 * @typedef {object} Tab
 * @property {string} view Its key in the route table.
 * @property {string} label
 * @property {(session: OpenSession, navigation: Navigation) => View} create
 */

export class SessionPage {
  /** @type {Map<string, { view: View, route: Route }>} Each view that was shown, and its last route. */
  #visited = new Map();
  #resuming = false;
  /** @type {"unknown" | "stored" | "removed"} */
  #presence = "unknown";
  #stack = h("div", { class: "views" });
  #aside = h("aside", { class: "panel", "aria-label": "Call details", hidden: true });
  #column;
  #panel;
  #tabs;
  #buttons;

  /**
   * @param {OpenSession} session The page closes it.
   * @param {Navigation} navigation
   * @param {Tab[]} tabs
   */
  constructor(session, navigation, tabs) {
    this.session = session;
    this.navigation = navigation;
    this.#tabs = tabs;
    this.#buttons = tabs.map(({ view, label }) =>
      h("button", { role: "tab", "data-view": view, onclick: () => this.#switchTo(view) }, label),
    );
    const header = createSessionHeader(session, navigation);
    this.#panel = createDetailPanel(session, navigation, () => this.closePanel());
    this.#aside.append(this.#panel.element);
    const tabList = h("div", { class: "view-tabs", role: "tablist", "aria-label": "View" }, ...this.#buttons);
    this.#column = h("div", { class: "session-column" }, header, tabList, this.#stack);
    this.element = h("div", { class: "session-page" }, this.#column, this.#aside);
    session.rows.changes.add(() => this.#checkPresence(), session.signal);
  }

  /** The view on screen. */
  get view() {
    return this.#visited.get(this.navigation.current.view)?.view;
  }

  /** @param {Route} route */
  show(route) {
    if (this.#presence === "removed") return;
    const detailed = route.panel === "closed" ? undefined : route.call;
    this.#aside.hidden = !detailed;
    for (const button of this.#buttons) {
      setAttribute(button, "aria-selected", button.dataset.view === route.view);
    }
    for (const tab of this.#tabs) {
      const shown = tab.view === route.view;
      const view = this.#visited.get(tab.view)?.view ?? (shown ? this.#mount(tab) : undefined);
      if (!view) continue;
      view.element.inert = !shown;
      if (shown) {
        this.#visited.set(tab.view, { view, route });
        view.show(route, this.#resuming);
      } else {
        view.hide();
      }
    }
    if (detailed) this.#panel.show(detailed, Number(route.line) || undefined);
    else this.#panel.hide();
  }

  close() {
    this.session.close();
  }

  nextTab() {
    const at = this.#tabs.findIndex(({ view }) => view === this.navigation.current.view);
    this.#switchTo(this.#tabs[(at + 1) % this.#tabs.length].view);
  }

  focusPanel() {
    this.#panel.element.focus();
  }

  /** Closes the detail panel. If it had the focus, that goes back to the call's badge or to the view. */
  closePanel() {
    const { call, line: _line, panel: _panel, ...route } = this.navigation.current;
    if (!call) return;
    const hadFocus = this.#panel.element.contains(document.activeElement);
    this.navigation.go(route);
    const view = this.view?.element;
    const origin =
      view?.querySelector(`[data-call="${CSS.escape(call)}"]`) ?? view?.querySelector("[tabindex='0']");
    if (hadFocus && origin instanceof HTMLElement) origin.focus({ preventScroll: true });
  }

  /** Takes all of a session off the page when it is removed. It comes back if it is read again. */
  #checkPresence() {
    const { row, feed } = this.session;
    const was = this.#presence;
    if (row) this.#presence = "stored";
    else if (was === "stored" && feed.loaded) this.#presence = "removed";
    if (this.#presence === was) return;
    if (was === "removed") {
      fill(this.element, this.#column, this.#aside);
      this.show(this.navigation.current);
    } else if (!row) {
      for (const { view } of this.#visited.values()) view.hide();
      this.#visited.clear();
      this.#panel.hide();
      fill(this.#stack);
      const board = h("a", { href: this.navigation.href({ view: "now" }) }, "Back to the Now board");
      fill(this.element, notice("This session was removed", "It was forgotten or pruned.", board));
    }
  }

  /**
   * Returns to a view as it was left.
   * @param {string} view
   */
  #switchTo(view) {
    this.#resuming = this.#visited.has(view);
    this.navigation.go(this.#visited.get(view)?.route ?? { view, session: this.session.id });
    this.#resuming = false;
  }

  /** @param {Tab} tab */
  #mount({ create, label }) {
    const view = create(this.session, this.navigation);
    view.element.role = "tabpanel";
    view.element.ariaLabel = label;
    this.#stack.append(view.element);
    return view;
  }
}

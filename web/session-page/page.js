/** One session: its header, the Chat / Monitor toggle, and the detail panel beside them. */

import { ChatView } from "../chat/view.js";
import { OpenSession } from "../data/open-session.js";
import { createDetailPanel } from "../detail/panel.js";
import { h, setAttribute } from "../lib/dom.js";
import { currentRoute, navigate } from "../lib/router.js";
import { MonitorView } from "../monitor/view.js";
import { createSessionHeader } from "./header.js";
import { createSubagentsButton } from "./subagents.js";

/** @import { Call } from "../data/types.js" */
/** @import { Route, ViewName } from "../lib/router.js" */

/**
 * @typedef {object} View
 * @property {HTMLElement} element It fills its place, and keeps its size and scroll while hidden.
 * @property {(route: Route, resumed: boolean) => void} show Called for each route that shows it.
 *   `resumed`: the toggle brought it back, so it should stay where it was.
 * @property {() => void} hide
 * @property {() => readonly Call[]} calls Its calls in the order shown, for the keys to step through.
 */
/** @typedef {Pick<View, "element" | "hide"> & { show: (route: Route) => void }} Panel */

/** @type {{ name: ViewName, label: string, create: (session: OpenSession) => View }[]} */
const VIEWS = [
  { name: "chat", label: "Chat", create: (session) => new ChatView(session) },
  { name: "monitor", label: "Monitor", create: (session) => new MonitorView(session) },
];

export class SessionPage {
  /** @type {Map<ViewName, { view: View, route: Route }>} Each view that was shown, and where it was. */
  #visited = new Map();
  #resuming = false;
  #stack = h("div", { class: "views" });
  #aside = h("aside", { class: "panel", "aria-label": "Call details", hidden: true });
  #panel;
  #tabs;

  /** @param {string} id */
  constructor(id) {
    this.session = new OpenSession(id);
    this.#tabs = VIEWS.map(({ name, label }) =>
      h("button", { role: "tab", "data-view": name, onclick: () => this.switchTo(name) }, label),
    );
    const header = createSessionHeader(this.session, [createSubagentsButton(this.session)]);
    this.#panel = createDetailPanel(this.session);
    this.#aside.append(this.#panel.element);
    const toggle = h("div", { class: "view-tabs", role: "tablist", "aria-label": "View" }, ...this.#tabs);
    const column = h("div", { class: "session-column" }, header, toggle, this.#stack);
    this.element = h("div", { class: "session-page" }, column, this.#aside);
  }

  /** The view on screen. */
  get view() {
    return this.#visited.get(currentRoute().view ?? "monitor")?.view;
  }

  /** @param {ViewName} name Returns to that view, as it was left. */
  switchTo(name) {
    this.#resuming = this.#visited.has(name);
    navigate(this.#visited.get(name)?.route ?? { session: this.session.id, view: name });
    this.#resuming = false;
  }

  /** @param {Route} route */
  show(route) {
    this.#aside.hidden = !route.call;
    for (const tab of this.#tabs) setAttribute(tab, "aria-selected", tab.dataset.view === route.view);
    for (const { name, label, create } of VIEWS) {
      const shown = name === route.view;
      const view = this.#visited.get(name)?.view ?? (shown ? this.#mount(create, label) : undefined);
      if (!view) continue;
      view.element.inert = !shown;
      if (shown) {
        this.#visited.set(name, { view, route });
        view.show(route, this.#resuming);
      } else {
        view.hide();
      }
    }
    if (route.call) this.#panel.show(route);
    else this.#panel.hide();
  }

  close() {
    this.session.close();
  }

  /**
   * @param {(session: OpenSession) => View} create
   * @param {string} label
   */
  #mount(create, label) {
    const view = create(this.session);
    view.element.role = "tabpanel";
    view.element.ariaLabel = label;
    this.#stack.append(view.element);
    return view;
  }
}

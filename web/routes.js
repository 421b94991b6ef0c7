/** The route table: each view's URL, and how its page is made. Only this module imports the views. */

import { ChatView } from "./chat/view.js";
import { OpenSession } from "./data/open-session.js";
import { createInsights } from "./insights/page.js";
import { MINUTE } from "./lib/format.js";
import { fittedScale, trailingScale } from "./lib/time-scale.js";
import { MonitorView } from "./monitor/view.js";
import { createNowBoard } from "./now/board.js";
import { SessionPage } from "./session-page/page.js";

/** @import { Address, Navigation } from "./lib/router.js" */
/** @import { Tab } from "./session-page/page.js" */

/**
 * @typedef {object} Route
 * @property {string} view A key of `ROUTES`.
 * @property {string} [session]
 * @property {string} [run]
 * @property {string} [call] The call in the detail panel. It may belong to one of the session's subagents.
 * @property {string} [line] The line of that call's result at which the panel opens, from 1.
 * @property {string} [panel] With "closed", the view shows the call and the panel does not.
 * @property {string} [message]
 * @property {string} [period] Insights' filters are `period`, `project`, `agent` and `host`.
 * @property {string} [project]
 * @property {string} [agent]
 * @property {string} [host]
 * @property {string} [day] The fields from here on choose the calls behind a figure of Insights.
 * @property {string} [command]
 * @property {string} [approval]
 * @property {string} [model]
 * @property {string} [family]
 * @property {string} [only]
 */

/**
 * @typedef {object} Page What fills the main area.
 * @property {HTMLElement} element
 * @property {(route: Route) => void} show Called for each route that leads to the page.
 * @property {() => void} close Called when the page is left. It is not shown again.
 */

/** @typedef {(navigation: Navigation) => Page} CreatePage */

/** @type {Tab[]} */
export const SESSION_TABS = [
  { view: "chat", label: "Chat", create: (session, navigation) => new ChatView(session, navigation) },
  {
    view: "monitor",
    label: "Monitor",
    create: (session, navigation) => new MonitorView(session, navigation, fittedScale),
  },
];

/** @type {CreatePage} */
function createSessionPage(navigation) {
  const id = /** @type {string} */ (navigation.current.session);
  return new SessionPage(new OpenSession(id), navigation, SESSION_TABS);
}

/** @type {Record<string, Address & { create: CreatePage }>} The first match wins. */
export const ROUTES = {
  now: {
    path: "/",
    create: (navigation) => createNowBoard(navigation, trailingScale(5 * MINUTE)),
  },
  insights: {
    path: "/insights",
    query: ["period", "project", "agent", "host"],
    create: createInsights,
  },
  "insight-calls": {
    path: "/insights/calls",
    query: ["period", "project", "agent", "host", "day", "command", "approval", "model", "family", "only"],
    create: createInsights,
  },
  chat: {
    path: "/sessions/:session/chat",
    query: ["run", "call", "line", "panel", "message"],
    create: createSessionPage,
  },
  monitor: {
    path: "/sessions/:session/monitor",
    aliases: ["/sessions/:session", "/sessions/:session/*"],
    query: ["run", "call", "line", "panel", "message"],
    create: createSessionPage,
  },
};

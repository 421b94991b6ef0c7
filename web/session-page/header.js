/** A session's name, state and facts, with its buttons. */

import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { contextLabel, highContext } from "../labels/context.js";
import { currentQuota, quotaLabel } from "../labels/quota.js";
import { sessionName, shortPath } from "../labels/sessions.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";
import { createTerminalButton } from "../shell/terminal.js";
import { createCopyLink } from "./copy-link.js";
import { createExportButton } from "./export.js";
import { createState } from "./state.js";
import { createSubagentsButton } from "./subagents.js";
import { createTotalsButton } from "./totals.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Session } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
export function createSessionHeader(session, navigation) {
  const parent = h("a", { class: "parent-link cut", hidden: true });
  const title = h("h1", { class: "cut" });
  const state = createState(session);
  const terminal = createTerminalButton();
  const facts = h("p", { class: "muted cut" });
  const context = h("span", { class: "toned" });
  const quota = h("span");
  const limits = h("p", { class: "session-limits muted" }, context, quota);
  const caveat = h("p", { class: "caveat", hidden: true });
  const actions = h(
    "div",
    { class: "session-actions", hidden: true },
    terminal.element,
    createSubagentsButton(session, navigation),
    ...createTotalsButton(session, navigation),
    createCopyLink("session", navigation, () => ({ view: navigation.current.view, session: session.id })),
    ...createExportButton(session, navigation),
  );

  const redraw = scheduleDraw((now) => {
    const { row } = session;
    actions.hidden = !row;
    if (!row) return;
    setText(title, sessionName(row));
    terminal.draw(row);
    setText(facts, factsOf(row));
    setText(context, contextLabel(row));
    setAttribute(context, "data-tone", highContext(row) ? "warn" : "muted");
    const [fullest] = currentQuota(row, now);
    setText(quota, fullest ? quotaLabel(fullest, now) : "");
    for (const line of [title, facts]) setAttribute(line, "title", line.textContent);
    setText(caveat, caveatsOf(row));
    caveat.hidden = !caveat.textContent;
    drawParentLink(parent, navigation, row);
  }, session.signal);
  session.rows.changes.add(redraw);
  status.changes.add(redraw, session.signal);
  navigation.changes.add(redraw, session.signal);

  const heading = h("div", { class: "page-title" }, title, state.pill);
  return h(
    "header",
    { class: "page-header" },
    h("div", {}, parent, heading, h("div", { class: "session-facts" }, facts, limits), state.reason, caveat),
    actions,
  );
}

/** @param {Session} row */
function caveatsOf(row) {
  const withheld = row.bodies_withheld && `Inputs, results and text stay on ${row.host} (--no-bodies).`;
  const lost = status.isUnreachable(row.host) ? `${row.host} is unreachable` : row.unreachable;
  const away = lost && `${lost}: this is the last it sent.`;
  return [away, withheld, status.blindSpot(row.agent, row)].filter(Boolean).join(" ");
}

/** @param {Session} row */
function factsOf(row) {
  const where = [row.key, shortPath(row), row.git_branch, row.host];
  return dotted(status.agentLabel(row.agent), ...where, row.model);
}

/**
 * @param {HTMLAnchorElement} link
 * @param {Navigation} navigation
 * @param {Session} row
 */
function drawParentLink(link, navigation, { parent_session_id: id, parent_call_id: call }) {
  link.hidden = !id;
  if (!id) return;
  const parent = overview.rows.sessions.get(id);
  setText(link, `← ${parent ? sessionName(parent) : "Parent session"}`);
  setAttribute(
    link,
    "href",
    navigation.href({ session: id, view: navigation.current.view, call: call ?? undefined }),
  );
}

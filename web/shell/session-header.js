/** A session's name, state and facts, with its buttons. */

import { urlOf } from "../data/http.js";
import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { isActive } from "../data/timing.js";
import { fill, h, setAttribute, setText } from "../lib/dom.js";
import { compact, dotted } from "../lib/format.js";
import { painter } from "../lib/frames.js";
import { currentRoute, href, routeChanges } from "../lib/router.js";
import { popover } from "../lib/widgets.js";
import { restingLook } from "../sessions/activity.js";
import { sessionName, shortPath } from "../sessions/names.js";
import { createTotalsButton, tokensOf } from "./totals.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Session } from "../data/types.js" */

const FORMAT_LABELS = new Map([
  ["json", "JSON"],
  ["perfetto", "Perfetto trace"],
]);

/**
 * @param {OpenSession} session
 * @param {HTMLElement[]} buttons They go before Totals and Export.
 */
export function createSessionHeader(session, buttons) {
  const parent = h("a", { class: "parent-link cut", hidden: true });
  const title = h("h1", { class: "cut" });
  const state = h("span", { class: "pill" });
  const facts = h("p", { class: "muted cut" });
  const caveat = h("p", { class: "caveat", hidden: true });
  const actions = h(
    "div",
    { class: "session-actions", hidden: true },
    ...buttons,
    ...createTotalsButton(session),
    ...createExportButton(session.id),
  );

  const request = painter(() => {
    const { row } = session;
    actions.hidden = !row;
    if (!row) return;
    const { label, tone } = stateLook(row);
    setText(title, sessionName(row));
    setText(state, label);
    setAttribute(state, "data-tone", tone);
    setText(facts, factsOf(row));
    setText(caveat, status.blindSpot(row.agent) ?? "");
    caveat.hidden = !caveat.textContent;
    drawParentLink(parent, row);
  }, session.signal);
  session.rows.changes.add(request);
  status.changes.add(request, session.signal);
  routeChanges.add(request, session.signal);

  const heading = h("div", { class: "page-title" }, title, state);
  return h("header", { class: "page-header" }, h("div", {}, parent, heading, facts, caveat), actions);
}

/** @param {Session} row */
function stateLook(row) {
  if (row.state === "waiting") return { label: dotted("needs you", row.waiting_for), tone: "warn" };
  if (isActive(row)) return { label: "working", tone: "ok" };
  const { label, tone } = restingLook(row);
  return { label: label || "idle", tone };
}

/** @param {Session} row */
function factsOf(row) {
  const tokens = tokensOf(row.usage);
  const place = [row.key, shortPath(row), row.git_branch, row.host];
  return dotted(status.agentLabel(row.agent), ...place, row.model, tokens > 0 && `${compact(tokens)} tokens`);
}

/**
 * @param {HTMLAnchorElement} link
 * @param {Session} row
 */
function drawParentLink(link, { parent_session_id: id, parent_call_id: call }) {
  link.hidden = !id;
  if (!id) return;
  const parent = overview.rows.sessions.get(id);
  setText(link, `← ${parent ? sessionName(parent) : "Parent session"}`);
  setAttribute(link, "href", href({ session: id, view: currentRoute().view, call: call ?? undefined }));
}

/** @param {string} id */
function createExportButton(id) {
  const button = h("button", { class: "button" }, "Export");
  const menu = popover(button, "export-menu", () => {
    const links = (status.latest?.export_formats ?? []).map((format) => {
      const url = urlOf(`api/sessions/${id}/export`, { format });
      return h(
        "a",
        { class: "menu-item", href: url.href, download: "" },
        FORMAT_LABELS.get(format) ?? format,
      );
    });
    fill(menu, ...links);
  });
  return [button, menu];
}

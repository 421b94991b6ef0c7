import { callEnd, recordedEnd } from "../data/timing.js";
import { timeInferred, timeWaited, waitsFor } from "../data/waits.js";
import { callState } from "../labels/call-state.js";
import { exitCodeOf, familyLabel, isLaunch, toolName } from "../labels/calls.js";
import { progressNote } from "../labels/progress.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { dateAndTime, dotted, duration, timeOfDay, usual } from "../lib/format.js";
import { TICK_MS } from "../lib/frames.js";
import { emoji } from "../lib/widgets.js";
import { createCopyLink } from "../session-page/copy-link.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Call } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

export const PANEL_COVERS_VIEW = matchMedia("(max-width: 760px)");

/**
 * The top of the detail panel: a call's name, status and times, and where to go from it.
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {() => void} onClose
 */
export function createHead(session, navigation, onClose) {
  const icon = emoji();
  const name = h("h2", { class: "cut" });
  const pill = h("span", { class: "pill" });
  const close = h(
    "button",
    { class: "icon-button", "aria-label": "Close", title: "Close (Esc)", onclick: onClose },
    "✕",
  );
  const times = h("p", { class: "detail-times" });
  const notes = h("p", { class: "detail-times" });
  const across = h("a");
  const child = h("a", { class: "button" }, "View session");
  const copyLink = createCopyLink("call", navigation, () => {
    const { view, call } = navigation.current;
    return { view, session: session.id, call };
  });
  const element = h(
    "header",
    { class: "detail-head" },
    h(
      "div",
      { class: "title-row" },
      icon,
      name,
      h("span", { role: "status" }, pill),
      createWidenButton(),
      close,
    ),
    times,
    notes,
    h("div", { class: "detail-links" }, child, across, copyLink),
  );

  /**
   * @param {Call | undefined} call
   * @param {number} now
   */
  function draw(call, now) {
    element.toggleAttribute("data-loading", !call);
    if (!call) return undefined;
    const { rows } = session;
    const run = rows.runs.get(call.run_id);
    if (!run) session.needRun(call.run_id);
    const state = callState(rows, call, now);
    setText(icon, familyLabel(call.family).emoji);
    setText(name, toolName(call));
    setText(pill, dotted(state.label, exitCodeOf(call) !== null && `exit ${exitCodeOf(call)}`));
    setAttribute(pill, "data-tone", state.tone);
    setAttribute(name, "title", call.name);
    setText(times, dotted(state.time, span(call), run && `Run ${run.idx}`));
    setAttribute(times, "title", `Started ${dateAndTime(call.start_ts)}`);
    setText(notes, notesOn(rows, call, now));
    const inChat = navigation.current.view === "chat";
    setText(across, inChat ? "Show in waterfall" : "Show in chat");
    across.href = navigation.href({
      session: call.session_id,
      view: inChat ? "monitor" : "chat",
      call: call.id,
      panel: PANEL_COVERS_VIEW.matches ? "closed" : undefined,
    });
    child.hidden = !rows.sessions.get(call.child_session_id);
    child.href = navigation.href({
      session: call.child_session_id ?? undefined,
      view: navigation.current.view,
    });
    return state.ticking ? TICK_MS : undefined;
  }

  return { element, draw };
}

function createWidenButton() {
  const attributes = { class: "icon-button detail-widen", "aria-pressed": false, title: "Widen" };
  const button = h("button", { ...attributes, "aria-label": "Widen" }, "⟷");
  button.onclick = () => setAttribute(button, "aria-pressed", button.ariaPressed !== "true");
  return button;
}

/** @param {Call} call */
function span(call) {
  const [from, to] = [timeOfDay(call.start_ts), timeOfDay(recordedEnd(call) ?? call.start_ts)];
  return from === to ? `started ${from}` : `${from} to ${to}`;
}

/**
 * @param {Rows} rows
 * @param {Call} call
 * @param {number} now
 */
function notesOn(rows, call, now) {
  const [waits, end] = [waitsFor(rows, call), callEnd(rows, call, now)];
  const waited = timeWaited(waits, end);
  const childless = isLaunch(call) && call.status !== "denied" && !rows.sessions.get(call.child_session_id);
  return dotted(
    progressNote(call, now),
    waited > 0 && `${timeInferred(waits, end) ? "Likely waited" : "Waited"} ${duration(waited)} for you`,
    call.background && "Went on in the background",
    call.usual_ms !== null && `Usually ${usual(call.usual_ms)}`,
    call.approximate && "Times are approximate",
    childless && call.status !== "open" && "No transcript of the subagent was found",
  );
}

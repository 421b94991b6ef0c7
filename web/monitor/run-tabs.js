/** A tab for each of the last runs that have calls, and a menu of the older ones. */

import { isLive } from "../data/timing.js";
import { promptOf } from "../labels/runs.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { counted, dateAndTime, dotted } from "../lib/format.js";
import { popover } from "../lib/widgets.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Run } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

const TABS = 10;

/**
 * Returns the session's loaded runs that have calls, newest first.
 * @param {OpenSession} session
 */
export function runsWithCalls(session) {
  return session.rows.runs
    .of(session.id)
    .filter((run) => run.call_count > 0)
    .reverse();
}

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {() => void} reload
 */
export function createRunTabs(session, navigation, reload) {
  const tabs = h("div", { class: "run-tabs", role: "tablist", "aria-label": "Runs" });
  const older = h("button", { class: "button", "aria-label": "Older runs" });
  const items = h("div");
  const note = h("p", { class: "list-note muted" });
  let opened = false;
  const menu = popover(older, "older-runs", () => {
    opened = true;
    reload();
  });
  menu.append(items, note);

  /** @param {Run} run */
  const keyOf = (run) => `${run.id} ${run.idx}`;
  /** @param {Run} run */
  const linkTo = (run) => navigation.href({ view: "monitor", session: session.id, run: run.id });
  const syncTabs = keyedList(tabs, keyOf, (run) => {
    const dot = h("span", { class: "dot", "data-tone": "ok" });
    return {
      element: h("a", { class: "button", role: "tab", href: linkTo(run) }, dot, `Run ${run.idx}`),
      dot,
    };
  });
  const syncItems = keyedList(items, keyOf, (run) => ({
    element: h(
      "a",
      { class: "menu-item", href: linkTo(run) },
      h("b", {}, `Run ${run.idx}`),
      h("span", { class: "cut" }, promptOf(run)),
      h("span", { class: "muted" }, dotted(counted(run.call_count, "call"), dateAndTime(run.start_ts))),
    ),
  }));

  /** @param {Run} selected */
  function draw(selected) {
    const runs = runsWithCalls(session);
    const recent = runs.slice(0, TABS);
    syncTabs(recent, ({ element, dot }, run) => {
      dot.hidden = !isLive(session.rows, run);
      if (run.id === selected.id && element.ariaSelected !== "true") {
        element.scrollIntoView({ block: "nearest", inline: "nearest" });
      }
      setAttribute(element, "aria-selected", run.id === selected.id);
      setAttribute(element, "data-undone", run.undone);
      setAttribute(element, "title", promptOf(run));
    });
    const oldest = recent[TABS - 1];
    const inMenu = oldest !== undefined && selected.idx < oldest.idx;
    older.hidden = !oldest || oldest.idx === 1;
    older.classList.toggle("chosen", inMenu);
    setText(older, `${inMenu ? `Run ${selected.idx}` : "Older"} ▾`);
    if (!opened) return;
    const loaded = session.needRuns(session.id, { calls: false });
    syncItems(runs.slice(TABS));
    setText(
      note,
      loaded ? (session.failure ?? (runs.length > TABS ? "" : "No older run has calls.")) : "Loading…",
    );
  }
  return { element: h("div", { class: "runs" }, tabs, older, menu), draw };
}

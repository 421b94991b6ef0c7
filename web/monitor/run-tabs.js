/** A tab for each of the last runs that have calls, and a menu of the older ones. */

import { Answer } from "../data/answer.js";
import { isLive } from "../data/timing.js";
import { statusOf } from "../labels/calls.js";
import { promptOf } from "../labels/runs.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { moveFocus } from "../lib/focus.js";
import { counted, dateAndTime, dotted, duration } from "../lib/format.js";
import { popover } from "../lib/widgets.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Run, RunFailures } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

const TABS = 10;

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
  /** @type {Answer<RunFailures>} */
  const failures = new Answer(`api/sessions/${session.id}/failures`, reload);
  tabs.addEventListener("keydown", (event) => moveFocus(event, tabs, "ArrowLeft", "ArrowRight")?.click());
  for (const each of [older, menu]) {
    each.addEventListener("keydown", (event) => {
      if (menu.matches(":popover-open"))
        moveFocus(/** @type {KeyboardEvent} */ (event), items, "ArrowUp", "ArrowDown");
    });
  }

  /** @param {Run} run */
  const keyOf = (run) => `${run.id} ${run.idx}`;
  /** @param {Run} run */
  const linkTo = (run) => navigation.href({ view: "monitor", session: session.id, run: run.id });
  const syncTabs = keyedList(tabs, keyOf, (run) => {
    const dot = h("span", { class: "dot", "data-tone": "ok" });
    const figures = createFigures();
    const name = h("span", { class: "run-name" }, `Run ${run.idx}`);
    const element = h(
      "a",
      { class: "button", role: "tab", href: linkTo(run) },
      dot,
      name,
      ...figures.elements,
    );
    return { element, dot, figures };
  });
  const syncItems = keyedList(items, keyOf, (run) => {
    const figures = createFigures();
    const element = h(
      "a",
      { class: "menu-item", href: linkTo(run) },
      h("b", {}, `Run ${run.idx}`),
      h("span", { class: "cut" }, promptOf(run)),
      ...figures.elements,
      h(
        "span",
        { class: "run-when muted" },
        dotted(counted(run.call_count, "call"), dateAndTime(run.start_ts)),
      ),
    );
    return { element, figures };
  });

  /** @param {Run} selected */
  function draw(selected) {
    const runs = session.runsWithCalls();
    const recent = runs.slice(0, TABS);
    const known = session.rows.calls.all().filter((call) => statusOf(call) === "error").length;
    const failed = failures.at(known)?.failures ?? {};
    const entry = recent.find((run) => run.id === selected.id) ?? recent[0];
    syncTabs(recent, ({ element, dot, figures }, run) => {
      dot.hidden = !isLive(session.rows, run);
      figures.draw(dot.hidden ? run : undefined, failed[run.id]);
      setAttribute(element, "tabindex", run === entry ? 0 : -1);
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
    syncItems(runs.slice(TABS), ({ figures }, run) => figures.draw(run, failed[run.id]));
    setText(
      note,
      loaded ? (session.failure ?? (runs.length > TABS ? "" : "No older run has calls.")) : "Loading…",
    );
  }
  return { element: h("div", { class: "runs" }, tabs, older, menu), draw };
}

/** A run's length and its failures. */
function createFigures() {
  const length = h("span", { class: "run-figure muted" });
  const failed = h("span", { class: "run-figure toned", "data-tone": "bad" });

  /**
   * @param {Run | undefined} run Left out while it is live, as a timer would make the tabs jitter.
   * @param {number} [failures]
   */
  function draw(run, failures) {
    setText(length, run ? duration(run.end_ts - run.start_ts) : "");
    setText(failed, failures ? `${failures} failed` : "");
  }
  return { elements: [length, failed], draw };
}

/** The home page: a lane for each active session, grouped by urgency, on one moving axis. */

import { activities } from "../data/activity.js";
import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { ACTIVITIES, GROUPS } from "../labels/activities.js";
import { h, keyedList, refill, setStyle, setText } from "../lib/dom.js";
import { keepingFocus } from "../lib/focus.js";
import { counted, MINUTE, SECOND } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";
import { percent } from "../lib/track.js";
import { notice, spinner } from "../lib/widgets.js";
import { sessionFilter } from "../shell/session-filter.js";
import { sourceList } from "../shell/sources.js";
import { createLane } from "./lane.js";
import { outageNote, summaryOf } from "./summary.js";

/** @import { Activity } from "../data/activity.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { TimeScale } from "../lib/time-scale.js" */
/** @import { Page } from "../routes.js" */
/** @import { Scene, Subject } from "./lane.js" */

const FINISHED = "Finished last";
const FINISHED_SHOWN = 6;
/** The axis moves by about a pixel in this time. */
const PACE_MS = SECOND / 2;

const { rows, feed } = overview;

/**
 * @param {Navigation} navigation
 * @param {(now: number) => TimeScale} scaleAt Gives a scale of some whole minutes that ends at `now`.
 * @returns {Page}
 */
export function createNowBoard(navigation, scaleAt) {
  const closing = new AbortController();
  const { signal } = closing;
  const summary = h("p", { class: "muted" });
  const outage = h("p", { class: "now-note", "data-tone": "warn", role: "status" });
  const filterNote = createFilterNote();
  const groups = createGroups(navigation);
  const caveats = h("footer", { class: "caveat" });
  const axis = createAxis(scaleAt(0).visibleMs / MINUTE);
  const lanes = h("div", { hidden: true }, axis, groups.element, caveats);
  const empty = h("div");
  const header = h("header", { class: "page-header" }, h("div", {}, h("h1", {}, "Now"), summary));
  const element = h("div", { class: "now" }, header, outage, filterNote.element, lanes, empty);

  const redraw = scheduleDraw((now) => {
    const sessions = rows.sessions.all();
    lanes.hidden = sessions.length === 0;
    refill(empty, lanes.hidden ? explainEmpty() : undefined);
    const all = activities(rows);
    const active = all.filter(({ session }) => sessionFilter.accepts(session));
    // The axis moves in steps, so a change in one lane leaves the pieces of all others where they are.
    const scale = scaleAt(Math.ceil(now / PACE_MS) * PACE_MS);
    const finished = finishedLast(all).filter(({ last_ts }) => !active.length || last_ts > scale.whole.start);
    const subjects = [
      ...active.map((activity) => ({ session: activity.session, activity })),
      ...finished.map((session) => ({ session })),
    ];
    const manyHosts = new Set(sessions.map(({ host }) => host)).size > 1;
    const manyGateways = new Set(sessions.flatMap(({ gateway }) => gateway ?? [])).size > 1;
    groups.draw(subjects, { rows, scale, now, manyHosts, manyGateways });
    setText(summary, lanes.hidden ? "" : summaryOf(active, sessionFilter.isSet));
    setText(outage, lanes.hidden ? "" : outageNote());
    filterNote.draw(all.filter((activity) => !active.includes(activity)));
    setText(caveats, blindSpots(active));
    if (lanes.hidden || feed.state !== "live") return undefined;
    if (active.length) return PACE_MS;
    return finished[0]?.last_ts > scale.whole.start ? 2 * SECOND : MINUTE / 2;
  }, signal);
  for (const changes of [rows.changes, status.changes, feed.stateChanges, sessionFilter.changes]) {
    changes.add(redraw, signal);
  }
  return { element, show: redraw, close: () => closing.abort() };
}

/**
 * A lane keeps its element, and so the focus, when it moves to another group.
 * @param {Navigation} navigation
 */
function createGroups(navigation) {
  /** @type {Map<string, ReturnType<typeof createLane>>} */
  let lanes = new Map();
  /** @param {Subject} subject */
  const keyOf = ({ session }) => session.id;
  /** @param {Subject} subject */
  const laneOf = ({ session }) => lanes.get(session.id) ?? createLane(session.id, navigation);
  const groups = [...GROUPS, FINISHED].map((heading) => {
    const list = h("ul", { "aria-label": heading });
    const section = h("section", {}, h("h2", { class: "label" }, heading), list);
    return { heading, section, sync: keyedList(list, keyOf, laneOf) };
  });

  /** @type {(subjects: Subject[], scene: Scene) => void} */
  function draw(subjects, scene) {
    lanes = new Map(subjects.map((subject) => [keyOf(subject), laneOf(subject)]));
    const grouped = Map.groupBy(subjects, ({ activity }) =>
      activity ? String(ACTIVITIES[activity.kind].group) : FINISHED,
    );
    keepingFocus(() => {
      for (const { heading, section, sync } of groups) {
        section.hidden = !grouped.has(heading);
        sync(grouped.get(heading) ?? [], (lane, subject) => lane.draw(subject, scene));
      }
    });
  }
  return { element: h("div", {}, ...groups.map(({ section }) => section)), draw };
}

/** The filter outlives a reload and its controls may be out of sight, so the board says what it hides. */
function createFilterNote() {
  const text = h("span");
  const clear = h("button", { class: "button", onclick: () => sessionFilter.clear() }, "Clear the filter");
  const element = h("p", { class: "now-note", "data-tone": "accent", hidden: true }, text, clear);

  /** @param {Activity[]} hidden */
  function draw(hidden) {
    const alerted = hidden.filter(({ alert }) => alert).length;
    const sessions = counted(hidden.length, "active session");
    element.hidden = !sessionFilter.isSet;
    setText(text, `The filter hides ${sessions}${alerted ? `, ${alerted} with an alert` : ""}.`);
  }
  return { element, draw };
}

/** @param {Activity[]} active */
function finishedLast(active) {
  const busy = new Set(active.map(({ session }) => session));
  return rows.sessions
    .of(null)
    .filter((session) => !busy.has(session) && sessionFilter.accepts(session))
    .sort((a, b) => b.last_ts - a.last_ts)
    .slice(0, FINISHED_SHOWN);
}

/**
 * Returns a line for each agent whose "working" or "stuck" could really be a wait or a crash.
 * @param {Activity[]} active
 */
function blindSpots(active) {
  const unsure = active.filter(({ kind }) => kind === "working" || kind === "stuck");
  return [...new Set(unsure.flatMap(({ session }) => status.blindSpot(session.agent, session) ?? []))].join(
    "\n",
  );
}

/** @param {number} minutes */
function createAxis(minutes) {
  const ticks = Array.from({ length: minutes }, (_, at) => {
    const tick = h("span", { class: "tick" }, `−${minutes - at}m`);
    setStyle(tick, { left: percent(at / minutes) });
    return tick;
  });
  return h(
    "div",
    { class: "lane headings", "aria-hidden": true },
    h("span", {}, "Session"),
    h("span", { class: "track" }, ...ticks),
    h("span", {}, "Doing"),
  );
}

function explainEmpty() {
  if (!feed.loaded || !status.latest) return spinner("Loading…");
  if (status.storeFault) return spinner("Waiting for the store…");
  if (status.latest.indexing) return spinner("Looking for sessions…");
  return notice(
    "No sessions found yet",
    h(
      "p",
      {},
      "Start an agent, or to look around first, run ",
      h("code", { class: "command" }, "runfall demo"),
      " or, in a checkout, ",
      h("code", { class: "command" }, "scripts/run demo"),
    ),
    h("p", {}, "runfall is watching these places:"),
    sourceList(status.latest.sources),
  );
}

/** The home page: a lane for each active session, on one moving axis. */

import { activities } from "../data/activity.js";
import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { h, keyedList, refill, setStyle, setText } from "../lib/dom.js";
import { dotted, MINUTE, SECOND } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";
import { percent } from "../lib/track.js";
import { notice, spinner } from "../lib/widgets.js";
import { sourceList } from "../shell/sources.js";
import { createLane } from "./lane.js";

/** @import { Activity } from "../data/activity.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { TimeScale } from "../lib/time-scale.js" */
/** @import { Page } from "../routes.js" */
/** @import { Subject } from "./lane.js" */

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
  const counts = h("p", { class: "muted" });
  const activeLanes = h("ul", { "aria-label": "Active sessions" });
  const finishedLanes = h("ul", { "aria-label": "Finished last" });
  const finished = h("section", {}, h("h2", { class: "label" }, "Finished last"), finishedLanes);
  const caveats = h("p", { class: "caveat" });
  const hint = h("p", { class: "muted" }, "Select a session to see its waterfall and its chat.");
  const lanes = h(
    "div",
    { hidden: true },
    createAxis(scaleAt(0).visibleMs / MINUTE),
    activeLanes,
    finished,
    h("footer", {}, hint, caveats),
  );
  const empty = h("div");
  const header = h("header", { class: "page-header" }, h("div", {}, h("h1", {}, "Now"), counts));
  const element = h("div", { class: "now" }, header, lanes, empty);
  /** @param {Subject} subject */
  const keyOf = ({ session }) => session.id;
  /** @param {Subject} subject */
  const laneOf = ({ session }) => createLane(session.id, navigation);
  const syncActive = keyedList(activeLanes, keyOf, laneOf);
  const syncFinished = keyedList(finishedLanes, keyOf, laneOf);

  const redraw = scheduleDraw((now) => {
    const sessions = rows.sessions.all();
    lanes.hidden = sessions.length === 0;
    refill(empty, lanes.hidden ? explainEmpty() : undefined);
    const active = activities(rows);
    const busy = new Set(active.map(keyOf));
    const scale = scaleAt(now);
    const inactive = sessions
      .filter((session) => !session.parent_session_id && !busy.has(session.id))
      .sort((a, b) => b.last_ts - a.last_ts)
      .slice(0, FINISHED_SHOWN)
      .filter((session) => active.length === 0 || session.last_ts > scale.whole.start);
    const scene = { rows, scale, now, manyHosts: new Set(sessions.map(({ host }) => host)).size > 1 };
    /** @type {(lane: ReturnType<typeof createLane>, subject: Subject) => void} */
    const drawLane = (lane, subject) => lane.draw(subject, scene);
    syncActive(
      active.map((activity) => ({ session: activity.session, activity })),
      drawLane,
    );
    syncFinished(
      inactive.map((session) => ({ session })),
      drawLane,
    );
    finished.hidden = inactive.length === 0;
    setText(counts, lanes.hidden ? "" : countsOf(active));
    const blindSpots = new Set(active.flatMap(({ session }) => status.blindSpot(session.agent) ?? []));
    setText(caveats, [...blindSpots].join("\n"));
    if (lanes.hidden || feed.state !== "live") return undefined;
    if (active.length) return PACE_MS;
    return inactive[0]?.last_ts > scale.whole.start ? 2 * SECOND : MINUTE / 2;
  }, signal);
  rows.changes.add(redraw, signal);
  status.changes.add(redraw, signal);
  return { element, show: redraw, close: () => closing.abort() };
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

/** @param {Activity[]} active */
function countsOf(active) {
  /** @type {(kinds: Activity["kind"][], one: string, many: string) => string | false} */
  const part = (kinds, one, many) => {
    const count = active.filter(({ kind }) => kinds.includes(kind)).length;
    return count > 0 && `${count} ${count === 1 ? one : many}`;
  };
  const text = dotted(
    part(["waiting"], "needs you", "need you"),
    part(["stuck", "loop"], "looks stuck", "look stuck"),
    part(["working"], "working", "working"),
  );
  return text || "All quiet. Nothing is running.";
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
    ),
    h("p", {}, "runfall is watching these places:"),
    sourceList(status.latest.sources),
  );
}

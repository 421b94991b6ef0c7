/** A session's last minutes, with those of its subagents, as pieces on one line. */

import { callEnd, isGrowing, isLive, runEnd } from "../data/timing.js";
import { waitSpans } from "../data/waits.js";
import { statusLabel, statusOf, tint, toolName } from "../labels/calls.js";
import { h, keyedList, setAttribute } from "../lib/dom.js";
import { dotted, duration } from "../lib/format.js";
import { placeBar } from "../lib/track.js";

/** @import { Activity } from "../data/activity.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Call, Session } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Span, TimeScale } from "../lib/time-scale.js" */
/** @import { Subject } from "./lane.js" */

/** @typedef {Span & { key: string, family: string, growing: boolean, thin?: boolean, call?: Call }} Piece */

/** A successful call is left out if it ends within this time of the last drawn call's start. */
const GRAIN_MS = 1000;

/**
 * @param {string} id The session's id.
 * @param {Navigation} navigation
 */
export function createLaneTrack(id, navigation) {
  const track = h("span", { class: "track", "aria-hidden": true });
  const syncPieces = keyedList(
    track,
    (/** @type {Piece} */ { key }) => key,
    ({ call }) => ({
      element: call
        ? h("a", {
            class: "piece",
            tabindex: -1,
            href: navigation.href({ view: "monitor", session: id, call: call.id }),
          })
        : h("span", { class: "piece" }),
    }),
  );

  /** @type {(subject: Subject, rows: Rows, scale: TimeScale) => void} */
  function draw({ session, activity }, rows, scale) {
    syncPieces(piecesOf(rows, session, scale.whole), (part, piece) =>
      drawPiece(part.element, piece, scale, activity),
    );
  }
  return { element: track, draw };
}

/**
 * @param {HTMLElement} element
 * @param {Piece} piece
 * @param {TimeScale} scale
 * @param {Activity | undefined} activity
 */
function drawPiece(element, { start, end, family, growing, thin, call }, scale, activity) {
  placeBar(element, scale.bar(start, end));
  tint(element, call ?? { family });
  setAttribute(element, "data-growing", growing);
  if (!call) return;
  setAttribute(element, "data-thin", thin);
  setAttribute(element, "data-status", statusOf(call));
  setAttribute(element, "data-alert", activity?.kind !== "waiting" && activity?.alert?.call_id === call.id);
  setAttribute(
    element,
    "title",
    dotted(toolName(call), call.summary, statusLabel(call).label, !growing && duration(end - start)),
  );
}

/**
 * Returns the pieces from back to front: runs (the model's time), their calls, subagents, background
 * commands, and waits.
 * @param {Rows} rows
 * @param {Session} session
 * @param {Span} window
 */
function piecesOf(rows, session, window) {
  /** @type {Piece[][]} */
  const [pieces, commands, waits] = [[], [], []];
  for (const member of rows.subtree(session)) {
    for (const run of rows.runs.of(member.id)) {
      const end = runEnd(rows, run, window.end);
      commands.push(...backgroundPieces(rows, rows.calls.of(run.id), window));
      if (end < window.start) continue;
      const family = member === session ? "model" : "subagent";
      pieces.push({ key: run.id, family, start: run.start_ts, end, growing: false });
      pieces.push(...callPieces(rows, rows.calls.of(run.id), { start: window.start, end }));
      for (const wait of waitSpans(rows, run)) {
        const growing = isLive(rows, run) && wait.end > end;
        if (wait.end >= window.start)
          waits.push({ ...wait, key: `${run.id} ${wait.start}`, family: "waiting", growing });
      }
    }
  }
  return [...pieces, ...commands, ...waits];
}

/**
 * @param {Rows} rows
 * @param {readonly Call[]} calls
 * @param {Span} window It ends where their run does.
 */
function callPieces(rows, calls, window) {
  /** @type {Piece[]} */
  const pieces = [];
  let covered = 0;
  for (const call of calls) {
    const end = call.end_ts ?? call.dropped_ts ?? window.end;
    const hidden = call.status === "ok" && end < covered;
    if (end < window.start || hidden || isPartOfCommand(rows, call)) continue;
    covered = call.start_ts + GRAIN_MS;
    const growing = call.status === "open" && isGrowing(rows, call);
    pieces.push({ key: call.id, family: call.family, start: call.start_ts, end, growing, call });
  }
  return pieces;
}

/**
 * A command that outlives its call is one piece: a bar if the agent polls it, else a line under the bars.
 * @param {Rows} rows
 * @param {readonly Call[]} calls
 * @param {Span} window
 * @returns {Piece[]}
 */
function backgroundPieces(rows, calls, window) {
  return calls
    .filter((call) => isBackgroundCommand(call) && callEnd(rows, call, window.end) >= window.start)
    .map((call) => ({
      key: call.id,
      family: call.family,
      start: call.start_ts,
      end: callEnd(rows, call, window.end),
      growing: isGrowing(rows, call),
      thin: !calls.some(({ polls_call_id }) => polls_call_id === call.id),
      call,
    }));
}

/** @param {Call | undefined} call */
function isBackgroundCommand(call) {
  return Boolean(call?.background) && call?.family !== "subagent";
}

/**
 * Whether a call starts or polls a background command, whose piece then stands for it.
 * @param {Rows} rows
 * @param {Call} call
 */
function isPartOfCommand(rows, call) {
  return isBackgroundCommand(rows.calls.get(call.polls_call_id) ?? call);
}

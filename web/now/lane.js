/** One session on the Now board: its last five minutes, and what it is doing. */

import { status } from "../data/status.js";
import { isGrowing, isLive, runEnd } from "../data/timing.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { ago, counted, dotted, duration, elapsed, usual } from "../lib/format.js";
import { callPhrase, statusLook, tint, toolName } from "../lib/looks.js";
import { href } from "../lib/router.js";
import { placeBar } from "../lib/track.js";
import { promptOf } from "../monitor/run-tabs.js";
import { waitSpans } from "../monitor/run-time.js";
import { KINDS, restingLook } from "../sessions/activity.js";
import { projectName, sessionName } from "../sessions/names.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Call, Session } from "../data/types.js" */
/** @import { Span, TimeScale } from "../lib/time-scale.js" */
/** @import { Activity } from "../sessions/activity.js" */

/** @typedef {{ session: Session, activity?: Activity }} Subject */
/** @typedef {Span & { key: string, family: string, growing: boolean, call?: Call }} Piece */

/** Calls that would be drawn on top of each other within this time are drawn as one. */
const GRAIN_MS = 1000;

/** @param {Subject} subject */
export function createLane({ session: { id } }) {
  const name = h("a", { class: "lane-name cut", href: href({ session: id }) });
  const place = h("span", { class: "muted cut" });
  const track = h("span", { class: "track", "aria-hidden": true });
  const state = h("span", { class: "pill cut" });
  const work = h("a", { class: "lane-work mono cut" });
  const element = h(
    "li",
    { class: "lane", "data-session-id": id },
    h("span", { class: "lane-cell" }, name, place),
    track,
    h("span", { class: "lane-cell lane-doing" }, state, work),
  );
  const syncPieces = keyedList(
    track,
    (/** @type {Piece} */ { key }) => key,
    ({ call }) => ({
      element: call
        ? h("a", { class: "piece", tabindex: -1, href: href({ session: id, call: call.id }) })
        : h("span", { class: "piece" }),
    }),
  );

  /**
   * @param {Subject} subject
   * @param {{ rows: Rows, scale: TimeScale, now: number, manyHosts: boolean }} scene
   */
  function draw({ session, activity }, { rows, scale, now, manyHosts }) {
    setText(name, sessionName(session));
    setText(place, dotted(status.agentLabel(session.agent), projectName(session), manyHosts && session.host));
    const words = activity ? describe(rows, activity, now) : describeResting(rows, session, now);
    setText(state, words.state);
    setAttribute(state, "data-tone", words.tone);
    setText(work, words.work);
    setAttribute(work, "title", activity?.alert?.text ?? words.work);
    setAttribute(
      work,
      "href",
      href({ session: id, call: activity?.call?.id ?? activity?.alert?.call_id ?? undefined }),
    );
    setAttribute(element, "data-kind", activity?.kind ?? "resting");

    const pieces = piecesOf(rows, session, scale.whole);
    syncPieces(pieces).forEach((part, at) => {
      drawPiece(part.element, pieces[at], scale, activity);
    });
  }
  return { element, draw };
}

/**
 * @param {HTMLElement} element
 * @param {Piece} piece
 * @param {TimeScale} scale
 * @param {Activity | undefined} activity
 */
function drawPiece(element, { start, end, family, growing, call }, scale, activity) {
  placeBar(element, scale.bar(start, end));
  tint(element, call ?? { family });
  setAttribute(element, "data-growing", growing);
  if (!call) return;
  setAttribute(element, "data-status", call.status);
  setAttribute(element, "data-alert", activity?.kind !== "waiting" && activity?.alert?.call_id === call.id);
  setAttribute(
    element,
    "title",
    dotted(toolName(call), call.summary, statusLook(call).label, !growing && duration(end - start)),
  );
}

/**
 * Back to front: runs, which show as the model's time; their calls; those of subagents; and waits.
 * @param {Rows} rows
 * @param {Session} session
 * @param {Span} window
 */
function piecesOf(rows, session, window) {
  /** @type {Piece[][]} */
  const [pieces, waits] = [[], []];
  for (const member of rows.family(session)) {
    for (const run of rows.runs.of(member.id)) {
      const end = runEnd(rows, run, window.end);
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
  return [...pieces, ...waits];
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
    const end = call.end_ts ?? window.end;
    const hidden = call.status === "ok" && end < covered;
    if (end < window.start || hidden) continue;
    covered = call.start_ts + GRAIN_MS;
    const growing = call.status === "open" && isGrowing(rows, call);
    pieces.push({ key: call.id, family: call.family, start: call.start_ts, end, growing, call });
  }
  return pieces;
}

/**
 * @param {Rows} rows
 * @param {Activity} activity
 * @param {number} now
 */
function describe(rows, { session, actor, kind, since, call, alert }, now) {
  const { label, tone } = KINDS[kind];
  const usually =
    kind !== "waiting" && typeof call?.usual_ms === "number" ? `, usually ${usual(call.usual_ms)}` : "";
  // An alert reads "cause: call", and a loop's cause holds its count.
  const state =
    alert?.kind === "loop" ? alert.text.split(": ")[0] : `${label} · ${elapsed(now - since)}${usually}`;
  const own = call
    ? callPhrase(rows, call)
    : (alert?.text ?? (kind === "waiting" ? (actor.waiting_for ?? "") : "model thinking"));
  return { state, tone, work: actor === session ? own : `${own} · in ${sessionName(actor)}` };
}

/**
 * @param {Rows} rows
 * @param {Session} session
 * @param {number} now
 */
function describeResting(rows, session, now) {
  const { label, tone } = restingLook(session);
  const run = rows.runs.of(session.id).at(-1);
  return {
    state: `${label || "finished"} · ${ago(now - session.last_ts)}`,
    tone,
    work: (run && promptOf(run)) || counted(session.run_count, "run"),
  };
}

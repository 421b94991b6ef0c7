/** One session on the Now board: its last minutes, and what it is doing. */

import { status } from "../data/status.js";
import { callPhrase } from "../labels/calls.js";
import { promptOf } from "../labels/runs.js";
import { ACTIVITIES, inactiveLabel, projectName, sessionName } from "../labels/sessions.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { ago, counted, dotted, elapsed, usual } from "../lib/format.js";
import { createLaneTrack } from "./lane-track.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Session } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { TimeScale } from "../lib/time-scale.js" */
/** @import { Activity } from "../data/activity.js" */

/** @typedef {{ session: Session, activity?: Activity }} Subject */

/**
 * @param {string} id The session's id.
 * @param {Navigation} navigation
 */
export function createLane(id, navigation) {
  const name = h("a", { class: "lane-name cut", href: navigation.href({ view: "monitor", session: id }) });
  const where = h("span", { class: "muted cut" });
  const track = createLaneTrack(id, navigation);
  const state = h("span", { class: "pill cut" });
  const work = h("a", { class: "lane-work cut" });
  const element = h(
    "li",
    { class: "lane", "data-session-id": id },
    h("span", { class: "lane-cell" }, name, where),
    track.element,
    h("span", { class: "lane-cell lane-doing" }, state, work),
  );

  /**
   * @param {Subject} subject
   * @param {{ rows: Rows, scale: TimeScale, now: number, manyHosts: boolean }} scene
   */
  function draw({ session, activity }, { rows, scale, now, manyHosts }) {
    setText(name, sessionName(session));
    setText(where, dotted(status.agentLabel(session.agent), projectName(session), manyHosts && session.host));
    const words = activity ? describe(rows, activity, now) : describeInactive(rows, session, now);
    setText(state, words.state);
    setAttribute(state, "data-tone", words.tone);
    setText(work, words.work);
    setAttribute(work, "title", activity?.alert?.text ?? words.work);
    setAttribute(
      work,
      "href",
      navigation.href({
        view: "monitor",
        session: id,
        call: activity?.call?.id ?? activity?.alert?.call_id ?? undefined,
      }),
    );
    work.classList.toggle("mono", Boolean(activity?.call));
    setAttribute(element, "data-kind", activity?.kind ?? "resting");

    track.draw({ session, activity }, rows, scale);
  }
  return { element, draw };
}

/**
 * @param {Rows} rows
 * @param {Activity} activity
 * @param {number} now
 */
function describe(rows, { session, actor, kind, since, call, alert }, now) {
  const { label, tone } = ACTIVITIES[kind];
  const usually =
    kind !== "waiting" && typeof call?.usual_ms === "number" ? `, usually ${usual(call.usual_ms)}` : "";
  const state = alert?.failures
    ? `same call failed ${alert.failures} times`
    : `${label} · ${elapsed(now - since)}${usually}`;
  const otherwise = kind === "waiting" ? actor.waiting_for : lastPrompt(rows, actor);
  const own = call ? callPhrase(rows, call) : (alert?.text ?? otherwise);
  return { state, tone, work: dotted(own, actor !== session && `in ${sessionName(actor)}`) };
}

/**
 * @param {Rows} rows
 * @param {Session} session
 * @param {number} now
 */
function describeInactive(rows, session, now) {
  const { label, tone } = inactiveLabel(session);
  return {
    state: `${label || "finished"} · ${ago(now - session.last_ts)}`,
    tone,
    work: lastPrompt(rows, session) || counted(session.run_count, "run"),
  };
}

/**
 * @param {Rows} rows
 * @param {Session} session
 */
function lastPrompt(rows, session) {
  const run = rows.runs.of(session.id).at(-1);
  return run && promptOf(run);
}

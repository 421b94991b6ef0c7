/** One session on the Now board: its last minutes, and what it is doing. */

import { backgroundWork, currentCall, isEnding } from "../data/activity.js";
import { Answer } from "../data/answer.js";
import { dismiss } from "../data/dismissal.js";
import { messageOf } from "../data/http.js";
import { status } from "../data/status.js";
import { activityLabel, backgroundNote, GROUNDS, lastPrompt, verdictOn } from "../labels/activities.js";
import { callPhrase } from "../labels/calls.js";
import { changesLabel } from "../labels/changes.js";
import { highContext } from "../labels/context.js";
import { outputAge } from "../labels/progress.js";
import { inactiveLabel, processLabel, projectName, sessionName } from "../labels/sessions.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { ago, counted, dotted } from "../lib/format.js";
import { say } from "../lib/toast.js";
import { createTerminalButton } from "../shell/terminal.js";
import { createLaneTrack } from "./lane-track.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Alert, ChangedFiles, Session } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { TimeScale } from "../lib/time-scale.js" */
/** @import { Activity } from "../data/activity.js" */

/** @typedef {{ session: Session, activity?: Activity }} Subject */
/** @typedef {{ rows: Rows, scale: TimeScale, now: number, manyHosts: boolean, manyGateways: boolean }} Scene */

/**
 * @param {string} id The session's id.
 * @param {Navigation} navigation
 */
export function createLane(id, navigation) {
  /** @type {Alert | undefined} */
  let alert;
  const name = h("a", { class: "lane-name cut", href: navigation.href({ view: "monitor", session: id }) });
  const where = h("span", { class: "lane-where muted cut" });
  const context = h("span", { class: "lane-context toned", "data-tone": "warn" });
  const track = createLaneTrack(id, navigation);
  const doing = createDoing(id, navigation);
  const terminal = createTerminalButton();
  const onclick = () => alert && dismiss(alert).catch((error) => say(messageOf(error)));
  const close = h("button", {
    class: "button lane-dismiss",
    "aria-label": "Dismiss",
    title: "Dismiss",
    onclick,
  });
  const element = h(
    "li",
    { class: "lane", "data-session-id": id },
    h("span", { class: "lane-cell" }, name, h("span", { class: "lane-facts" }, where, context)),
    track.element,
    doing.element,
    h("span", { class: "lane-actions" }, terminal.element, close),
  );

  /** @type {(subject: Subject, scene: Scene) => void} */
  function draw(subject, scene) {
    const { session, activity } = subject;
    alert = activity?.alert;
    setText(name, sessionName(session));
    const place = [scene.manyHosts && session.host, scene.manyGateways && session.gateway];
    const branch = session.git_branch !== "HEAD" && session.git_branch; // so recorded where there is none
    setText(where, dotted(status.agentLabel(session.agent), ...place, projectName(session), branch));
    setText(context, highContext(session));
    setAttribute(where, "title", where.textContent);
    setAttribute(element, "data-kind", activity?.kind ?? "resting");
    setAttribute(element, "data-tone", activity?.alert && activityLabel(activity).tone);
    close.hidden = !alert;
    track.draw(subject, scene.rows, scene.scale);
    doing.draw(subject, scene);
    terminal.draw(session);
  }
  return { element, draw };
}

/**
 * The lane's words: the verdict and its reason, what it is about, and the latest output.
 * @param {string} id
 * @param {Navigation} navigation
 */
function createDoing(id, navigation) {
  const state = h("span", { class: "pill" });
  const reason = h("span", { class: "lane-reason cut" });
  const ground = h("span", { class: "ground" });
  const work = h("a", { class: "lane-work cut" });
  const [lastLine, age] = [h("span", { class: "mono cut" }), h("span")];
  const output = h("span", { class: "lane-output" }, lastLine, age);
  const also = h("span", { class: "lane-also cut" });
  const verdict = h("span", { class: "lane-verdict" }, state, reason, ground);
  /** @type {{ run: string, answer: Answer<ChangedFiles> } | undefined} */
  let changes;

  /**
   * Sums up the edits of a run that has finished. The answer needs no callback, as the board redraws on a timer.
   * @param {Alert | undefined} alert
   */
  function changesOf(alert) {
    const run = alert?.kind === "finished" && alert.run_id;
    if (!run) return "";
    if (changes?.run !== run) changes = { run, answer: new Answer(`api/runs/${run}/changes`, () => {}) };
    return changesLabel(changes.answer.at(alert.id)?.files ?? []);
  }

  /** @type {(subject: Subject, scene: Scene) => void} */
  function draw({ session, activity }, { rows, now }) {
    const words = activity ? describe(rows, activity, now) : describeInactive(rows, session, now);
    const { call, alert } = activity ?? {};
    const basis = GROUNDS[alert?.ground ?? "recorded"];
    setText(state, words.state);
    setAttribute(state, "data-tone", words.tone);
    setText(reason, dotted(words.reason, changesOf(alert)));
    setAttribute(reason, "title", reason.textContent);
    setText(ground, basis.label);
    setAttribute(ground, "title", basis.title);
    setText(work, words.subject);
    setAttribute(work, "title", alert?.text ?? words.subject);
    const target = call?.id ?? alert?.call_id ?? undefined;
    setAttribute(work, "href", navigation.href({ view: "monitor", session: id, call: target }));
    work.classList.toggle("mono", Boolean(call));
    setText(lastLine, call?.progress?.last_line ?? "");
    setText(age, outputAge(call, now));
    setText(also, otherWork(rows, session, activity));
  }
  return { element: h("span", { class: "lane-cell lane-doing" }, verdict, work, output, also), draw };
}

/**
 * @param {Rows} rows
 * @param {Activity} activity
 * @param {number} now
 */
function describe(rows, activity, now) {
  const { session, actor, kind } = activity;
  const { state, reason, subject } = verdictOn(rows, activity, now);
  return {
    state,
    tone: activityLabel(activity).tone,
    reason: dotted(reason, isEnding(activity) && kind !== "died" && processLabel(session)),
    subject: dotted(subject, actor !== session && `in ${sessionName(actor)}`),
  };
}

/**
 * @param {Rows} rows
 * @param {Session} session
 * @param {number} now
 */
function describeInactive(rows, session, now) {
  const { label, tone } = inactiveLabel(session);
  return {
    state: dotted(label || "finished", ago(now - session.last_ts)),
    tone,
    reason: session.unreachable ?? processLabel(session),
    subject: lastPrompt(rows, session) || counted(session.run_count, "run"),
  };
}

/**
 * Names the work that the verdict is not about: the call after a loop's last failure, and background work.
 * @param {Rows} rows
 * @param {Session} session
 * @param {Activity | undefined} activity
 */
function otherWork(rows, session, activity) {
  const current = activity?.kind === "loop" && currentCall(rows, activity.actor);
  const background = rows
    .subtree(session)
    .flatMap((member) => backgroundWork(rows, member))
    .filter(({ id }) => id !== activity?.call?.id);
  const isSame = current && current.summary === activity?.call?.summary;
  return dotted(
    isSame ? "Trying it again" : current && `Now: ${callPhrase(rows, current)}`,
    backgroundNote(rows, background),
  );
}

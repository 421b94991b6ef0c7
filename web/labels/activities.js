/** How an activity is grouped and worded: the same on the board, in the list and in a session's header. */

import { ago, dotted, duration, elapsed, usual } from "../lib/format.js";
import { callPhrase, shortSummary } from "./calls.js";
import { processState } from "./progress.js";
import { promptOf } from "./runs.js";
import { withoutFolder } from "./sessions.js";

/** @import { Activity, Kind } from "../data/activity.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Alert, Call, Session } from "../data/types.js" */
/** @import { Tone } from "./calls.js" */

/**
 * @typedef {object} Verdict
 * @property {string} state Its label and its timer.
 * @property {string} reason A few words on why, or on how it is going.
 * @property {string} subject The call, the reply or the error.
 */

export const GROUPS = /** @type {const} */ (["Needs you", "Your turn", "Working", "Unreachable"]);

/** @type {Record<Kind, { label: string, tone: Tone, group: (typeof GROUPS)[number] }>} */
export const ACTIVITIES = {
  waiting: { label: "needs you", tone: "warn", group: "Needs you" },
  stuck: { label: "stuck", tone: "bad", group: "Needs you" },
  loop: { label: "keeps failing", tone: "bad", group: "Needs you" },
  died: { label: "died", tone: "bad", group: "Needs you" },
  failed: { label: "failed", tone: "bad", group: "Needs you" },
  conflict: { label: "in conflict", tone: "warn", group: "Needs you" },
  retrying: { label: "retrying", tone: "warn", group: "Needs you" },
  finished: { label: "finished", tone: "accent", group: "Your turn" },
  paused: { label: "still waiting", tone: "muted", group: "Working" },
  working: { label: "working", tone: "ok", group: "Working" },
  background: { label: "in the background", tone: "ok", group: "Working" },
  unreachable: { label: "unreachable", tone: "muted", group: "Unreachable" },
};

/** @type {Record<Alert["ground"], { label: string, title: string }>} */
export const GROUNDS = {
  recorded: { label: "", title: "" },
  observed: { label: "observed", title: "The agent did not record this. runfall saw it in its processes." },
  inferred: {
    label: "by the clock alone",
    title: "Nothing more can be seen, so this is a guess from times.",
  },
};

/** @type {Partial<Record<Kind, string>>} */
const GUESSES = { waiting: "likely needs you", stuck: "looks stuck" };

/**
 * Returns the label and tone of an activity, or of an alert's. A guess is worded as one.
 * @param {{ kind: Kind, alert?: Alert }} activity
 */
export function activityLabel({ kind, alert }) {
  const { label, tone } = ACTIVITIES[kind];
  return { label: (alert?.ground === "inferred" && GUESSES[kind]) || label, tone };
}

/**
 * @param {Rows} rows
 * @param {Activity} activity
 * @param {number} now
 * @returns {Verdict}
 */
export function verdictOn(rows, activity, now) {
  const { kind, actor, since, call, alert } = activity;
  const { label } = activityLabel(activity);
  const [lasting, ended] = [dotted(label, elapsed(now - since)), dotted(label, ago(now - since))];
  const [headline, quoted] = splitText(alert?.text ?? "");
  const subject = call ? callPhrase(rows, call) : quoted;
  const usually = typeof call?.usual_ms === "number" && `usually ${usual(call.usual_ms)}`;
  const run = rows.runs.get(alert?.run_id);
  switch (kind) {
    case "waiting":
    case "paused":
      return { state: lasting, reason: actor.waiting_for ?? "", subject };
    case "stuck":
      return { state: lasting, reason: dotted(processState(call), usually), subject };
    case "loop":
      return { state: label, reason: headline, subject };
    case "conflict":
      return { state: ended, reason: "", subject: withoutFolder(quoted, actor) };
    case "retrying":
      return { state: label, reason: quoted, subject: headline };
    case "died":
      return {
        state: ended,
        reason: headline.replace(/^The agent died (during a call, and )?/, ""),
        subject: subject || lastPrompt(rows, actor),
      };
    case "failed":
    case "finished":
      return { state: ended, reason: run ? `took ${duration(run.end_ts - run.start_ts)}` : "", subject };
    case "unreachable":
      return { state: lasting, reason: actor.unreachable ?? "", subject: subject || lastPrompt(rows, actor) };
    default:
      if (!call) return { state: lasting, reason: "the model is at work", subject: lastPrompt(rows, actor) };
      return { state: lasting, reason: dotted(processState(call), usually), subject };
  }
}

/**
 * "In the background: uvicorn app, listening on port 8000".
 * @param {Rows} rows
 * @param {Call[]} calls
 */
export function backgroundNote(rows, calls) {
  const each = calls.map((call) => [shortSummary(rows, call), processState(call)].filter(Boolean).join(", "));
  return each.length ? `In the background: ${each.join("; ")}` : "";
}

/**
 * @param {Rows} rows
 * @param {Session} session
 */
export function lastPrompt(rows, session) {
  const run = rows.runs.of(session.id).at(-1);
  return run ? promptOf(run) : "";
}

/**
 * Splits an alert's text at the first ": ", into runfall's own words and the quote from the transcript.
 * @param {string} text
 */
function splitText(text) {
  const [headline, ...rest] = text.split(": ");
  return [headline, rest.join(": ")];
}

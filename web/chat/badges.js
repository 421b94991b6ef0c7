import { callState } from "../labels/call-state.js";
import { familyLabel, shortSummary, tint, toolName } from "../labels/calls.js";
import { now } from "../lib/clock.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { emoji } from "../lib/widgets.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Rows } from "../data/rows.js" */
/** @import { Call } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Block } from "./blocks.js" */

const ABSOLUTE = /^([A-Za-z]:)?[\\/]/;
const EXTENSION = /\.\w+$/;
/** Entering a folder or an environment, before the command itself. */
const PREAMBLE = /^(\(?)(?:(?:cd|source|\.) (?:"[^"]*"|'[^']*'|[^\s"';&|]+) && )+(?=\S)/;

/**
 * A row of badges for consecutive calls.
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
export function createBadges(session, navigation) {
  const element = h("div", { class: "badges", role: "group", "aria-label": "Tool calls" });
  const sync = keyedList(
    element,
    (/** @type {[string, Call[]]} */ [id]) => id,
    () => createGroup(session, navigation),
  );
  return {
    element,
    /** @param {Block} block */
    draw({ entries }) {
      const calls = entries.flatMap((entry) => session.rows.calls.get(entry.call_id) ?? []);
      const groups = Map.groupBy(calls, (call) => call.parent_call_id ?? call.id);
      sync([...groups], (group, [, members]) => group.draw(members));
    },
  };
}

/**
 * One call's badge, or a script's badge with the badges of its calls.
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
function createGroup(session, navigation) {
  const element = h("div", { class: "badge-group" });
  const sync = keyedList(
    element,
    (/** @type {Call} */ call) => call.id,
    ({ id }) => createBadge(session, navigation, id),
  );
  /** @param {Call[]} calls */
  function draw(calls) {
    const isScript = calls.some((call) => call.parent_call_id);
    setAttribute(element, "data-script", isScript);
    setAttribute(element, "role", isScript ? "group" : null);
    setAttribute(element, "aria-label", isScript ? "A script and its calls" : null);
    sync(calls, (badge, call) => badge.draw(call, isScript && !call.parent_call_id));
  }
  return { element, draw };
}

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {string} id
 */
function createBadge(session, navigation, id) {
  const { rows } = session;
  const icon = emoji();
  const name = h("span", { class: "badge-name cut" });
  const summary = h("span", { class: "badge-summary cut" });
  const time = h("span", { class: "badge-time" });
  const link = navigation.href({ session: session.id, view: "chat", call: id });
  const element = h("a", { class: "badge", href: link, "data-call": id }, icon, name, summary, time);

  let shown = "";

  /**
   * @param {Call} call
   * @param {boolean} heads Whether the calls that it made are shown below it.
   */
  function draw(call, heads) {
    const state = callState(rows, call, now());
    const selected = navigation.current.call === call.id;
    // This runs for every badge in each frame of a scroll, so an unchanged badge is skipped.
    const version = `${call.rev} ${state.name} ${state.time} ${selected} ${heads}`;
    if (version === shown) return;
    shown = version;
    tint(element, call);
    setText(icon, familyLabel(call.family).emoji);
    setText(name, toolName(call));
    // A script's summary repeats its commands. While it runs, some of them may not have a badge yet.
    setText(summary, heads && call.status !== "open" ? "script" : badgeSummary(rows, call));
    setAttribute(element, "data-heads", heads);
    setText(time, [state.mark, state.time].filter(Boolean).join(" "));
    setAttribute(element, "data-state", state.name);
    setAttribute(element, "data-ticking", state.ticking);
    setAttribute(element, "data-tone", state.name === "ok" ? null : state.tone);
    setAttribute(element, "title", dotted(call.summary, state.label));
    // The label leaves out a ticking time, which a screen reader would read out again and again.
    const label = [toolName(call), shortSummary(rows, call), state.label, !state.ticking && state.time];
    setAttribute(element, "aria-label", label.filter(Boolean).join(", "));
    setAttribute(element, "aria-current", selected || null);
  }

  return { element, draw };
}

/**
 * Shortens a path to its file name and a command to what it runs, as a narrow badge cuts off the end.
 * @param {Rows} rows
 * @param {Call} call
 */
function badgeSummary(rows, call) {
  if (call.family === "shell") return shortSummary(rows, call).replace(PREAMBLE, "$1… ");
  if (call.family !== "read" && call.family !== "write") return shortSummary(rows, call);
  // A patch lists its files with commas, but one path may have a comma too.
  const pieces = call.summary.split(", ");
  if (pieces.every((piece) => ABSOLUTE.test(piece)) || pieces.every((piece) => EXTENSION.test(piece)))
    return pieces.map(fileName).join(", ");
  const isOnePath = call.family === "read" || pieces.length === 1 || ABSOLUTE.test(call.summary);
  return isOnePath ? fileName(call.summary) : call.summary;
}

/** @param {string} path */
function fileName(path) {
  return path.replace(/^.*[\\/](?=.)/, "");
}

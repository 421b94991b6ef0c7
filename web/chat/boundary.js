import { outcomeOf } from "../labels/runs.js";
import { h, setText } from "../lib/dom.js";
import { dateAndTime, dotted, timeOfDay } from "../lib/format.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Entry } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

/**
 * The line where a run begins.
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {Entry} first
 */
export function createBoundary({ id, rows }, navigation, first) {
  const label = h("h2");
  const href = navigation.href({ view: "monitor", session: id, run: first.run_id ?? undefined });
  const link = h("a", { href }, "Waterfall");
  /** @type {number | undefined} */
  let shownRev;
  return {
    element: h("div", { class: "run-boundary" }, label, link),
    draw() {
      const run = rows.runs.get(first.run_id);
      if (!run || run.rev === shownRev) return;
      shownRev = run.rev;
      const today = new Date(run.start_ts).toDateString() === new Date().toDateString();
      const when = today ? timeOfDay(run.start_ts, "minutes") : dateAndTime(run.start_ts);
      setText(
        label,
        dotted(`Run ${run.idx}`, when, run.trigger === "wake" && "no prompt", outcomeOf(run).label),
      );
      link.ariaLabel = `Waterfall of run ${run.idx}`;
      link.hidden = run.call_count === 0;
    },
  };
}

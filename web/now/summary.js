/** The line under the board's title: the counts, and what cannot be seen. */

import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { ACTIVITIES } from "../labels/activities.js";
import { dotted } from "../lib/format.js";

/** @import { Activity, Kind } from "../data/activity.js" */

/** @type {Partial<Record<Kind, string>>} The words after a count, where the label would read badly. */
const COUNTED_AS = { loop: "failing", finished: "your turn", background: "working" };

/**
 * Returns the counts by verdict. With none, it says "All quiet" only if every source can be read.
 * @param {Activity[]} active Those that the filter lets through.
 * @param {boolean} isFiltered
 */
export function summaryOf(active, isFiltered) {
  const byWords = Map.groupBy(active, ({ kind }) => COUNTED_AS[kind] ?? ACTIVITIES[kind].label);
  const counts = [...byWords].map(
    ([words, { length }]) => `${length} ${length > 1 && words === "needs you" ? "need you" : words}`,
  );
  if (counts.length) return dotted(...counts);
  if (overview.feed.state !== "live") return "What is running now is unknown.";
  if (status.down.length || status.latest?.indexing) return "Nothing is running that runfall can see.";
  return isFiltered ? "Nothing that matches the filter is running." : "All quiet. Nothing is running.";
}

/** Names the sources that are down, or returns an empty text. */
export function outageNote() {
  const names = status.down.map(({ agent, location }) =>
    agent ? `${status.agentLabel(agent)} at ${location}` : location,
  );
  return names.length ? `Cannot see ${names.join(", ")}. Work there may be missing from this board.` : "";
}

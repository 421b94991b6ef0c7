/** A transcript's entries as the rows that are shown: run boundaries, texts, and groups of badges. */

/** @import { Rows } from "../data/rows.js" */
/** @import { Entry } from "../data/types.js" */
/** @import { Transcript } from "./transcript.js" */

/**
 * @typedef {object} Block
 * @property {string} key
 * @property {"run" | "text" | "calls"} kind
 * @property {[Entry, ...Entry[]]} entries For a boundary, the entry that follows it.
 * @property {number} estimate Its height, until it has been measured.
 */

/** Keeps a block well under a screen high, as the list mounts and measures whole blocks. */
const BADGES_PER_BLOCK = 12;
/** The calls that a script made stay in its block for longer. */
const BADGES_WITH_NESTED = 36;
const LINE_PX = 22;
const CHARS_PER_LINE = 70;

/**
 * @param {Pick<Transcript, "entries" | "earlier" | "pageStarts">} transcript
 * @param {Rows} rows
 * @returns {Block[]}
 */
export function blocksOf({ entries, earlier, pageStarts }, rows) {
  /** @type {Block[]} */
  const blocks = [];
  const begun = new Set([null, earlier ? entries[0]?.run_id : null]);
  for (const entry of entries) {
    if (!begun.has(entry.run_id)) {
      begun.add(entry.run_id);
      blocks.push({ key: `run ${entry.run_id}`, kind: "run", entries: [entry], estimate: 2 * LINE_PX });
    }
    const last = blocks.at(-1);
    const room = rows.calls.get(entry.call_id)?.parent_call_id ? BADGES_WITH_NESTED : BADGES_PER_BLOCK;
    if (entry.role !== "tool_call") {
      const lines = entry.tree ? Math.min(entry.chars / CHARS_PER_LINE, 40) : 0;
      blocks.push({ key: entry.id, kind: "text", entries: [entry], estimate: (lines + 1.5) * LINE_PX });
    } else if (last?.kind === "calls" && last.entries.length < room && !pageStarts.has(entry.id)) {
      last.entries.push(entry);
      last.estimate += LINE_PX / 2;
    } else {
      blocks.push({ key: entry.id, kind: "calls", entries: [entry], estimate: 1.5 * LINE_PX });
    }
  }
  return blocks;
}

/**
 * The block that shows a message, or the boundary of a run.
 * @param {readonly Block[]} blocks
 * @param {string} id
 */
export function blockOf(blocks, id) {
  return blocks.find(({ kind, entries }) =>
    kind === "run" ? entries[0].run_id === id : entries.some((entry) => entry.id === id),
  );
}

/** How a run's changes are worded. */

import { counted, grouped } from "../lib/format.js";

/** @import { ChangedFile } from "../data/types.js" */

/**
 * Returns "+182" and "−31". Each is empty if there are no such lines.
 * @param {ChangedFile[]} files
 */
export function lineCounts(files) {
  /** @type {(sign: string, side: "added" | "removed") => string} */
  const signed = (sign, side) => {
    const lines = files.reduce((sum, file) => sum + file[side], 0);
    return lines ? sign + grouped(lines) : "";
  };
  return [signed("+", "added"), signed("−", "removed")];
}

/**
 * "4 files, +182 −31", or nothing without any.
 * @param {ChangedFile[]} files
 */
export function changesLabel(files) {
  const lines = lineCounts(files).join(" ").trim();
  return files.length ? [counted(files.length, "file"), lines].filter(Boolean).join(", ") : "";
}

/** The server's time, by the page's clock. Open bars grow by it, with no traffic. */

/** A frame can only arrive late, so the largest recent offset is the truest. */
const SAMPLES = 8;
/** An offset this much smaller is a clock that was set, not a slow frame. */
const JUMP_MS = 5000;

/** @type {number[]} */
let offsets = [];
let offset = 0;
/** @type {number | undefined} */
let heldAt;

export function now() {
  return heldAt ?? Date.now() + offset;
}

/** @param {number} serverNow The time in a frame that has just arrived. */
export function correctClock(serverNow) {
  const sample = serverNow - Date.now();
  offsets = offset - sample > JUMP_MS ? [sample] : [...offsets.slice(1 - SAMPLES), sample];
  offset = Math.max(...offsets);
  heldAt = undefined;
}

/** Stops the time until the next frame: with the server out of reach, nothing is known to be running. */
export function holdClock() {
  heldAt = now();
}

/** Estimates the server's time from the page's clock, so that open bars can grow between feed frames. */

/** A frame can only arrive late, so the largest recent offset is the most accurate. */
const SAMPLES = 8;
/** If the offset drops by this much, one of the clocks was changed: no frame is that late. */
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

/** Stops the clock until the next feed frame. With the server out of reach, nothing is known to be running. */
export function holdClock() {
  heldAt = now();
}

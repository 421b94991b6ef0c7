/** Numbers and times as people read them, and small helpers for text. */

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

/**
 * "86ms", "2.3s", "1m 40s", "22h 5m".
 * @param {number} ms
 */
export function duration(ms) {
  const whole = Math.max(0, Math.round(ms));
  if (whole < SECOND) return `${whole}ms`;
  const tenths = Math.round(whole / 100);
  return tenths < 600 ? `${(tenths / 10).toFixed(1)}s` : elapsed(Math.round(whole / SECOND) * SECOND);
}

/**
 * In whole seconds, for timers that tick: "19s", "2m 10s", "5m", "3d 4h".
 * @param {number} ms
 */
export function elapsed(ms) {
  const total = Math.max(0, ms);
  if (total < MINUTE) return `${Math.floor(total / SECOND)}s`;
  if (total < HOUR) return pair(total, MINUTE, "m", SECOND, "s");
  return total < DAY ? pair(total, HOUR, "h", MINUTE, "m") : pair(total, DAY, "d", HOUR, "h");
}

/**
 * For sums, in which 24 hours are not a day: "0s", "22s", "4m 10s", "126h 10m".
 * @param {number} ms
 */
export function hours(ms) {
  if (ms === 0) return "0s";
  return ms < HOUR ? usual(ms) : pair(ms, HOUR, "h", MINUTE, "m");
}

/**
 * "$0.0312", "$4.20", "$1,840".
 * @param {number} amount
 */
export function dollars(amount) {
  return `$${amount < 100 ? amount.toFixed(amount < 0.1 ? 4 : 2) : Math.round(amount).toLocaleString("en")}`;
}

/**
 * Formats a duration in two units, such as "2m 10s".
 * @param {number} ms
 * @param {number} large
 * @param {string} largeUnit
 * @param {number} small
 * @param {string} smallUnit
 */
function pair(ms, large, largeUnit, small, smallUnit) {
  const rest = Math.floor((ms % large) / small);
  return `${Math.floor(ms / large)}${largeUnit}${rest ? ` ${rest}${smallUnit}` : ""}`;
}

/**
 * Formats a typical duration, with tenths only if it is short: "1.4s", "22s".
 * @param {number} ms
 */
export function usual(ms) {
  return ms < 10 * SECOND ? duration(ms) : elapsed(ms);
}

/**
 * "just now", "41m ago", "3d ago".
 * @param {number} ms
 */
export function ago(ms) {
  return ms < MINUTE ? "just now" : `${elapsed(ms).split(" ")[0]} ago`;
}

/**
 * Local time: "14:02", "14:02:19" or "14:02:19.204".
 * @param {number} ts
 * @param {"minutes" | "seconds" | "ms"} precision
 */
export function timeOfDay(ts, precision = "seconds") {
  const date = new Date(ts);
  const time = date.toTimeString().slice(0, precision === "minutes" ? 5 : 8);
  return precision === "ms" ? `${time}.${String(date.getMilliseconds()).padStart(3, "0")}` : time;
}

/**
 * "Dec 24, 14:02", in the browser's language.
 * @param {number} ts
 */
export function dateAndTime(ts) {
  const date = new Date(ts);
  const year = date.getFullYear() === new Date().getFullYear() ? undefined : "numeric";
  const day = date.toLocaleDateString(undefined, { year, month: "short", day: "numeric" });
  return `${day}, ${timeOfDay(ts, "minutes")}`;
}

/**
 * "1 call", "5 calls".
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

const GROUPED = new Intl.NumberFormat("en");

/**
 * "1,024". `toLocaleString` would do the same, but is too slow for every frame.
 * @param {number} count
 */
export function grouped(count) {
  return GROUPED.format(count);
}

const COMPACT = new Intl.NumberFormat("en", { notation: "compact" });

/**
 * "184k", "1.2M".
 * @param {number} count
 */
export function compact(count) {
  return COMPACT.format(count).replace("K", "k");
}

/**
 * Joins the parts with a dot, leaving out the empty ones.
 * @param {(string | false | null | undefined)[]} parts
 */
export function dotted(...parts) {
  return parts.filter(Boolean).join(" · ");
}

/** @param {string} text */
export function escapeRegExp(text) {
  return text.replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&");
}

/** Opt-in browser notifications: one for each session with alerts, shown once across reloads and tabs. */

import { alertsBySession, byUrgency } from "../data/activity.js";
import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { projectName, sessionName } from "../labels/sessions.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { dotted, SECOND } from "../lib/format.js";
import { emoji } from "../lib/widgets.js";

/** @import { Alert, Session } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

/** This key holds the ids of the alerts that were shown. It exists only while notifications are on. */
const STORAGE_KEY = "runfall.notified";
const REMEMBERED = 500;
/** A shorter run sends no "finished", as the person is probably still watching it. */
const SHORTEST_RUN_MS = 30 * SECOND;

const { rows } = overview;
/** @type {Map<string, Notification>} What this tab has on show, by session id. */
const onShow = new Map();
let isAvailable = "Notification" in window;

/** @param {Navigation} navigation */
export function createNotifyButton(navigation) {
  const bell = emoji("🔔");
  const text = h("span", { class: "top-label" });
  const button = h("button", { class: "top-item notify", onclick: toggle }, bell, text);

  function draw() {
    const obstacle = findObstacle();
    setText(text, `Notifications ${obstacle ? "blocked" : isOn() ? "on" : "off"}`);
    setAttribute(button, "aria-pressed", isOn());
    setAttribute(button, "aria-disabled", Boolean(obstacle));
    button.title = obstacle ?? "Notify me when an agent needs me, is stuck, finishes, fails or dies";
  }

  async function toggle() {
    if (findObstacle()) return;
    if (isOn()) localStorage.removeItem(STORAGE_KEY);
    else if ((await Notification.requestPermission()) === "granted") turnOn();
    draw();
  }

  rows.changes.add(({ alerts, removed, reset }) => {
    if ((reset || alerts.length || removed.length) && isOn()) update(navigation);
  });
  addEventListener("storage", draw);
  draw();
  return button;
}

/** The first notification is a test: the system may be holding them back. */
function turnOn() {
  try {
    new Notification("runfall", { body: "Notifications are on.", tag: "test" });
  } catch {
    isAvailable = false; // Chrome for Android leaves them to service workers
    return;
  }
  remember([], rows.alerts.all());
}

/**
 * Withdraws the notifications whose alerts have all ended, shows the new ones and updates the rest.
 * @param {Navigation} navigation
 */
function update(navigation) {
  const due = [...alertsBySession(rows)]
    .map(([session, alerts]) => ({ session, alerts: alerts.filter(isWorthNotifying).sort(byUrgency) }))
    .filter(({ alerts }) => alerts.length);
  for (const [id, notification] of onShow) {
    if (due.some(({ session }) => session.id === id)) continue;
    notification.close();
    onShow.delete(id);
  }
  for (const { session, alerts } of due) {
    const isNew = claimNew(alerts).length > 0;
    const shown = onShow.get(session.id);
    if (isNew || (shown && shown.body !== bodyOf(alerts))) notify(session, alerts, navigation, isNew);
  }
}

/** @param {Alert[]} alerts */
function bodyOf(alerts) {
  return alerts.map(({ text }) => text).join("\n");
}

/** @param {Alert} alert */
function isWorthNotifying({ kind, run_id, start_ts }) {
  const run = rows.runs.get(run_id);
  return kind !== "finished" || !run || start_ts - run.start_ts >= SHORTEST_RUN_MS;
}

function findObstacle() {
  if (!isSecureContext)
    return "Browsers allow notifications only on localhost or HTTPS. Use --notify instead.";
  if (!isAvailable) return "This browser has no notifications. Use --notify instead.";
  if (Notification.permission === "denied")
    return "Allow notifications in the browser's settings for this site.";
  return undefined;
}

function isOn() {
  return (
    !findObstacle() && Notification.permission === "granted" && localStorage.getItem(STORAGE_KEY) !== null
  );
}

/**
 * Returns the alerts that no tab has shown yet, and records them as shown.
 * @param {Alert[]} alerts
 */
function claimNew(alerts) {
  const shown = localStorage.getItem(STORAGE_KEY)?.split(" ") ?? [];
  const fresh = alerts.filter((alert) => !shown.includes(alert.id));
  remember(shown, fresh);
  return fresh;
}

/**
 * @param {string[]} shown
 * @param {Alert[]} alerts
 */
function remember(shown, alerts) {
  localStorage.setItem(STORAGE_KEY, [...shown, ...alerts.map(({ id }) => id)].slice(-REMEMBERED).join(" "));
}

/**
 * @param {Session} session
 * @param {Alert[]} alerts Most urgent first.
 * @param {Navigation} navigation
 * @param {boolean} renotify Whether to get the person's attention if it replaces an earlier one.
 */
function notify(session, alerts, navigation, renotify) {
  const title = dotted(sessionName(session), projectName(session), status.agentLabel(session.agent));
  // With the same tag, it replaces the session's earlier one, also if another tab showed that.
  const options = { body: bodyOf(alerts), tag: session.id, renotify };
  const notification = new Notification(title, options);
  notification.onclick = () => {
    window.focus();
    navigation.go({ view: "monitor", session: session.id, call: alerts[0].call_id ?? undefined });
    notification.close();
  };
  notification.onclose = () => onShow.get(session.id) === notification && onShow.delete(session.id);
  onShow.set(session.id, notification);
}

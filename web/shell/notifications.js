/** Opt-in browser notifications: one for each alert, across reloads and tabs, leading to its call. */

import { overview } from "../data/overview.js";
import { sessionName } from "../labels/sessions.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { emoji } from "../lib/widgets.js";

/** @import { Alert } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

/** This key holds the ids of the alerts that were shown. It exists only while notifications are on. */
const STORAGE_KEY = "runfall.notified";
const REMEMBERED = 500;

const { rows } = overview;

/** @param {Navigation} navigation */
export function createNotifyButton(navigation) {
  const bell = emoji("🔔");
  const text = h("span", { class: "top-label" });
  const button = h("button", { class: "top-item notify", onclick: toggle }, bell, text);

  function draw() {
    const obstacle = findObstacle();
    setText(text, obstacle ? "Notifications blocked" : "Notify me");
    setAttribute(button, "aria-pressed", isOn());
    setAttribute(button, "aria-disabled", Boolean(obstacle));
    button.title = obstacle ?? "Notify me when an agent needs me, looks stuck or keeps failing";
  }

  async function toggle() {
    if (findObstacle()) return;
    if (isOn()) localStorage.removeItem(STORAGE_KEY);
    else if ((await Notification.requestPermission()) === "granted") remember([], rows.alerts.all());
    draw();
  }

  rows.changes.add(({ alerts }) => {
    if (alerts.length === 0 || !isOn()) return;
    for (const alert of claimNew(alerts.filter(({ end_ts }) => end_ts === null))) notify(alert, navigation);
  });
  addEventListener("storage", draw);
  draw();
  return button;
}

function findObstacle() {
  if (!isSecureContext)
    return "Browsers allow notifications only on localhost or HTTPS. Use --notify instead.";
  if (!("Notification" in window)) return "This browser has no notifications. Use --notify instead.";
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
 * @param {Alert} alert
 * @param {Navigation} navigation
 */
function notify({ id, session_id, call_id, text }, navigation) {
  const session = rows.sessions.get(session_id);
  const top = session && rows.rootOf(session);
  const notification = new Notification(top ? sessionName(top) : "runfall", { body: text, tag: id });
  notification.onclick = () => {
    window.focus();
    navigation.go({ view: "monitor", session: top?.id ?? session_id, call: call_id ?? undefined });
    notification.close();
  };
}

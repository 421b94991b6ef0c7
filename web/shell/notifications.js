/** Opt-in browser notifications: one for each alert, across reloads and tabs, leading to its call. */

import { overview } from "../data/overview.js";
import { sessionName } from "../labels/sessions.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { navigate } from "../lib/router.js";
import { emoji } from "../lib/widgets.js";

/** @import { Alert } from "../data/types.js" */

/** Holds the ids of the alerts that were told. It is there only while notifications are on. */
const STORAGE_KEY = "runfall.notified";
const REMEMBERED = 500;

const { rows } = overview;

export function createNotifyButton() {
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
    if (alerts.length && isOn()) tellOnce(alerts.filter((alert) => alert.end_ts === null));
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

/** @param {Alert[]} alerts */
function tellOnce(alerts) {
  const told = localStorage.getItem(STORAGE_KEY)?.split(" ") ?? [];
  const fresh = alerts.filter((alert) => !told.includes(alert.id));
  remember(told, fresh);
  for (const alert of fresh) tell(alert);
}

/**
 * @param {string[]} told
 * @param {Alert[]} alerts
 */
function remember(told, alerts) {
  localStorage.setItem(STORAGE_KEY, [...told, ...alerts.map(({ id }) => id)].slice(-REMEMBERED).join(" "));
}

/** @param {Alert} alert */
function tell({ id, session_id, call_id, text }) {
  const session = rows.sessions.get(session_id);
  const top = session && rows.rootOf(session);
  const notification = new Notification(top ? sessionName(top) : "runfall", { body: text, tag: id });
  notification.onclick = () => {
    window.focus();
    navigate({ session: top?.id ?? session_id, call: call_id ?? undefined });
    notification.close();
  };
}

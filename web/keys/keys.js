/** The single keys that work anywhere on the page, and the dialog that lists them. */

import { h } from "../lib/dom.js";
import { toast } from "../lib/toast.js";
import { openNextAlert, pressTerminalButton } from "./sessions.js";
import { step } from "./steps.js";

/** @import { Navigation } from "../lib/router.js" */
/** @import { SessionPage } from "../session-page/page.js" */

/** @typedef {{ keys: string[], does: string, act?: () => unknown }} Binding Without `act`, a view handles it. */

/**
 * @param {Navigation} navigation
 * @param {() => SessionPage | undefined} page The session on screen.
 * @param {{ focus: () => void }} [search] A shared file has none, and no keys that leave its session.
 * @returns {HTMLElement} The button that shows the list.
 */
export function installKeys(navigation, page, search) {
  /** @type {Binding[]} */
  const leaving = [
    { keys: ["/"], does: "Search all sessions", act: () => search?.focus() },
    { keys: ["a"], does: "Next session with an alert", act: () => openNextAlert(navigation) },
    { keys: ["b"], does: "Back to the Now board", act: () => navigation.go({ view: "now" }) },
    {
      keys: ["g"],
      does: "Go to the terminal of this session, or of the focused lane",
      act: pressTerminalButton,
    },
  ];
  /** @type {Binding[]} */
  const bindings = [
    ...(search ? leaving : []),
    { keys: ["j", "n"], does: "Next call", act: () => step(page(), "next") },
    { keys: ["k", "p"], does: "Previous call", act: () => step(page(), "previous") },
    { keys: ["f"], does: "Next failure", act: () => step(page(), "failure") },
    { keys: ["t"], does: "Switch between Chat and Monitor", act: () => page()?.nextTab() },
    { keys: ["d"], does: "Move the focus to the call's details", act: () => page()?.focusPanel() },
    { keys: ["Escape"], does: "Close the call's details", act: () => page()?.closePanel() },
    { keys: ["Home", "End"], does: "First or last, in the transcript or the waterfall" },
    { keys: ["↑", "↓", "Enter"], does: "Choose a row of the waterfall, a hit or a subagent" },
    { keys: ["+", "-", "0"], does: "Zoom the waterfall in, out, or to fit" },
    { keys: ["?"], does: "This list", act: () => help.showModal() },
  ];
  const help = createHelp(bindings);
  document.body.append(help, toast);
  document.addEventListener("keydown", (event) => {
    const act = bindings.find(({ keys }) => keys.includes(event.key))?.act;
    if (!act || isTaken(event)) return;
    event.preventDefault();
    act();
  });
  const attributes = { class: "button keys-button", "aria-label": "Keyboard shortcuts", title: "Keys (?)" };
  return h("button", { ...attributes, onclick: () => help.showModal() }, "?");
}

/** @param {KeyboardEvent} event */
function isTaken(event) {
  const modified = event.metaKey || ((event.ctrlKey || event.altKey) && !event.getModifierState("AltGraph"));
  const typing = event.target instanceof Element && event.target.matches("input, select, textarea");
  return (
    event.defaultPrevented || modified || typing || document.querySelector(":modal, .popover:popover-open")
  );
}

/** @param {Binding[]} bindings */
function createHelp(bindings) {
  const rows = bindings.flatMap(({ keys, does }) => [
    h("dt", {}, ...keys.map((key) => h("kbd", {}, key === "Escape" ? "Esc" : key))),
    h("dd", {}, does),
  ]);
  const close = h("button", { class: "icon-button", "aria-label": "Close" }, "✕");
  return h(
    "dialog",
    { class: "keys floating", "aria-label": "Keyboard shortcuts", closedby: "any" },
    h("form", { class: "title-row", method: "dialog" }, h("h2", {}, "Keyboard shortcuts"), close),
    h("dl", {}, ...rows),
  );
}

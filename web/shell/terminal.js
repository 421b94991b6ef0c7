/** The button that jumps to a session's tmux pane. Without a pane, it shows the tty, pid and resume command. */

import { copyButton } from "../body/copy.js";
import { messageOf, post } from "../data/http.js";
import { fill, h, setAttribute, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { say } from "../lib/toast.js";
import { popover } from "../lib/widgets.js";

/** @import { Session } from "../data/types.js" */

export function createTerminalButton() {
  /** @type {Session} */
  let session;
  let failure = "";
  const label = h("span", { class: "cut" });
  const button = h("button", { class: "button", onclick: jump }, label);
  const panel = popover(button, "terminal-details", () => fill(panel, ...details(session, failure)));
  const element = h("span", { class: "terminal", hidden: true }, button, panel);

  /** @param {MouseEvent} event */
  async function jump(event) {
    const pane = paneOf(session);
    failure = "";
    if (!pane) return;
    event.preventDefault(); // the details open only if the jump fails
    try {
      /** @type {{ attached: boolean }} */
      const { attached } = await post(`api/sessions/${session.id}/focus`);
      say(
        attached ? `${pane} is in front in tmux` : `${pane} is selected, but no terminal is attached to tmux`,
      );
    } catch (error) {
      failure = messageOf(error);
      panel.showPopover();
    }
  }

  /** @param {Session} row */
  function draw(row) {
    session = row;
    const pane = paneOf(row);
    element.hidden = !row.process && !row.resume_command;
    setText(label, pane ? `${pane} ↗\ufe0e` : "Terminal"); // U+FE0E: not as an emoji
    setAttribute(button, "title", pane ? `Bring ${pane} to the front in tmux (g)` : "Find or resume it (g)");
  }
  return { element, draw };
}

/** @param {Session} session */
function paneOf({ process, unreachable }) {
  return process?.alive && process.tmux_pane && !unreachable
    ? (process.tmux_window ?? process.tmux_pane)
    : "";
}

/**
 * @param {Session} session
 * @param {string} failure Why the jump failed, if it did.
 */
function details({ process, host, resume_command: command }, failure) {
  const place = process && dotted(process.tty, `pid ${process.pid}`, host);
  const state = process?.alive && !failure ? "Running" : process?.alive === false ? "Exited" : "Last seen";
  return [
    failure && h("p", { class: "toned", "data-tone": "bad", role: "alert" }, failure),
    place && h("p", {}, `${state}: `, h("code", {}, place)),
    command &&
      h(
        "div",
        { class: "terminal-resume" },
        h("p", { class: "muted" }, "To resume it:"),
        h("code", { class: "command" }, command),
        copyButton("the resume command", command),
      ),
  ];
}

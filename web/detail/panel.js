/** The detail panel: one call, with its input and result. */

import { get, messageOf } from "../data/http.js";
import { fill, h, keyedList } from "../lib/dom.js";
import { scheduleDraw } from "../lib/frames.js";
import { failureNotice } from "../lib/widgets.js";
import { createHead, PANEL_COVERS_VIEW } from "./head.js";
import { createSection } from "./section.js";
import { createTail } from "./tail.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { RenderedCall, RenderedSection } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 * @param {() => void} onClose
 */
export function createDetailPanel(session, navigation, onClose) {
  /** @type {string | undefined} */
  let id;
  /** @type {AbortController | undefined} */
  let request;
  let behind = false;
  /** @type {number | undefined} The line of the result to show, once that is loaded. */
  let line;
  const head = createHead(session, navigation, onClose);
  const sections = h("div", { class: "detail-sections" });
  const tail = createTail();
  const remarks = h("div", { class: "detail-remarks" });
  const element = h("div", { class: "detail", tabindex: -1 }, head.element, sections, tail.element, remarks);
  const sync = keyedList(
    sections,
    (/** @type {RenderedSection} */ { title, text }) => `${id} ${title} ${text}`,
    createSection,
  );

  const redraw = scheduleDraw((now) => {
    if (!id) return undefined;
    if (behind && session.feed.loaded) load(id);
    return head.draw(session.rows.calls.get(id), now);
  }, session.signal);

  PANEL_COVERS_VIEW.addEventListener("change", redraw, { signal: session.signal });

  /** @param {string} wanted */
  async function load(wanted) {
    behind = false;
    request?.abort();
    request = new AbortController();
    const { signal } = request;
    try {
      /** @type {RenderedCall} */
      const rendered = await get(`api/calls/${encodeURIComponent(wanted)}/rendered`, {}, signal);
      session.rows.apply({ calls: [rendered.call] });
      behind = (session.rows.calls.get(wanted)?.rev ?? 0) > rendered.call.rev;
      sync(rendered.sections, (part, section) => {
        if (!line || !section.result_line) return;
        part.showLine(line);
        line = undefined;
      });
      tail.draw(rendered.output);
      const remark = remarkOn(rendered);
      fill(remarks, remark && h("p", { class: "remark" }, remark));
    } catch (error) {
      if (signal.aborted) return;
      sync([]);
      tail.draw(null);
      fill(
        remarks,
        failureNotice("The call could not be loaded", messageOf(error), () => load(wanted)),
      );
    }
    element.ariaBusy = "false";
  }

  session.rows.changes.add(({ reset, calls, message_refs: refs, removed }) => {
    behind ||= reset || calls.some((call) => call.id === id) || refs.some(({ call_id }) => call_id === id);
    behind ||= removed.length > 0 && !session.rows.calls.get(id);
    redraw();
  }, session.signal);

  return {
    element,
    /**
     * @param {string} call
     * @param {number} [atLine] A line of its result to bring into view, from 1.
     */
    show(call, atLine) {
      line = atLine;
      behind ||= Boolean(line);
      if (call !== id) {
        request?.abort();
        tail.draw(null);
        behind = true;
        element.ariaBusy = "true";
        element.parentElement?.scrollTo(0, 0);
      }
      id = call;
      redraw();
    },
    hide() {
      request?.abort();
      id = undefined;
      sync([]);
    },
  };
}

/** @param {RenderedCall} rendered */
function remarkOn({ call, has_input: hasInput, has_result: hasResult }) {
  if (hasInput) return !hasResult && call.end_ts !== null && "The call gave no output.";
  if (hasResult) return "The agent did not record this call's input.";
  return "No input or result is stored: the agent recorded none, or its machine did not send them along (--no-bodies).";
}

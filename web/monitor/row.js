/** One call in the waterfall: its name, its bar with a summary beside it, and its duration. */

import { callEnd, isGrowing } from "../data/timing.js";
import { waitsFor } from "../data/waits.js";
import { activityLabel } from "../labels/activities.js";
import {
  callDuration,
  exitCodeOf,
  familyLabel,
  STATUSES,
  shortSummary,
  statusLabel,
  statusOf,
  tint,
  toolName,
  UNANSWERED,
} from "../labels/calls.js";
import { progressNote } from "../labels/progress.js";
import { fill, h, keyedList, setAttribute, setStyle, setText } from "../lib/dom.js";
import { dotted, usual } from "../lib/format.js";
import { percent, placeBar } from "../lib/track.js";
import { emoji } from "../lib/widgets.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Call, Run } from "../data/types.js" */
/** @import { Span, TimeScale } from "../lib/time-scale.js" */
/** @import { Line } from "./lines.js" */

export const ROW_PX = 26;
/** The headings and the Model lane, which a screen reader counts too. */
export const HEAD_ROWS = 2;
const CHARACTER_PX = 6.7;
const LABEL_GAP_PX = 8;
/** A label's room changes in steps, as each change restyles it and sets its text again. */
const ROOM_STEP_PX = 16;
const LAST_WORD = /[A-Z]?[a-z0-9]{0,10}$/;

/** @typedef {{ rows: Rows, run: Run, scale: TimeScale, widthPx: number, now: number }} Scene */
/** @typedef {{ at: number, selected: boolean, cursor: boolean, collapsed: boolean }} RowState */

/** @param {string} id */
export function createRow(id) {
  const icon = emoji();
  const nameParts = [h("span", { class: "tool-server" }), h("span"), h("span")];
  const name = h("span", { class: "tool-name" }, nameParts[0], h("span", {}, ...nameParts.slice(1)));
  const twisty = h("span", { class: "twisty", "aria-hidden": true });
  const bar = h("span", { class: "bar", "data-call-id": id });
  const queued = h("span", { class: "bar-queued" });
  const tail = h("span", { class: "bar-tail" });
  const waits = h("span");
  const label = h("span", { class: "bar-label cut" });
  const progress = h("span", { class: "bar-progress" });
  const time = h("span", { class: "row-time", role: "gridcell" });
  const element = h(
    "div",
    { class: "row", role: "row", id: `row-${id}`, "data-row-id": id },
    h("span", { class: "row-name", role: "gridcell" }, icon, name, twisty),
    h("span", { class: "track", role: "gridcell" }, tail, bar, queued, waits, label),
    time,
  );
  const syncWaits = keyedList(
    waits,
    (/** @type {Span & { inferred: boolean }} */ { start }) => String(start),
    () => ({ element: h("span", { class: "bar-wait" }) }),
  );
  let described = "";
  let arranged = "";
  let pillPx = 0;

  /**
   * Draws the parts that change only when the call does.
   * @param {Line} line
   * @param {Rows} rows
   */
  function describe({ call, heading }, rows) {
    const growing = isGrowing(rows, call);
    const alert = rows.alerts.all().find(({ call_id }) => call_id === id);
    const version = `${call.rev} ${growing} ${alert?.rev} ${heading}`;
    if (version === described) return;
    described = version;
    for (const [nth, part] of partsOfName(call, heading).entries()) setText(nameParts[nth], part);
    setAttribute(name, "title", name.textContent);
    tint(element, call);
    setText(icon, familyLabel(call.family).emoji);
    setAttribute(element, "data-status", statusOf(call));
    setAttribute(bar, "data-status", call.status);
    setAttribute(bar, "data-growing", growing && call.status === "open");
    setAttribute(bar, "data-approximate", call.approximate);
    const appearance = alert && activityLabel({ kind: alert.kind, alert });
    const note = noteOn(call, growing);
    const { tone } = call.status === "open" ? UNANSWERED : statusLabel(call);
    fill(
      label,
      appearance && h("span", { class: "pill", "data-tone": appearance.tone }, `⚠ ${appearance.label}`),
      note && h("span", { class: "toned", "data-tone": tone }, call.summary ? `${note} · ` : note),
      dotted(
        shortSummary(rows, call),
        growing && call.usual_ms !== null && `usually ${usual(call.usual_ms)}`,
      ),
      progress,
    );
    pillPx = appearance ? 24 : 0;
  }

  /**
   * Draws the parts that change only when the list does.
   * @param {Line} line
   * @param {RowState} state
   */
  function arrange({ depth, hasChildren }, { at, selected, cursor, collapsed }) {
    const version = `${depth} ${hasChildren} ${at} ${selected} ${cursor} ${collapsed}`;
    if (version === arranged) return;
    arranged = version;
    setStyle(element, { top: `${at * ROW_PX}px`, "--depth": Math.min(depth, 5) });
    setAttribute(element, "aria-rowindex", HEAD_ROWS + at + 1);
    setAttribute(element, "aria-level", depth + 1);
    setAttribute(element, "aria-selected", selected);
    setAttribute(element, "aria-expanded", hasChildren ? !collapsed : null);
    setAttribute(element, "data-cursor", cursor);
  }

  /**
   * @param {Line} line
   * @param {RowState} state
   * @param {Scene} scene
   */
  function draw(line, state, scene) {
    const { rows, scale, now } = scene;
    const { call } = line;
    describe(line, rows);
    arrange(line, state);

    const end = callEnd(rows, call, now);
    const answered = call.end_ts ?? end;
    const whole = scale.bar(call.start_ts, end);
    placeBar(bar, scale.bar(call.start_ts, answered));
    placeBar(tail, call.background ? whole : undefined);
    placeBar(
      queued,
      visiblePart(scene, call.start_ts, Math.min(call.exec_ts ?? call.start_ts + call.queued_ms, answered)),
    );
    syncWaits(waitsFor(rows, call, scene.run), (part, wait) => {
      placeBar(part.element, visiblePart(scene, wait.start, Math.min(wait.end, end)));
      setAttribute(part.element, "data-inferred", wait.inferred);
    });
    const latest = isGrowing(rows, call) && dotted(progressNote(call, now), call.progress?.last_line);
    setText(progress, latest ? ` · ${latest}` : "");
    const labelPx = (label.textContent?.length ?? 0) * CHARACTER_PX + pillPx;
    placeLabel(label, labelPx, whole ?? { left: scale.position(end) < 0 ? 0 : 1, width: 0 }, scene.widthPx);
    setText(time, callDuration(call, end - call.start_ts));
  }
  return { element, draw };
}

/**
 * Splits a name into its MCP server, its start, and an end that is never cut.
 * @param {Call} call
 * @param {string | undefined} heading
 */
function partsOfName(call, heading) {
  const name = heading ?? toolName(call);
  const server = `${call.mcp_server}: `;
  if (!name.startsWith(server)) return ["", name, ""];
  const tool = name.slice(server.length);
  const at = tool.search(LAST_WORD);
  return [server, tool.slice(0, at), tool.slice(at)];
}

/**
 * Returns a note such as "✕ exit 1", or an empty one for a call that is running or simply succeeded.
 * @param {Call} call
 * @param {boolean} growing
 */
function noteOn(call, growing) {
  if (call.status === "open" && growing) return "";
  const appearance = call.status === "open" ? UNANSWERED : statusLabel(call);
  if (statusOf(call) === "error" && exitCodeOf(call)) return `${appearance.mark} exit ${exitCodeOf(call)}`;
  const { mark, label } = !appearance.mark && call.background ? STATUSES.background : appearance;
  return mark && `${mark} ${label}`;
}

/**
 * Returns where a part of a bar lies. Unlike a whole bar, it is left out if it is too narrow to see.
 * @param {Scene} scene
 * @param {number} start
 * @param {number} end
 */
function visiblePart({ scale, widthPx }, start, end) {
  return (scale.position(end) - scale.position(start)) * widthPx < 2 ? undefined : scale.bar(start, end);
}

/**
 * Puts the label after the bar, or before it if it fits better there. If neither has room, it goes inside.
 * @param {HTMLElement} label
 * @param {number} labelPx
 * @param {{ left: number, width: number }} bar
 * @param {number} widthPx
 */
function placeLabel(label, labelPx, { left, width }, widthPx) {
  const needed = (labelPx + LABEL_GAP_PX) / widthPx;
  const after = { side: "after", left: left + width, room: 1 - left - width };
  const beside = after.room >= Math.min(needed, left) ? after : { side: "before", left: 0, room: left };
  const best = beside.room < Math.min(needed, width / 3) ? { side: "inside", left, room: width } : beside;
  const before = best.side === "before";
  setAttribute(label, "data-side", best.side);
  setStyle(label, {
    left: before ? "auto" : percent(best.left),
    right: before ? percent(1 - left) : "auto",
    "--room": `${Math.floor((best.room * widthPx) / ROOM_STEP_PX) * ROOM_STEP_PX}px`,
  });
}

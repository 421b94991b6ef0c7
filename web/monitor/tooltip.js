/** A call's exact times, beside the pointer. */

import { callEnd, isGrowing } from "../data/timing.js";
import { timeInferred, timeWaited, waitsFor } from "../data/waits.js";
import { exitCodeOf, statusLabel } from "../labels/calls.js";
import { waitingLabel } from "../labels/shares.js";
import { fill, h, setStyle } from "../lib/dom.js";
import { dotted, duration, timeOfDay, usual } from "../lib/format.js";
import { clamp } from "../lib/time-scale.js";

/** @import { Call } from "../data/types.js" */
/** @import { Scene } from "./row.js" */

const GAP_PX = 14;

export function createTooltip() {
  const element = h("div", { class: "tooltip floating", role: "tooltip", hidden: true });

  /**
   * @param {Call | undefined} call Without one, it is hidden.
   * @param {{ x: number, y: number }} pointer
   * @param {Scene} scene
   */
  function draw(call, { x, y }, scene) {
    element.hidden = !call;
    if (!call) return;
    const alerts = scene.rows.alerts.all().filter(({ call_id }) => call_id === call.id);
    fill(
      element,
      h(
        "b",
        {},
        dotted(call.name, statusLabel(call).label, exitCodeOf(call) !== null && `exit ${exitCodeOf(call)}`),
      ),
      call.summary && h("code", {}, call.summary),
      h(
        "dl",
        {},
        ...facts(call, scene).flatMap(([term, value]) =>
          value ? [h("dt", {}, term), h("dd", {}, value)] : [],
        ),
      ),
      call.approximate && h("p", { class: "muted" }, "Approximate: the agent did not record these times."),
      ...alerts.map(({ text }) => h("p", { class: "toned", "data-tone": "warn" }, text)),
    );
    const { offsetWidth: width, offsetHeight: height } = element;
    setStyle(element, {
      left: `${clamp(x + GAP_PX, 0, innerWidth - width - GAP_PX)}px`,
      top: `${y + GAP_PX + height > innerHeight ? y - GAP_PX - height : y + GAP_PX}px`,
    });
  }
  return { element, draw };
}

/**
 * @param {Call} call
 * @param {Scene} scene
 * @returns {[string, string | false][]}
 */
function facts(call, { rows, run, now }) {
  /** @param {number | null | undefined} ts */
  const moment = (ts) => typeof ts === "number" && `${timeOfDay(ts, "ms")}  +${duration(ts - run.start_ts)}`;
  const end = callEnd(rows, call, now);
  const answered = call.end_ts ?? end;
  const waits = waitsFor(rows, call, run);
  const [waited, inferred] = [timeWaited(waits, answered), timeInferred(waits, answered)];
  const ran = duration(answered - call.start_ts - waited - call.queued_ms);
  const drawnTo = call.dropped_ts ? "until the model went on" : "to the end of its run";
  const unanswered = isGrowing(rows, call) ? "not yet" : `none; drawn ${drawnTo}`;
  return [
    ["Asked", moment(call.start_ts)],
    ["Began", moment(call.exec_ts)],
    ["Result", moment(call.end_ts) || unanswered],
    ["Finished", moment(call.background?.end_ts)],
    ["Duration", duration(answered - call.start_ts)],
    [waitingLabel(waited, inferred), waited > 0 && duration(waited)],
    ["Behind earlier calls", call.queued_ms > 0 && duration(call.queued_ms)],
    ["The tool itself", waited + call.queued_ms > 0 && (inferred ? `at most ${ran}` : ran)],
    ["In the background", call.background !== null && duration(end - answered)],
    ["Usually", call.usual_ms !== null && usual(call.usual_ms)],
  ];
}

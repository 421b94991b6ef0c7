/** A run's heading, and where its time went. */

import { runEnd } from "../data/timing.js";
import { timeInferred, waitSpans } from "../data/waits.js";
import { outcomeOf, promptOf } from "../labels/runs.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { counted, dateAndTime, duration } from "../lib/format.js";
import { createTimeStrip } from "./time-strip.js";

/** @import { Run } from "../data/types.js" */
/** @import { Scene } from "./row.js" */

/**
 * @param {() => void} showFailures
 * @param {HTMLElement} copyLink
 * @param {{ button: HTMLElement, panel: HTMLElement }} changes
 */
export function createRunSummary(showFailures, copyLink, changes) {
  const heading = h("h2");
  const outcome = h("span", { class: "pill" });
  const prompt = h("span", { class: "muted cut" });
  const started = h("span", { class: "run-started muted" });
  const folded = h("span");
  const failed = h("button", {
    class: "toned",
    "data-tone": "bad",
    title: "Show only these",
    onclick: showFailures,
  });
  const strip = createTimeStrip(folded, failed);
  const element = h(
    "div",
    { class: "run-summary" },
    h("div", { class: "run-heading" }, heading, outcome, prompt, started, changes.button, copyLink),
    changes.panel,
    strip.element,
  );

  /**
   * @param {Run} run
   * @param {number} failures
   */
  function load(run, failures) {
    const { label, tone } = outcomeOf(run);
    setText(outcome, label);
    setAttribute(outcome, "data-tone", tone);
    setText(prompt, promptOf(run));
    setAttribute(prompt, "title", promptOf(run));
    setText(started, dateAndTime(run.start_ts));
    setText(failed, `${failures} failed`);
    failed.hidden = failures === 0;
  }

  /**
   * @param {Run["time"]} time
   * @param {Scene} scene
   */
  function draw(time, { rows, run, scale, now }) {
    const length = duration(runEnd(rows, run, now) - run.start_ts);
    const hidden = scale.folds.reduce((sum, { start, end }) => sum + end - start, 0);
    setText(heading, `Run #${run.idx} • ${length} • ${counted(run.call_count, "call")}`);
    setText(folded, hidden ? `${duration(hidden)} in ${counted(scale.folds.length, "fold")}` : "");
    strip.draw(time, timeInferred(waitSpans(rows, run), runEnd(rows, run, now)));
  }
  return { element, load, draw };
}

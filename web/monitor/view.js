/** The Monitor view: which run is shown, and whether the page follows the agent. */

import { status } from "../data/status.js";
import { isGrowing, isLive } from "../data/timing.js";
import { statusOf } from "../labels/calls.js";
import { promptOf } from "../labels/runs.js";
import { UNREAD } from "../labels/sessions.js";
import { h, refill, setText } from "../lib/dom.js";
import { dotted } from "../lib/format.js";
import { scheduleDraw, TICK_MS } from "../lib/frames.js";
import { clamp } from "../lib/time-scale.js";
import { failureNotice, notice, spinner } from "../lib/widgets.js";
import { createCopyLink } from "../session-page/copy-link.js";
import { createChanges } from "./changes.js";
import { createControls } from "./controls.js";
import { findRun } from "./find-run.js";
import { callsOf } from "./lines.js";
import { createRunSummary } from "./run-summary.js";
import { createRunTabs } from "./run-tabs.js";
import { timeSoFar } from "./run-time.js";
import { Waterfall } from "./waterfall.js";

/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Run } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { CreateScale } from "../lib/time-scale.js" */
/** @import { Route } from "../routes.js" */

/**
 * A live run is redrawn whenever its bars have moved this far, but from ten to thirty times a second.
 * Any more often, and a new call would usually wait for the frame before it.
 */
const STEP_PX = 0.5;
const TENTH_MS = 100;
const TWO_FRAMES_MS = 33;

export class MonitorView {
  /** @type {Route} */
  #route;
  /** @type {Run | undefined} */
  #run;
  /** @type {string | undefined} The run to stay on. Without one, the view follows the newest run. */
  #pinnedRun;
  /** @type {string | undefined} The call that the route names, until it has been scrolled into view. */
  #targetCall;
  #shown = false;
  #outdated = true;
  #started = h("p", { class: "run-announcement cut", role: "status" });
  #notice = h("div");
  #session;
  #navigation;
  #redraw;
  #waterfall;
  #controls;
  #tabs;
  #changes;
  #summary;
  #body;

  /**
   * @param {OpenSession} session
   * @param {Navigation} navigation
   * @param {CreateScale} createScale It is given the span of the run on screen.
   */
  constructor(session, navigation, createScale) {
    const reload = () => this.#reload();
    this.#session = session;
    this.#navigation = navigation;
    this.#route = navigation.current;
    this.#redraw = scheduleDraw((now) => this.#draw(now), session.signal);
    this.#waterfall = new Waterfall(session, createScale, {
      redraw: this.#redraw,
      pin: () => this.#pin(),
      select: (call, replace) => navigation.go(this.#routeTo(this.#run?.id, call), { replace }),
    });
    this.#controls = createControls(this.#waterfall.zoom, reload, () => this.#toggleFollowing());
    this.#tabs = createRunTabs(session, navigation, reload);
    const copyLink = createCopyLink("run", navigation, () => this.#routeTo(this.#run?.id));
    this.#changes = createChanges(session, navigation, reload);
    this.#summary = createRunSummary(this.#controls.toggleFailures, copyLink, this.#changes);
    this.#body = h(
      "div",
      { class: "monitor-body", hidden: true },
      h("div", { class: "run-bar" }, this.#tabs.element, this.#controls.follow),
      this.#summary.element,
      this.#controls.element,
      this.#waterfall.element,
    );
    this.element = h("section", { class: "monitor" }, this.#started, this.#body, this.#notice);
    session.rows.changes.add(reload);
    session.feed.stateChanges.add(reload);
    status.changes.add(reload, session.signal);
  }

  /**
   * @param {Route} route
   * @param {boolean} resumed
   */
  show(route, resumed) {
    this.#shown = true;
    this.#route = route;
    this.#waterfall.selected = route.call;
    if (!resumed) {
      this.#pinnedRun = route.run;
      this.#targetCall = route.call;
      if (this.#session.failure) this.#session.retry();
    }
    this.#reload();
  }

  hide() {
    this.#shown = false;
  }

  calls() {
    return this.#run ? callsOf(this.#waterfall.list.lines) : [];
  }

  #reload() {
    this.#outdated = true;
    this.#redraw();
  }

  #pin() {
    this.#pinnedRun ??= this.#run?.id;
  }

  #toggleFollowing() {
    if (this.#pinnedRun) this.#waterfall.zoom.window = undefined;
    this.#navigation.go(this.#routeTo(this.#pinnedRun ? undefined : this.#run?.id));
  }

  /**
   * @param {string} [run] Without one, the route follows the newest run.
   * @param {string} [call]
   * @returns {Route}
   */
  #routeTo(run, call) {
    return { view: "monitor", session: this.#session.id, run, call };
  }

  /** @param {number} now */
  #draw(now) {
    if (!this.#shown) return undefined;
    if (this.#outdated) this.#load();
    const { rows, feed } = this.#session;
    const run = this.#run;
    if (!run) return undefined;
    const live = isLive(rows, run);
    if (live && !this.#pinnedRun) this.#waterfall.list.scrollTo(Number.POSITIVE_INFINITY);
    const time = timeSoFar(rows, run, now);
    const scene = this.#waterfall.draw(run, now, time.model_ms);
    this.#summary.draw(time, scene);
    this.#controls.draw(!this.#pinnedRun);
    if (feed.state !== "live") return undefined;
    if (!live) return this.calls().some((call) => isGrowing(rows, call)) ? TICK_MS : undefined;
    const stepMs = (scene.scale.visibleMs / scene.widthPx) * STEP_PX;
    return clamp(stepMs, TWO_FRAMES_MS, TENTH_MS) - TWO_FRAMES_MS / 2; // the draw then waits for a frame
  }

  #load() {
    this.#outdated = false;
    const session = this.#session;
    // While a new snapshot arrives, what is on screen stays.
    if (!session.feed.loaded && this.#run) return;
    const previous = this.#run;
    const count = this.#waterfall.list.lines.length;
    const { run, pending } = session.feed.loaded ? this.#chooseRun() : { run: undefined, pending: true };
    if (pending && previous) return;
    this.#run = run;
    this.#body.hidden = !run;
    this.#drawStarted();
    if (run) {
      const waterfall = this.#waterfall;
      waterfall.load(run, this.#controls.filter, this.#controls.folding);
      if (this.#targetCall && waterfall.isFilteredOut(this.#targetCall)) {
        this.#controls.clearFilter();
        waterfall.load(run, this.#controls.filter, this.#controls.folding);
      }
      this.#body.toggleAttribute("data-empty", waterfall.list.lines.length === 0);
      this.#changes.load(run, callsOf(waterfall.lines));
      this.#tabs.draw(run);
      this.#summary.load(run, callsOf(waterfall.lines).filter((call) => statusOf(call) === "error").length);
      const grew = run.id === previous?.id && waterfall.list.lines.length > count;
      if (grew && !this.#pinnedRun) waterfall.list.scrollTo(Number.POSITIVE_INFINITY);
      if (this.#targetCall && waterfall.reveal(this.#targetCall)) this.#targetFound(run);
    }
    refill(this.#notice, this.#explain(pending));
  }

  /** @returns {{ run: Run | undefined, pending: boolean }} */
  #chooseRun() {
    const session = this.#session;
    if (!session.row) return { run: undefined, pending: false };
    if (this.#targetCall) {
      const home = findRun(session, this.#targetCall);
      if (home === undefined) return { run: undefined, pending: true };
      if (home === null) this.#targetCall = undefined;
      else this.#pinnedRun = home;
    }
    // Asking for the runs of a session with a key makes the server fetch what only its gateway has.
    const fetched = !session.row.key || session.needRuns(session.id, { calls: false });
    const [newest] = session.runsWithCalls();
    if (!this.#pinnedRun) return { run: newest, pending: !newest && !fetched };
    const settled = session.needRun(this.#pinnedRun);
    const run = session.rows.runs.get(this.#pinnedRun);
    return { run, pending: !run && !settled };
  }

  /**
   * Puts the target call's run into the route, so that the view stays on it when the panel is closed.
   * @param {Run} run
   */
  #targetFound(run) {
    if (this.#route.run !== run.id) this.#navigation.go({ ...this.#route, run: run.id }, { replace: true });
    this.#targetCall = undefined;
  }

  #drawStarted() {
    const { rows, id } = this.#session;
    const newest = rows.runs.of(id).at(-1);
    const fresh = newest?.call_count === 0 && isLive(rows, newest);
    setText(this.#started, fresh ? dotted(`Run #${newest.idx} has started`, promptOf(newest)) : "");
  }

  /** @param {boolean} pending */
  #explain(pending) {
    const session = this.#session;
    if (pending) return spinner("Loading…");
    if (session.failure) {
      return failureNotice(
        "Something could not be loaded",
        session.failure,
        () => session.retry(),
        this.#pinnedRun && h("a", { href: this.#navigation.href(this.#routeTo()) }, "Go to the newest run"),
      );
    }
    if (this.#run) {
      if (this.#waterfall.list.lines.length) return undefined;
      if (this.#run.call_count === 0) return notice("No tool calls in this run");
      if (this.#waterfall.lines.length === 0) return spinner("Loading…");
      const clear = h("button", { class: "button", onclick: this.#controls.clearFilter }, "Clear the filter");
      return notice("No call matches the filter", clear);
    }
    if (status.storeFault && !session.row) return spinner("Waiting for the store…");
    if (status.latest?.indexing) return spinner("Indexing history…");
    if (session.row) return notice(session.row.unread ? UNREAD : "No tool calls in this session");
    return notice("No such session", "It may have been pruned or forgotten. Select a session from the list.");
  }
}

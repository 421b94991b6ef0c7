/** The entry point of a shared file: a session's page, with a recording in place of the server. */

import { Feed } from "../data/feed.js";
import { answerWith } from "../data/http.js";
import { OpenSession } from "../data/open-session.js";
import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { installKeys } from "../keys/keys.js";
import { sessionName } from "../labels/sessions.js";
import { correctClock, holdClock } from "../lib/clock.js";
import { fill, h } from "../lib/dom.js";
import { counted, dateAndTime, dotted } from "../lib/format.js";
import { Router } from "../lib/router.js";
import { ROUTES, SESSION_TABS } from "../routes.js";
import { SessionPage } from "../session-page/page.js";
import { answer } from "./answers.js";

/** @import { Rows } from "../data/rows.js" */
/** @import { Route } from "../routes.js" */
/** @import { Recording } from "./answers.js" */

const holder = /** @type {HTMLElement} */ (document.getElementById("recording"));
/** @type {Recording} */
const recording = JSON.parse(holder.textContent ?? "");
const { sessions, runs, calls } = recording;
const router = new Router({ chat: ROUTES.chat, monitor: ROUTES.monitor });
const main = h("main", { tabindex: -1 });
/** @type {SessionPage | undefined} */
let page;

/** Brings every row at once, and nothing after that. */
class RecordedFeed extends Feed {
  #rows;

  /** @param {Rows} rows */
  constructor(rows) {
    super(rows, {});
    this.#rows = rows;
  }

  connect() {
    queueMicrotask(() => {
      this.loaded = true;
      this.#rows.apply({ sessions, runs, calls }, true);
    });
  }
}

/** @param {Route} route */
function show(route) {
  const id = route.session;
  if (!id || !overview.rows.sessions.get(id)) return router.go(firstRoute(), { replace: true });
  if (page?.session.id !== id) {
    page?.close();
    page = new SessionPage(new OpenSession(id, (rows) => new RecordedFeed(rows)), router, SESSION_TABS);
    fill(main, page.element);
  }
  page.show(route);
}

/** @returns {Route} */
function firstRoute() {
  return { view: calls.length ? "monitor" : "chat", session: recording.session_id };
}

function createTopBar() {
  const { masked } = holder.dataset;
  const run = overview.rows.runs.get(recording.run_id);
  const note = dotted(
    `${run ? `Run ${run.idx} of this session` : "This session"}, as of ${dateAndTime(recording.now)}`,
    masked ? `${counted(Number(masked), "key")} masked` : "Keys are not masked",
  );
  const logo = h("img", { src: document.querySelector("link")?.href, alt: "", width: 20, height: 20 });
  return h(
    "header",
    { class: "top-bar" },
    h("a", { class: "brand", href: router.href(firstRoute()) }, logo, h("span", {}, "runfall")),
    h("p", { class: "saved-note muted" }, note),
    installKeys(router, () => page),
  );
}

correctClock(recording.now);
holdClock();
status.update(recording.status);
overview.rows.apply({ sessions, runs, calls });
answerWith((path, query) => answer(recording, overview.rows, path, query));
document.title = `${sessionName(sessions[0])} · runfall`;
document.body.classList.toggle("one-run", recording.run_id !== null);
document.body.append(createTopBar(), main);
router.changes.add(show);
show(router.current);

import { dismissWhenSeen } from "./data/dismissal.js";
import { overview } from "./data/overview.js";
import { refusals } from "./data/refusals.js";
import { installKeys } from "./keys/keys.js";
import { fill, h } from "./lib/dom.js";
import { Router, reloadPage } from "./lib/router.js";
import { ROUTES } from "./routes.js";
import { SearchBox } from "./search/box.js";
import { SessionPage } from "./session-page/page.js";
import { watchAttention } from "./shell/attention.js";
import { createBanner } from "./shell/banner.js";
import { createTopBar } from "./shell/top-bar.js";
import { createSidebar } from "./sidebar/sidebar.js";

/** @import { CreatePage, Page, Route } from "./routes.js" */

const router = new Router(ROUTES);
const main = h("main", { tabindex: -1 });
const skip = h("button", { class: "button skip", onclick: skipToContent }, "Skip the session list");
const sidebar = createSidebar(router);
const search = new SearchBox(router);
/** @type {{ page: Page, create: CreatePage, session: string | undefined } | undefined} */
let shown;

/**
 * Shows a route. The page on screen is kept if it is the same kind of page, for the same session.
 * @param {Route} route
 */
function show(route) {
  const { create } = ROUTES[route.view];
  if (shown?.create !== create || shown.session !== route.session) {
    const hadFocus = main.contains(document.activeElement);
    shown?.page.close();
    shown = { page: create(router), create, session: route.session };
    fill(main, shown.page.element);
    if (hadFocus) main.focus();
  }
  shown.page.show(route);
}

/** Focuses what the arrow keys scroll: the transcript, the waterfall, or else the main area. */
function skipToContent() {
  const scroller = sessionPage()?.view?.element.querySelector("[tabindex='0']");
  if (scroller instanceof HTMLElement) scroller.focus();
  if (document.activeElement === skip) main.focus();
}

function sessionPage() {
  return shown?.page instanceof SessionPage ? shown.page : undefined;
}

// When the token has changed, a reload drops all that the tab holds, and brings up the sign-in page.
refusals.changes.add(() => {
  if (refusals.current?.status === 401 && overview.feed.loaded) reloadPage();
});
overview.start();
watchAttention(router);
dismissWhenSeen(router);
document.body.append(
  createTopBar(router, sidebar, [search.element, installKeys(router, sessionPage, search)]),
  createBanner(),
  skip,
  sidebar,
  main,
);
router.changes.add(show);
show(router.current);

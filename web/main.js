import { overview } from "./data/overview.js";
import { installKeys } from "./keys/keys.js";
import { fill, h } from "./lib/dom.js";
import { currentRoute, routeChanges } from "./lib/router.js";
import { createNowBoard } from "./now/board.js";
import { SearchBox } from "./search/box.js";
import { SessionPage } from "./session-page/page.js";
import { watchAttention } from "./shell/attention.js";
import { createBanner } from "./shell/banner.js";
import { createTopBar } from "./shell/top-bar.js";
import { createSidebar } from "./sidebar/sidebar.js";

/** @import { Route } from "./lib/router.js" */

const main = h("main", { tabindex: -1 });
const skip = h("button", { class: "button skip", onclick: () => main.focus() }, "Skip the session list");
const board = createNowBoard();
const sidebar = createSidebar();
const search = new SearchBox();
/** @type {SessionPage | undefined} */
let page;

/** @param {Route} route */
function show(route) {
  if (page?.session.id !== route.session || !main.firstChild) {
    const hadFocus = main.contains(document.activeElement);
    page?.close();
    page = route.session ? new SessionPage(route.session) : undefined;
    fill(main, page?.element ?? board.element);
    if (hadFocus) main.focus();
  }
  if (page) page.show(route);
  else board.show();
}

overview.start();
watchAttention();
document.body.append(
  createTopBar(sidebar, [search.element, installKeys(() => page, search)]),
  createBanner(),
  skip,
  sidebar,
  main,
);
routeChanges.add(show);
show(currentRoute());

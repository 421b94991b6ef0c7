/** The session list: by activity, with a filter, and subagents folded under their parents. */

import { activities, activityIn } from "../data/activity.js";
import { messageOf } from "../data/http.js";
import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { activityLabel } from "../labels/activities.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { MINUTE, SECOND } from "../lib/format.js";
import { scheduleDraw } from "../lib/frames.js";
import { sessionFilter } from "../shell/session-filter.js";
import { createFilterControls } from "./filter.js";
import { createItem } from "./item.js";
import { sections } from "./sections.js";

/** @import { Session } from "../data/types.js" */
/** @import { Activity } from "../data/activity.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Item } from "./item.js" */
/** @import { Section } from "./sections.js" */

const FIRST_SHOWN = 25;
const FIRST_SHOWN_KEYED = 8;
const MORE_SHOWN = 100;

const { rows } = overview;

/** @param {Navigation} navigation */
export function createSidebar(navigation) {
  /** @type {Set<string>} */
  const unfolded = new Set();
  const redraw = scheduleDraw(draw);
  const needs = h("span", { class: "pill" });
  const home = h("a", { class: "view-link", href: navigation.href({ view: "now" }) }, "Now", needs);
  const insights = h("a", { class: "view-link", href: navigation.href({ view: "insights" }) }, "Insights");
  const controls = createFilterControls();
  const groups = h("div");
  const note = h("p", { class: "list-note muted", role: "status" });
  const older = h("button", { class: "list-more", onclick: loadOlder }, "Load older sessions");
  const list = h("div", { class: "session-list" }, groups, note, older);
  const syncSections = keyedList(groups, (/** @type {Section} */ { heading }) => heading, createSection);
  let failure = "";
  /** @type {string | undefined} The session that the list last scrolled to. */
  let revealed;

  /** @param {number} now */
  function draw(now) {
    const active = new Map(activities(rows).map((activity) => [activity.session.id, activity]));
    const tops = rows.roots();
    controls.draw(tops);
    const listed = tops.filter((top) => sessionFilter.accepts(top));
    syncSections(sections(listed, active, now), (part, section) => part.draw(section, now));
    scrollToSelected();
    drawNeeds(needs, [...active.values()]);
    setAttribute(home, "aria-current", navigation.current.view === "now" ? "page" : null);
    setAttribute(insights, "aria-current", navigation.current.view.startsWith("insight") ? "page" : null);
    setText(note, failure || (tops.length && !listed.length ? "No session matches." : ""));
    older.hidden = !overview.hasOlder;
    return active.size && overview.feed.state === "live" ? SECOND : MINUTE / 2;
  }

  /** @param {Section} section */
  function createSection({ heading, keyed }) {
    let limit = keyed ? FIRST_SHOWN_KEYED : FIRST_SHOWN;
    const items = h("ul");
    const showMore = () => {
      limit += MORE_SHOWN;
      redraw();
    };
    const more = h("button", { class: "list-more", onclick: showMore });
    const syncItems = keyedList(
      items,
      (/** @type {Item} */ { session }) => session.id,
      ({ session }) => createItem(session.id, navigation, toggle),
    );
    return {
      element: h("section", { "aria-label": heading }, h("h2", { class: "label cut" }, heading), items, more),
      /** @type {(section: Section, now: number) => void} */
      draw({ sessions }, now) {
        const shown = sessions.slice(0, limit).flatMap((top) => itemsOf(top, 0, keyed));
        const selected = navigation.current.session;
        syncItems(shown, (part, item) => part.draw(item, selected, now));
        more.hidden = sessions.length <= limit;
        setText(more, `Show ${Math.min(sessions.length - limit, MORE_SHOWN)} more`);
      },
    };
  }

  /** @type {(session: Session, depth: number, keyed: boolean) => Item[]} */
  function itemsOf(session, depth, keyed) {
    const children = rows.sessions.of(session.id);
    const open = unfolded.has(session.id);
    const subagents = rows.subtree(session).length - 1;
    return [
      { session, depth, keyed, activity: activityIn(rows, session), subagents, unfolded: open },
      ...(open ? children.flatMap((child) => itemsOf(child, depth + 1, false)) : []),
    ];
  }

  /** @param {string} id */
  function toggle(id) {
    if (!unfolded.delete(id)) unfolded.add(id);
    redraw();
  }

  function revealSelected() {
    const selected = rows.sessions.get(navigation.current.session);
    for (const ancestor of selected ? rows.ancestors(selected) : []) unfolded.add(ancestor.id);
    redraw();
  }

  function scrollToSelected() {
    const { session } = navigation.current;
    const link = session !== revealed && list.querySelector("[aria-current]");
    if (link) link.scrollIntoView({ block: "nearest" });
    if (link || !session) revealed = session;
  }

  async function loadOlder() {
    failure = await overview.loadOlder().then(() => "", messageOf);
    redraw();
  }

  rows.changes.add(({ reset }) => {
    if (reset) loadOlder().then(revealSelected);
    redraw();
  });
  status.changes.add(redraw);
  navigation.changes.add(revealSelected);
  sessionFilter.changes.add(redraw);
  return h(
    "nav",
    { class: "sidebar", id: "sidebar", "aria-label": "Sessions" },
    h("div", {}, home, insights),
    controls.element,
    list,
  );
}

/**
 * @param {HTMLElement} pill
 * @param {Activity[]} active
 */
function drawNeeds(pill, active) {
  const alerted = active.filter(({ alert }) => alert);
  setText(pill, alerted.length ? `${alerted.length} to look at` : "");
  setAttribute(pill, "data-tone", alerted[0] && activityLabel(alerted[0]).tone);
}

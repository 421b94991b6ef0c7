/** The search box in the top bar, and its hits. */

import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { h, keyedList, setAttribute, setText } from "../lib/dom.js";
import { counted, dotted } from "../lib/format.js";
import { createHit, routeOf } from "./hit.js";
import { setSearchText } from "./marks.js";
import { Scopes } from "./scopes.js";
import { Search } from "./search.js";

/** @import { Hit } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */

const TYPING_MS = 80;
const MAX_CHARS = 500;

export class SearchBox {
  /** @type {Search | undefined} */
  #search;
  #active = 0;
  #timer = 0;
  /** Whether Enter was pressed before there was a hit to open. */
  #opensFirst = false;
  #input = h("input", {
    class: "field",
    type: "text",
    role: "combobox",
    placeholder: "Search prompts, commands, output",
    autocomplete: "off",
    spellcheck: "false",
    maxlength: MAX_CHARS,
    "aria-label": "Search all sessions",
    "aria-controls": "search-hits",
    "aria-expanded": false,
    "aria-keyshortcuts": "/",
    oninput: () => this.#restart(),
    onfocus: () => this.#results.hidden && this.#restart(),
    onkeydown: (/** @type {KeyboardEvent} */ event) => this.#pressed(event),
  });
  #scopes = new Scopes(() => this.#restart());
  #list = h("div", {
    id: "search-hits",
    role: "listbox",
    tabindex: -1,
    "aria-label": "Hits",
    onscroll: () => this.#scrolled(),
  });
  #sync = keyedList(
    this.#list,
    (/** @type {Hit} */ hit) => `${hit.message_id ?? hit.session_id} ${hit.match} ${hit.snippet}`,
    (hit) => ({ element: this.#createOption(hit) }),
  );
  #summary = h("p", { class: "search-summary", role: "status" });
  #progress = h("progress", { "aria-label": "Sessions searched" });
  #toggle = h("button", { class: "button", onclick: () => this.#stopOrContinue() });
  #results = h(
    "div",
    // A click must not take the focus from the input, which would hide the results first.
    {
      class: "search-results floating",
      hidden: true,
      onmousedown: (/** @type {Event} */ event) => event.preventDefault(),
    },
    this.#scopes.element,
    this.#list,
    h("div", { class: "search-foot" }, this.#summary, this.#progress, this.#toggle),
  );
  element = h(
    "search",
    { class: "search" },
    this.#input,
    h("kbd", { "aria-hidden": true }, "/"),
    this.#results,
  );
  #navigation;

  /** @param {Navigation} navigation */
  constructor(navigation) {
    this.#navigation = navigation;
    this.element.addEventListener("focusout", ({ relatedTarget: next }) => {
      if (!(next instanceof Node && this.element.contains(next))) this.#setOpen(false);
    });
    this.element.addEventListener("keydown", (event) => {
      if (event.key !== "Escape" || event.isComposing) return;
      event.preventDefault();
      if (event.target instanceof HTMLElement) event.target.blur();
    });
    navigation.changes.add(({ session }) => {
      if (this.#scopes.chosen.session && this.#scopes.chosen.session !== session) this.#scopes.chosen = {};
    });
    overview.rows.changes.add(({ removed }) => {
      if (!this.#results.hidden && removed.some(({ kind }) => kind === "sessions")) this.#restart();
    });
  }

  focus() {
    this.#input.focus();
    this.#input.select();
  }

  #restart() {
    const text = this.#input.value.trim();
    this.#halt();
    // The hits on show stay until the first answer, so that the list does not flicker with each letter.
    if (this.#results.hidden) this.#sync([]);
    this.#setOpen(text !== "");
    this.#active = 0;
    if (!text) this.#scopes.chosen = {};
    const search = text ? new Search(text, this.#scopes.chosen, () => this.#draw()) : undefined;
    this.#search = search;
    this.#timer = window.setTimeout(() => search?.more(), TYPING_MS);
    this.#list.scrollTop = 0;
    this.#draw();
  }

  #halt() {
    clearTimeout(this.#timer);
    this.#search?.stop();
    this.#opensFirst = false;
  }

  #stopOrContinue() {
    if (this.#search?.running) this.#halt();
    else this.#search?.more();
    this.#input.focus();
    this.#draw();
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#list;
    const isNearEnd = scrollHeight - scrollTop <= 2 * clientHeight;
    if (isNearEnd && this.#search?.latest && !this.#search.stopped) this.#search.more();
  }

  #draw() {
    const search = this.#search;
    if (!search) return;
    const { hits, latest, running, stopped, failure } = search;
    if (latest || failure || stopped) this.#sync(hits);
    if (latest || !this.#list.firstChild) this.#scopes.draw(this.#navigation.current.session, hits);
    setText(this.#summary, failure ?? summaryOf(search));
    this.#progress.hidden = !(running && latest);
    this.#progress.value = latest?.total_sessions ? latest.searched_sessions / latest.total_sessions : 0;
    this.#toggle.hidden = this.#progress.hidden && !stopped;
    setText(this.#toggle, stopped ? "Continue" : "Stop");
    this.#activate(this.#active);
    if (this.#opensFirst && hits.length) this.#open(hits[0]);
  }

  /** @param {Hit} hit */
  #createOption(hit) {
    const option = createHit(hit, this.#navigation.href(routeOf(hit)));
    option.onclick = () => this.#leave();
    return option;
  }

  /** @param {number} at */
  #activate(at) {
    const options = [...this.#list.children];
    this.#active = Math.max(0, Math.min(at, options.length - 1));
    for (const [nth, option] of options.entries()) {
      setAttribute(option, "id", `search-hit-${nth}`);
      setAttribute(option, "aria-selected", nth === this.#active);
    }
    setAttribute(this.#input, "aria-activedescendant", options[this.#active]?.id);
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      this.#activate(this.#active + (event.key === "ArrowDown" ? 1 : -1));
      this.#list.children[this.#active]?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") {
      const hit = this.#search?.hits[this.#active];
      this.#opensFirst = !hit;
      if (hit) this.#open(hit);
    } else {
      return;
    }
    event.preventDefault();
  }

  /** @param {Hit} hit */
  #open(hit) {
    this.#leave();
    this.#navigation.go(routeOf(hit));
  }

  #leave() {
    setSearchText(this.#search?.text ?? "");
    this.#setOpen(false);
    this.#input.blur();
  }

  /** @param {boolean} open */
  #setOpen(open) {
    if (!open) this.#halt();
    this.#results.hidden = !open;
    setAttribute(this.#input, "aria-expanded", open);
  }
}

/** @param {Search} search */
function summaryOf({ text, hits, latest, running, stopped, complete }) {
  if (!latest) return stopped ? "Stopped" : "Searching…";
  const count = counted(hits.length, "hit");
  if (running || stopped) {
    const sessions = `${latest.searched_sessions.toLocaleString("en")} of ${counted(latest.total_sessions, "session")}`;
    return dotted(stopped ? `Stopped after ${sessions}` : `Searched ${sessions}`, `${count} so far`);
  }
  const unread = status.unreadSessions;
  const partial = status.latest?.indexing
    ? "history is still being read"
    : unread > 0 && `${counted(unread, "session")} not read yet`;
  if (!hits.length) return dotted(`Nothing found for “${text}”`, partial);
  return dotted(complete ? count : `The newest ${count}`, partial);
}

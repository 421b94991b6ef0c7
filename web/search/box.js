/** The search box in the top bar, and its hits. */

import { get, messageOf } from "../data/http.js";
import { status } from "../data/status.js";
import { UNTITLED } from "../labels/sessions.js";
import { now } from "../lib/clock.js";
import { fill, h, setAttribute, setText } from "../lib/dom.js";
import { ago, counted, dotted } from "../lib/format.js";
import { setSearchText } from "./marks.js";

/** @import { Hit, Hits } from "../data/types.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Route } from "../routes.js" */

const TYPING_MS = 120;
const PAGE = 30;
const MAX_CHARS = 500;
const ROLE_LABELS = { title: "Title", user: "Prompt", assistant: "Reply", tool_call: "Call" };

export class SearchBox {
  /** @type {Hit[]} */
  #hits = [];
  /** @type {string | null} */
  #next = null;
  /** The search text that `#hits` belong to. */
  #answered = "";
  #active = 0;
  #timer = 0;
  /** @type {AbortController | undefined} */
  #request;
  #input = h("input", {
    class: "field",
    type: "text",
    role: "combobox",
    placeholder: "Search prompts, commands, files",
    autocomplete: "off",
    spellcheck: "false",
    maxlength: MAX_CHARS,
    "aria-label": "Search all sessions",
    "aria-controls": "search-hits",
    "aria-expanded": false,
    "aria-keyshortcuts": "/",
    oninput: () => this.#typed(),
    onfocus: () => this.#typed(),
    onblur: () => this.#setOpen(false),
    onkeydown: (/** @type {KeyboardEvent} */ event) => this.#pressed(event),
  });
  #list = h("div", {
    id: "search-hits",
    role: "listbox",
    tabindex: -1,
    "aria-label": "Hits",
    onscroll: () => this.#loadMore(),
  });
  #summary = h("p", { class: "search-summary", role: "status" });
  #results = h(
    "div",
    // A click must not take the focus from the input, whose blur would hide the results first.
    {
      class: "search-results floating",
      hidden: true,
      onmousedown: (/** @type {Event} */ e) => e.preventDefault(),
    },
    this.#list,
    this.#summary,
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
  }

  focus() {
    this.#input.focus();
    this.#input.select();
  }

  get #text() {
    return this.#input.value.trim();
  }

  #typed() {
    clearTimeout(this.#timer);
    this.#request?.abort();
    this.#setOpen(this.#text !== "");
    if (!this.#text) return this.#take("", [], null);
    if (this.#text !== this.#answered) setText(this.#summary, "Searching…");
    this.#timer = window.setTimeout(() => this.#search(), TYPING_MS);
  }

  /** @param {string} [after] */
  async #search(after) {
    const text = this.#text;
    const request = new AbortController();
    this.#request = request;
    try {
      /** @type {Hits} */
      const { hits, next } = await get("api/search", { q: text, limit: PAGE, after }, request.signal);
      this.#take(text, after ? [...this.#hits, ...hits] : hits, next);
    } catch (error) {
      if (request.signal.aborted) return;
      this.#take("", [], null);
      setText(this.#summary, messageOf(error));
    }
  }

  #loadMore() {
    const { scrollTop, scrollHeight, clientHeight } = this.#list;
    const after = this.#next;
    if (!after || this.#text !== this.#answered || scrollHeight - scrollTop > 2 * clientHeight) return;
    this.#next = null;
    this.#search(after);
  }

  /**
   * @param {string} text
   * @param {Hit[]} hits
   * @param {string | null} next
   */
  #take(text, hits, next) {
    const fresh = text !== this.#answered;
    [this.#answered, this.#hits, this.#next] = [text, hits, next];
    fill(this.#list, ...hits.map((hit, at) => this.#option(hit, at)));
    const count = next ? `The newest ${hits.length} hits` : counted(hits.length, "hit");
    const unread = status.unreadSessions;
    const partial = status.latest?.indexing
      ? "history is still being read"
      : unread > 0 && `${counted(unread, "session")} not read yet`;
    setText(this.#summary, dotted(hits.length ? count : `Nothing found for “${text}”`, partial));
    if (fresh) this.#list.scrollTop = 0;
    this.#activate(fresh ? 0 : this.#active);
  }

  /**
   * @param {Hit} hit
   * @param {number} at
   */
  #option(hit, at) {
    const letters = [...hit.snippet];
    const [start, end] = hit.match;
    const where = dotted(
      hit.tool_name ?? ROLE_LABELS[hit.role],
      status.agentLabel(hit.agent),
      ago(now() - hit.ts),
    );
    return h(
      "a",
      {
        id: `search-hit-${at}`,
        class: "search-hit",
        role: "option",
        tabindex: -1,
        href: this.#navigation.href(routeOf(hit)),
        onclick: () => this.#leave(),
      },
      h("span", { class: "cut muted" }, hit.session_title ?? UNTITLED),
      h("span", { class: "cut muted" }, where),
      h(
        "span",
        { class: hit.call_id ? "search-snippet mono" : "search-snippet" },
        letters.slice(0, start).join(""),
        h("mark", {}, letters.slice(start, end).join("")),
        letters.slice(end).join(""),
      ),
    );
  }

  /** @param {number} at */
  #activate(at) {
    const options = [...this.#list.children];
    this.#active = Math.max(0, Math.min(at, options.length - 1));
    const active = options[this.#active];
    for (const option of options) setAttribute(option, "aria-selected", option === active);
    setAttribute(this.#input, "aria-activedescendant", active?.id);
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    if (event.isComposing) return;
    if (event.key === "ArrowDown" || event.key === "ArrowUp") {
      this.#activate(this.#active + (event.key === "ArrowDown" ? 1 : -1));
      this.#list.children[this.#active]?.scrollIntoView({ block: "nearest" });
    } else if (event.key === "Enter") {
      this.#openActive();
    } else if (event.key === "Escape") {
      this.#input.blur();
    } else {
      return;
    }
    event.preventDefault();
  }

  async #openActive() {
    if (this.#text !== this.#answered) {
      clearTimeout(this.#timer);
      this.#request?.abort();
      await this.#search();
    }
    const hit = this.#hits[this.#active];
    if (!hit || this.#text !== this.#answered) return;
    this.#leave();
    this.#navigation.go(routeOf(hit));
  }

  #leave() {
    setSearchText(this.#answered);
    this.#input.blur();
  }

  /** @param {boolean} open */
  #setOpen(open) {
    this.#results.hidden = !open;
    setAttribute(this.#input, "aria-expanded", open);
  }
}

/**
 * @param {Hit} hit
 * @returns {Route}
 */
function routeOf({ session_id: session, call_id: call, message_id: message }) {
  return call ? { session, view: "chat", call } : { session, view: "chat", message: message ?? undefined };
}

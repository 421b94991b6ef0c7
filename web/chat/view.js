/** The Chat view: a session's transcript, growing live. */

import { UNREAD } from "../labels/sessions.js";
import { fill, h, setText } from "../lib/dom.js";
import { scheduleDraw, TICK_MS } from "../lib/frames.js";
import { failureNotice, notice, spinner } from "../lib/widgets.js";
import { markMatches } from "../search/marks.js";
import { createBadges } from "./badges.js";
import { blockOf, blocksOf } from "./blocks.js";
import { createBoundary } from "./boundary.js";
import { createText } from "./text.js";
import { Transcript } from "./transcript.js";
import { Unfolded } from "./unfolded.js";
import { VirtualList } from "./virtual-list.js";

/** @import { Query } from "../data/http.js" */
/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Change } from "../data/rows.js" */
/** @import { Navigation } from "../lib/router.js" */
/** @import { Route } from "../routes.js" */
/** @import { Block } from "./blocks.js" */

/** The next page is fetched when the reader comes this close to either end of the loaded entries. */
const LOOKAHEAD_PX = 2500;
/** While following, older entries are dropped down to this many, as a session may run for days. */
const KEEP_FOLLOWING = 1000;
const START = "start";

export class ChatView {
  #shown = false;
  #behind = false;
  /** @type {Query | undefined} The query with which to reload the transcript, if that is due. */
  #opening = {};
  /** @type {string | undefined} The message or run that is to be brought into view. */
  #target;
  /** @type {Block[]} */
  #blocks = [];
  /** @type {Transcript["entries"] | undefined} */
  #blocksFor;
  #state = h("div");
  #stateShown = "";
  #latest = h("button", { class: "button chat-latest", hidden: true, onclick: () => this.#toEnd() });
  #unseen = false;
  #session;
  #navigation;
  #redraw;
  #transcript;
  #unfolded;
  #list;

  /**
   * @param {OpenSession} session
   * @param {Navigation} navigation
   */
  constructor(session, navigation) {
    this.#session = session;
    this.#navigation = navigation;
    this.#redraw = scheduleDraw(() => this.#draw(), session.signal);
    this.#transcript = new Transcript(session, this.#redraw);
    this.#unfolded = new Unfolded(session.signal, () => this.#resized());
    this.#list = new VirtualList((/** @type {Block} */ block) => this.#create(block), this.#redraw);
    Object.assign(this.#list.element, { role: "region", ariaLabel: "Transcript" });
    this.#list.element.addEventListener("keydown", (event) => this.#pressed(event));
    this.#list.element.addEventListener("click", (event) => this.#clicked(event), { capture: true });
    this.element = h("div", { class: "chat" }, this.#state, this.#list.element, this.#latest);
    session.rows.changes.add((change) => this.#changed(change), session.signal);
    session.feed.stateChanges.add(() => this.#retry(), session.signal);
    session.historyArrivals.add(() => this.#retry(), session.signal);
  }

  /**
   * @param {Route} route
   * @param {boolean} resumed
   */
  show({ message, call, run }, resumed) {
    this.#shown = true;
    const target = message ?? (call ? badgeMessage(this.#session.id, call) : run);
    if (target && !resumed) {
      this.#target = target;
      if (!blockOf(this.#blocks, target)) this.#opening = { around: target };
    }
    if (!call) this.#list.unpin();
    // The focus stays where the reader is working: in the session list, the panel or a menu.
    if (document.activeElement?.matches("body, main, [role=tab], [inert] *")) this.#takeFocus();
    this.#redraw();
  }

  hide() {
    this.#shown = false;
  }

  /** Returns the calls whose badges are on screen, or else the nearest one. */
  calls() {
    const badges = [...this.element.querySelectorAll(".badge")];
    const inSight = badges.filter((badge) => this.#list.shows(badge));
    const { top } = this.element.getBoundingClientRect();
    const nearest = badges.find((badge) => badge.getBoundingClientRect().top > top) ?? badges.at(-1);
    return (inSight.length ? inSight : [nearest]).flatMap(
      (badge) => this.#session.rows.calls.get(badge?.getAttribute("data-call")) ?? [],
    );
  }

  /**
   * @param {Block} block
   * @returns {{ element: HTMLElement, draw: (block: Block) => void }}
   */
  #create({ kind, entries: [entry] }) {
    if (kind === "calls") return createBadges(this.#session, this.#navigation);
    if (kind === "run") return createBoundary(this.#session, this.#navigation, entry);
    return createText(this.#unfolded, entry);
  }

  /** @param {Change} change */
  #changed({ reset, message_refs: refs, removed }) {
    if (reset) this.#reopen();
    if (refs.some((ref) => ref.session_id === this.#session.id)) {
      this.#behind = true;
      this.#unseen = true;
    }
    this.#behind ||= removed.length > 0;
    this.#redraw();
  }

  #reopen() {
    const top = this.#blocks.find((block) => block.key === this.#list.topKey);
    this.#opening ??= this.#list.following ? {} : { around: top?.entries[0].id };
  }

  #retry() {
    if (this.#transcript.failure) this.#reopen();
    this.#transcript.failure = undefined;
    this.#redraw();
  }

  #toEnd() {
    if (this.#transcript.later) this.#opening = {};
    this.#list.follow();
    this.#list.element.focus({ preventScroll: true });
    this.#redraw();
  }

  /** Focuses the transcript without a focus ring, as the reader did not move the focus there. */
  #takeFocus() {
    const { element } = this.#list;
    element.toggleAttribute("data-ringless", true);
    element.addEventListener("blur", () => element.removeAttribute("data-ringless"), { once: true });
    element.focus({ preventScroll: true });
  }

  /**
   * Pins a clicked badge or "Show less" button, so that it stays in place when the layout changes.
   * @param {MouseEvent} event
   */
  #clicked({ target }) {
    const pressed = target instanceof Element && target.closest(".badge, .message-more[aria-expanded=true]");
    if (pressed) this.#list.pin(pressed);
    else this.#list.unpin();
    this.#redraw();
  }

  /** @param {KeyboardEvent} event */
  #pressed(event) {
    if (event.key !== "Home" && event.key !== "End") return;
    event.preventDefault();
    if (event.key === "End") return this.#toEnd();
    this.#opening = { first: true };
    this.#target = START;
    this.#redraw();
  }

  /** Stops following, so that a message that was just folded or unfolded stays where it is. */
  #resized() {
    this.#list.following = false;
    this.#list.unpin();
    for (const block of this.#blocks) this.#list.partOf(block.key)?.draw(block);
    this.#redraw();
  }

  #draw() {
    if (!this.#shown) return;
    const transcript = this.#transcript;
    if (this.#list.following && transcript.entries.length > 2 * KEEP_FOLLOWING)
      transcript.trim(KEEP_FOLLOWING);
    if (transcript.entries !== this.#blocksFor) this.#blocks = blocksOf(transcript, this.#session.rows);
    this.#blocksFor = transcript.entries;
    const revealed = this.#takeTarget();
    if (revealed) this.#list.reveal(revealed.key);
    this.#list.update(this.#blocks, !transcript.later);
    if (revealed?.kind === "calls") this.#pinSelectedBadge();
    else if (revealed) this.#highlight(revealed);
    this.#fetch();
    this.#drawState();
    return this.element.querySelector("[data-ticking]") ? TICK_MS : undefined;
  }

  /** Returns the target's block and clears the target, once no request is outstanding. */
  #takeTarget() {
    const target = this.#target;
    if (!target || this.#opening || this.#transcript.busy) return undefined;
    this.#target = undefined;
    return target === START ? this.#blocks[0] : blockOf(this.#blocks, target);
  }

  #pinSelectedBadge() {
    const badge = this.element.querySelector(".badge[aria-current]");
    if (!badge) return;
    badge.scrollIntoView({ block: "nearest" });
    this.#list.pin(badge);
  }

  /**
   * Unfolds and highlights the message that the route names.
   * @param {Block} block
   */
  async #highlight({ key, kind, entries: [entry] }) {
    if (kind !== "text" || entry.id !== this.#navigation.current.message) return;
    if (!entry.whole) await this.#unfolded.unfold(entry);
    const row = this.#list.partOf(key)?.element;
    if (!row) return;
    for (const other of this.element.querySelectorAll("[data-pointed]"))
      other.removeAttribute("data-pointed");
    row.toggleAttribute("data-pointed", true);
    markMatches(row, this.#list.element);
  }

  #fetch() {
    const transcript = this.#transcript;
    if (transcript.busy || transcript.failure || !this.#session.feed.loaded) return;
    const { above, below } = this.#list.room;
    if (this.#opening) {
      transcript.open(this.#opening);
      this.#opening = undefined;
      this.#behind = false;
    } else if (this.#behind) {
      transcript.catchUp(() => this.#reopen());
      this.#behind = false;
    } else if (transcript.earlier && above < LOOKAHEAD_PX) {
      transcript.loadEarlier();
    } else if (transcript.later && below < LOOKAHEAD_PX) {
      transcript.loadLater();
    }
  }

  #drawState() {
    const { loaded, failure, entries } = this.#transcript;
    const { following } = this.#list;
    this.#unseen &&= !following;
    this.#latest.hidden = following || this.#list.room.below < 1;
    setText(this.#latest, this.#unseen ? "↓ New messages" : "↓ Latest");
    const empty = this.#session.row?.unread ? UNREAD : "No messages in this session";
    const state = failure ?? (loaded ? (entries.length ? "shown" : empty) : "loading");
    if (state === this.#stateShown) return;
    this.#stateShown = state;
    const retry = () => this.#retry();
    if (failure) fill(this.#state, failureNotice("The transcript could not be loaded", failure, retry));
    else if (!loaded) fill(this.#state, spinner("Loading…"));
    else fill(this.#state, state === empty && notice(empty));
  }
}

/**
 * Returns the id of the message that a call's badge shows, or nothing for a subagent's call.
 * A call's id starts with its session's id, and its input message has the same id with an `i` added.
 * @param {string} session
 * @param {string} call
 */
function badgeMessage(session, call) {
  return call.startsWith(session) ? `${call}i` : undefined;
}

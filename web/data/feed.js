import { correctClock } from "../lib/clock.js";
import { Listeners } from "../lib/listeners.js";
import { urlOf } from "./http.js";
import { refusals } from "./refusals.js";
import { status } from "./status.js";

/** @import { Query } from "./http.js" */
/** @import { Rows } from "./rows.js" */
/** @import { FrameWithStatus } from "./types.js" */

const FIRST_RETRY_MS = 250;
const LAST_RETRY_MS = 5000;
/** The server sends a frame at least every 15 s, so a socket this quiet is dead. */
const SILENCE_MS = 40_000;

/** A subscription that keeps `Rows` current, and after a disconnect resumes from its cursor. */
export class Feed {
  /** @type {"connecting" | "live" | "disconnected"} */
  state = "connecting";
  /** Whether the last snapshot has arrived whole. */
  loaded = false;
  /** @type {Listeners<void>} */
  stateChanges = new Listeners();
  isClosed = false;
  /** @type {WebSocket | undefined} */
  #socket;
  /** @type {string | undefined} */
  #cursor;
  #retryMs = FIRST_RETRY_MS;
  #timer = 0;
  #rows;
  #filter;

  /**
   * @param {Rows} rows
   * @param {Query} filter
   */
  constructor(rows, filter) {
    this.#rows = rows;
    this.#filter = filter;
  }

  connect() {
    this.#disconnect();
    const url = urlOf("ws", { ...this.#filter, since: this.#cursor });
    url.protocol = url.protocol.replace("http", "ws");
    this.#socket = new WebSocket(url);
    this.#socket.onmessage = ({ data }) => this.#receive(JSON.parse(data));
    this.#socket.onclose = () => this.#retry();
    this.#expectFrame();
  }

  /** Starts again from a snapshot. */
  restart() {
    this.#cursor = undefined;
    this.connect();
  }

  close() {
    this.isClosed = true;
    this.#disconnect();
    refusals.clear(this);
  }

  #disconnect() {
    clearTimeout(this.#timer);
    const socket = this.#socket;
    this.#socket = undefined;
    if (!socket) return;
    socket.onmessage = null;
    socket.onclose = null;
    // Browsers log an error for a socket that is closed before it has opened.
    if (socket.readyState === WebSocket.CONNECTING) socket.onopen = () => socket.close();
    else socket.close();
  }

  /** @param {FrameWithStatus} frame */
  #receive(frame) {
    const reset = frame.type === "snapshot";
    this.loaded = !frame.more || (this.loaded && !reset);
    // An unfinished snapshot cannot be resumed.
    this.#cursor = this.loaded ? frame.cursor : undefined;
    if (this.loaded) this.#retryMs = FIRST_RETRY_MS;
    this.#expectFrame();
    correctClock(frame.now);
    this.#rows.apply(frame, reset);
    this.#enter("live");
    refusals.clear(this);
    if (frame.status) status.update(frame.status);
  }

  #expectFrame() {
    clearTimeout(this.#timer);
    this.#timer = window.setTimeout(() => this.#retry(), SILENCE_MS);
  }

  #retry() {
    this.#disconnect();
    this.#timer = window.setTimeout(() => this.connect(), this.#retryMs * (0.5 + Math.random() / 2));
    this.#retryMs = Math.min(this.#retryMs * 2, LAST_RETRY_MS);
    if (this.state === "disconnected") refusals.ask(this);
    this.#enter("disconnected");
  }

  /** @param {Feed["state"]} state */
  #enter(state) {
    if (state === this.state) return;
    this.state = state;
    this.stateChanges.emit();
  }
}

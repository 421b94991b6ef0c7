/** The server's sources and agents, as the feed last reported them. */

import { Listeners } from "../lib/listeners.js";

/** @import { Session, Status } from "./types.js" */

const DOWN = ["connecting", "error"];

class ServerStatus {
  /** @type {Status | undefined} */
  latest;
  /** @type {Listeners<void>} */
  changes = new Listeners();

  /** @param {Status} latest */
  update(latest) {
    this.latest = latest;
    this.changes.emit();
  }

  /** Why the store cannot be used, if it cannot. Nothing new is shown meanwhile. */
  get storeFault() {
    return this.latest?.sources.find(({ name, state }) => name === "store" && state === "error");
  }

  /** The folders, gateways, brokers and machines that cannot be read, so that their work is unknown. */
  get down() {
    return (this.latest?.sources ?? []).filter(({ name, agent, state }) =>
      name.startsWith("host ") ? state !== "ok" : (agent || name === "nats") && DOWN.includes(state),
    );
  }

  /** How many sessions the gateways list whose history is still to be fetched. */
  get unreadSessions() {
    return this.latest?.sources.reduce((sum, source) => sum + source.unread_sessions, 0) ?? 0;
  }

  /** @param {string} name */
  agent(name) {
    return this.latest?.agents.find((agent) => agent.name === name);
  }

  /** @param {string} name */
  agentLabel(name) {
    return this.agent(name)?.label ?? name;
  }

  /** @param {string | null} host */
  isUnreachable(host) {
    return this.latest?.sources.some(({ name, state }) => name === `host ${host}` && state !== "ok");
  }

  /**
   * Returns a sentence on what an agent does not record, or nothing if it records everything.
   * @param {string} name
   * @param {Session} [session] It has no blind spot if the probe can see its process.
   */
  blindSpot(name, session) {
    if (typeof session?.process?.alive === "boolean") return undefined;
    if (session?.parent_session_id) return undefined; // a subagent shares its parent's process
    const agent = this.agent(name);
    const isWatched = this.latest?.sources.some((source) => source.agent === name && source.tells_liveness);
    const unknown = [
      (session?.records_waiting ?? agent?.records_waiting) === false && "when it waits for approval",
      agent?.records_liveness === false && !isWatched && "whether it is still running",
    ].filter(Boolean);
    const isOlder = agent?.records_waiting && session?.records_waiting === false;
    const subject = isOlder ? `This release of ${agent.label}` : this.agentLabel(name);
    return unknown.length ? `${subject} does not record ${unknown.join(", or ")}.` : undefined;
  }
}

export const status = new ServerStatus();

/** The filter that the session list and the board share. It lasts as long as the tab, through reloads. */

import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { projectName, sessionName } from "../labels/sessions.js";
import { Listeners } from "../lib/listeners.js";

/** @import { Session } from "../data/types.js" */

const STORAGE_KEY = "runfall.filter";
const EMPTY = { text: "", project: "", host: "" };
const storage = tabStorage();

class SessionFilter {
  /** @type {typeof EMPTY} */
  values = {
    ...EMPTY,
    ...Object.fromEntries(new URLSearchParams(storage?.getItem(STORAGE_KEY) ?? "")),
  };
  /** @type {Listeners<void>} */
  changes = new Listeners();

  get isSet() {
    return Object.values(this.values).some((value) => value.trim());
  }

  /** @param {Partial<typeof EMPTY>} values */
  set(values) {
    this.values = { ...this.values, ...values };
    storage?.setItem(STORAGE_KEY, String(new URLSearchParams(this.values)));
    this.changes.emit();
  }

  clear() {
    this.set(EMPTY);
  }

  /** @param {Session} top All words of the text must be found in it, or in one of its subagents. */
  accepts(top) {
    const { text, project, host } = this.values;
    if ((host && top.host !== host) || (project && projectName(top) !== project)) return false;
    const words = text.toLowerCase().split(/\s+/).filter(Boolean);
    return words.length === 0 || overview.rows.subtree(top).some((session) => hasWords(session, words));
  }
}

export const sessionFilter = new SessionFilter();

/**
 * @param {Session} session
 * @param {string[]} words
 */
function hasWords(session, words) {
  const { title, cwd, git_branch, key, host, gateway, native_id, agent } = session;
  const fields = [
    sessionName(session),
    title,
    cwd,
    git_branch,
    key,
    host,
    gateway,
    native_id,
    status.agentLabel(agent),
  ];
  const text = fields.join("\n").toLowerCase();
  return words.every((word) => text.includes(word));
}

/** Reading `sessionStorage` throws in a sandboxed frame, and where the browser blocks site data. */
function tabStorage() {
  try {
    return sessionStorage;
  } catch {
    return undefined;
  }
}

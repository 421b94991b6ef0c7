/** The filter of the list and the board, and its controls. It lasts as long as the tab, through reloads. */

import { overview } from "../data/overview.js";
import { status } from "../data/status.js";
import { projectName, sessionName } from "../labels/sessions.js";
import { fill, h } from "../lib/dom.js";
import { Listeners } from "../lib/listeners.js";

/** @import { Session } from "../data/types.js" */

const STORAGE_KEY = "runfall.filter";
const EMPTY = { text: "", project: "", host: "" };

class SessionFilter {
  /** @type {typeof EMPTY} */
  values = {
    ...EMPTY,
    ...Object.fromEntries(new URLSearchParams(sessionStorage.getItem(STORAGE_KEY) ?? "")),
  };
  /** @type {Listeners<void>} */
  changes = new Listeners();

  get isSet() {
    return Object.values(this.values).some((value) => value.trim());
  }

  /** @param {Partial<typeof EMPTY>} values */
  set(values) {
    this.values = { ...this.values, ...values };
    sessionStorage.setItem(STORAGE_KEY, String(new URLSearchParams(this.values)));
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

export function createFilterControls() {
  const text = h("input", {
    class: "field",
    type: "search",
    placeholder: "Filter sessions",
    "aria-label": "Filter sessions",
    value: sessionFilter.values.text,
  });
  text.oninput = () => sessionFilter.set({ text: text.value });
  const projects = createSelect("project", "Project", projectName);
  const hosts = createSelect("host", "Host", ({ host }) => host);
  sessionFilter.changes.add(() => {
    if (text.value !== sessionFilter.values.text) text.value = sessionFilter.values.text;
  });

  /** @param {Session[]} sessions */
  function draw(sessions) {
    projects.draw(sessions);
    hosts.draw(sessions);
  }
  return { element: h("div", { class: "list-controls" }, text, projects.element, hosts.element), draw };
}

/**
 * A choice among the values that the sessions have. It is hidden while they all have the same.
 * @param {"project" | "host"} field
 * @param {string} label
 * @param {(session: Session) => string | null | undefined} nameOf
 */
function createSelect(field, label, nameOf) {
  const element = h("select", { class: "field", "aria-label": label, hidden: true });
  element.onchange = () => sessionFilter.set({ [field]: element.value });

  /** @param {Session[]} sessions */
  function draw(sessions) {
    const chosen = sessionFilter.values[field];
    const names = [...new Set([...sessions.map((each) => nameOf(each) ?? ""), chosen])]
      .filter(Boolean)
      .sort();
    element.hidden = names.length < 2 && !chosen;
    if (["", ...names].join() !== [...element.options].map(({ value }) => value).join()) {
      fill(element, new Option(`All ${field}s`, ""), ...names.map((name) => new Option(name, name)));
    }
    if (element.value !== chosen) element.value = chosen;
  }
  return { element, draw };
}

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

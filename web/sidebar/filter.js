/** The controls of the session filter. */

import { projectName } from "../labels/sessions.js";
import { fill, h } from "../lib/dom.js";
import { sessionFilter } from "../shell/session-filter.js";

/** @import { Session } from "../data/types.js" */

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
 * A menu of the sessions' projects or hosts. It is hidden while there is only one.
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

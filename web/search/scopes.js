/** The buttons that narrow a search to a session or a project. */

import { overview } from "../data/overview.js";
import { projectName } from "../labels/sessions.js";
import { h, keyedList, setAttribute } from "../lib/dom.js";

/** @import { Hit } from "../data/types.js" */
/** @import { Scope } from "./search.js" */

const MAX_PROJECTS = 4;

export class Scopes {
  /** @type {Scope} */
  chosen = {};
  element = h("div", { class: "search-scopes", role: "group", "aria-label": "Look in" });
  /** @type {Set<string>} The projects on offer. They stay while the hits are narrowed. */
  #projects = new Set();
  #sync;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#sync = keyedList(this.element, keyOf, (/** @type {Scope} */ scope) => {
      const label = scope.session ? "This session" : (scope.project ?? "All sessions");
      const onclick = () => {
        this.chosen = scope;
        onChange();
      };
      return { element: h("button", { class: "button cut", onclick }, label) };
    });
  }

  /**
   * Offers the open session, its project, and the projects of the hits.
   * @param {string | undefined} session
   * @param {Hit[]} hits
   */
  draw(session, hits) {
    if (!keyOf(this.chosen)) this.#projects.clear();
    for (const each of [overview.rows.sessions.get(session), ...hits]) {
      const project = each && projectName(each);
      if (project && this.#projects.size < MAX_PROJECTS) this.#projects.add(project);
    }
    const projects = [...this.#projects].map((project) => ({ project }));
    this.#sync([{}, ...(session ? [{ session }] : []), ...projects], ({ element }, scope) =>
      setAttribute(element, "aria-pressed", keyOf(scope) === keyOf(this.chosen)),
    );
  }
}

/** @param {Scope} scope */
function keyOf({ session, project }) {
  return session ?? (project ? `/${project}` : "");
}

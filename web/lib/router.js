/** Keeps the current route in the URL's fragment, as a route table spells it. */

import { Listeners } from "./listeners.js";

/** @import { Route } from "../routes.js" */

/**
 * @typedef {object} Navigation What a view is handed, so that it never reads or sets the URL itself.
 * @property {Route} current
 * @property {Listeners<Route>} changes
 * @property {(route: Route) => string} href
 * @property {(route: Route, options?: { replace?: boolean }) => void} go Tells the listeners at once, even
 *   if that is the current route. With `replace`, it leaves no step for Back.
 */

/**
 * @typedef {object} Address How the URL of one view is spelled.
 * @property {string} path `:name` stands for that field of the route.
 * @property {string[]} [aliases] Other paths that lead to the view. `*` stands for any word.
 * @property {(keyof Route)[]} [query] The fields of the route that go after the `?`.
 */

const FIELD = /:(\w+)/g;

/** @implements {Navigation} */
export class Router {
  /** @type {Listeners<Route>} */
  changes = new Listeners();
  /** @type {{ hash: string, route: Route } | undefined} Cached, as views ask for it in every frame. */
  #parsed;
  #table;

  /** @param {Record<string, Address>} table By view. A URL that matches none leads to the first. */
  constructor(table) {
    this.#table = table;
    addEventListener("hashchange", () => this.changes.emit(this.current));
    // A link to the current route changes no URL, yet the reader may have scrolled away from what it shows.
    addEventListener("click", (event) => {
      const href = event.target instanceof Element && event.target.closest("a")?.getAttribute("href");
      const isElsewhere = event.defaultPrevented || event.ctrlKey || event.metaKey || event.shiftKey;
      if (href !== location.hash || isElsewhere) return;
      event.preventDefault();
      this.changes.emit(this.current);
    });
  }

  get current() {
    const { hash } = location;
    if (this.#parsed?.hash !== hash) this.#parsed = { hash, route: this.#parse(hash) };
    return this.#parsed.route;
  }

  /** @param {Route} route */
  href(route) {
    const { path, query = [] } = this.#table[route.view];
    const search = new URLSearchParams();
    for (const name of query) if (route[name]) search.set(name, route[name]);
    const filled = path.replace(FIELD, (_, /** @type {keyof Route} */ name) => route[name] ?? "");
    return search.size ? `#${filled}?${search}` : `#${filled}`;
  }

  /** @param {Route} route */
  go(route, { replace = false } = {}) {
    const target = this.href(route);
    if (replace || target === location.hash) history.replaceState(null, "", target);
    else history.pushState(null, "", target);
    this.changes.emit(this.current);
  }

  /**
   * @param {string} hash
   * @returns {Route}
   */
  #parse(hash) {
    const [wanted, ...rest] = hash.slice(1).split("?");
    const search = new URLSearchParams(rest.join("?"));
    for (const [view, { path, aliases = [], query = [] }] of Object.entries(this.#table)) {
      const match = [path, ...aliases].map((each) => patternOf(each).exec(wanted)).find(Boolean);
      if (!match) continue;
      const given = query.filter((name) => search.has(name)).map((name) => [name, search.get(name)]);
      return { view, ...match.groups, ...Object.fromEntries(given) };
    }
    return { view: Object.keys(this.#table)[0] };
  }
}

/** @param {string} path */
function patternOf(path) {
  return new RegExp(`^${path.replace("*", "\\w*").replace(FIELD, "(?<$1>[\\w-]+)")}$`);
}

export function reloadPage() {
  location.reload();
}

import { copyButton } from "../body/copy.js";

/** @import { Navigation } from "../lib/router.js" */
/** @import { Route } from "../routes.js" */

/**
 * A button that copies the address of a route. The page's query is left out, as it may hold a token.
 * @param {"session" | "run" | "call"} what
 * @param {Navigation} navigation
 * @param {() => Route} route
 */
export function createCopyLink(what, navigation, route) {
  const address = async () => document.URL.replace(/[?#].*/, "") + navigation.href(route());
  const button = copyButton(`link to this ${what}`, address, "Copy link");
  button.className = what === "session" ? "button" : "copy-link";
  return button;
}

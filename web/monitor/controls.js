/** The waterfall's filter, zoom buttons and switches. */

import { FAMILIES, STATUSES } from "../labels/calls.js";
import { h, setAttribute } from "../lib/dom.js";

/** @import { Zoom } from "./zoom.js" */

/**
 * @param {Zoom} zoom
 * @param {() => void} changed Called when the filter or the folding changes.
 * @param {() => void} toggleFollowing
 */
export function createControls(zoom, changed, toggleFollowing) {
  let folding = false;
  const text = h("input", {
    class: "field",
    type: "search",
    placeholder: "Filter calls",
    "aria-label": "Filter calls",
    oninput: changed,
  });
  const family = select("Family", "All tools", FAMILIES, changed);
  const status = select("Status", "Any status", STATUSES, changed);
  const out = button("−", () => zoom.by(-1), "Zoom out");
  const fit = button("Fit", () => zoom.set(), "Fit the whole run");
  const fold = button("Fold idle time", () => {
    folding = !folding;
    changed();
  });
  const follow = button("Follow", toggleFollowing);
  follow.classList.add("follow");
  const zooms = h(
    "div",
    { class: "button-group" },
    out,
    button("+", () => zoom.by(1), "Zoom in"),
    fit,
  );

  return {
    element: h("div", { class: "run-controls" }, text, family, status, zooms, fold),
    follow,
    get filter() {
      return { text: text.value.trim(), family: family.value, status: status.value };
    },
    get folding() {
      return folding;
    },
    toggleFailures() {
      status.value = status.value === "error" ? "" : "error";
      changed();
    },
    clearFilter() {
      for (const field of [text, family, status]) field.value = "";
      changed();
    },
    /** @param {boolean} following */
    draw(following) {
      setAttribute(fold, "aria-pressed", folding);
      setAttribute(follow, "aria-pressed", following);
      for (const control of [out, fit]) setAttribute(control, "aria-disabled", !zoom.window);
    },
  };
}

/**
 * @param {string} text
 * @param {() => void} onclick
 * @param {string} [name]
 */
function button(text, onclick, name) {
  return h("button", { class: "button", "aria-label": name, title: name, onclick }, text);
}

/**
 * @param {string} name
 * @param {string} any
 * @param {Record<string, { label: string }>} choices
 * @param {() => void} onchange
 */
function select(name, any, choices, onchange) {
  const options = Object.entries(choices).map(([value, { label }]) => new Option(label, value));
  return h("select", { class: "field", "aria-label": name, onchange }, new Option(any, ""), ...options);
}

import { overview } from "../data/overview.js";
import { refusals } from "../data/refusals.js";
import { h, setAttribute, setText } from "../lib/dom.js";
import { createDrawerButton } from "./drawer.js";
import { createNotifyButton } from "./notifications.js";
import { createQuota } from "./quota.js";
import { createSourceIndicator } from "./sources.js";

/** @import { Navigation } from "../lib/router.js" */

const CONNECTION = {
  connecting: { label: "Connecting", tone: "muted" },
  live: { label: "Live", tone: "ok" },
  disconnected: { label: "Disconnected", tone: "bad" },
};

/**
 * @param {Navigation} navigation
 * @param {HTMLElement} sidebar
 * @param {HTMLElement[]} tools Elements for the middle of the bar.
 */
export function createTopBar(navigation, sidebar, tools) {
  const home = navigation.href({ view: "now" });
  const logo = h("img", { src: "icons/runfall.svg", alt: "", width: 20, height: 20 });
  return h(
    "header",
    { class: "top-bar" },
    createDrawerButton(sidebar),
    h("a", { class: "brand", href: home, "aria-label": "runfall" }, logo, h("span", {}, "runfall")),
    h("div", { class: "top-tools" }, ...tools),
    createQuota(),
    createNotifyButton(navigation),
    ...createSourceIndicator(),
    createConnectionMark(),
  );
}

function createConnectionMark() {
  const text = h("span", { class: "top-label" });
  const element = h(
    "span",
    { class: "top-item connection", role: "status" },
    h("span", { class: "dot" }),
    text,
  );
  const draw = () => {
    const { label, tone } = CONNECTION[refusals.current ? "disconnected" : overview.feed.state];
    setText(text, label);
    setAttribute(element, "data-tone", tone);
  };
  overview.feed.stateChanges.add(draw);
  refusals.changes.add(draw);
  draw();
  return element;
}

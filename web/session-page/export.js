/** The menu that downloads a session in each format that the server has, or the run on screen as a page. */

import { urlOf } from "../data/http.js";
import { status } from "../data/status.js";
import { fill, h } from "../lib/dom.js";
import { popover } from "../lib/widgets.js";

/** @import { Query } from "../data/http.js" */
/** @import { OpenSession } from "../data/open-session.js" */
/** @import { Navigation } from "../lib/router.js" */

const FORMAT_LABELS = new Map([
  ["json", "JSON"],
  ["perfetto", "Perfetto trace"],
]);

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
export function createExportButton(session, navigation) {
  const button = h("button", { class: "button export-button" }, "Export");
  const masks = h("input", { type: "checkbox", checked: true, onchange: draw });
  const pages = h("div");
  const others = h("div", { class: "export-others" });
  const menu = popover(button, "export-menu", () => {
    masks.checked = true;
    draw();
  });
  menu.append(pages, h("label", { class: "menu-item muted" }, masks, "Mask keys in the web page"), others);

  /**
   * @param {string} label
   * @param {Query} query
   */
  function link(label, query) {
    const { href } = urlOf(`api/sessions/${session.id}/export`, query);
    return h("a", { class: "menu-item", href, download: "" }, label);
  }

  function draw() {
    const page = { format: "html", mask: masks.checked };
    const run = runOnScreen(session, navigation);
    fill(
      pages,
      run && link(`Run ${run.idx} as a web page`, { ...page, run: run.id }),
      link("Session as a web page", page),
    );
    const formats = (status.latest?.export_formats ?? []).filter((format) => format !== page.format);
    fill(others, ...formats.map((format) => link(FORMAT_LABELS.get(format) ?? format, { format })));
  }
  return [button, menu];
}

/**
 * @param {OpenSession} session
 * @param {Navigation} navigation
 */
function runOnScreen(session, { current }) {
  const { runs, calls } = session.rows;
  const named = [runs.get(current.run), runs.get(calls.get(current.call)?.run_id)];
  const newest = session.runsWithCalls()[0] ?? runs.of(session.id).at(-1);
  return named.find((run) => run?.session_id === session.id) ?? newest;
}

/** The menu that downloads a session, in each format that the server has. */

import { urlOf } from "../data/http.js";
import { status } from "../data/status.js";
import { fill, h } from "../lib/dom.js";
import { popover } from "../lib/widgets.js";

const FORMAT_LABELS = new Map([
  ["json", "JSON"],
  ["perfetto", "Perfetto trace"],
]);

/** @param {string} id */
export function createExportButton(id) {
  const button = h("button", { class: "button" }, "Export");
  const menu = popover(button, "export-menu", () => {
    const links = (status.latest?.export_formats ?? []).map((format) => {
      const url = urlOf(`api/sessions/${id}/export`, { format });
      return h(
        "a",
        { class: "menu-item", href: url.href, download: "" },
        FORMAT_LABELS.get(format) ?? format,
      );
    });
    fill(menu, ...links);
  });
  return [button, menu];
}

import { h } from "../lib/dom.js";

const CONFIRM_MS = 1500;

/**
 * @param {string} what Names the text for screen readers.
 * @param {string} text
 */
export function copyButton(what, text) {
  const button = h("button", { class: "copy", "aria-label": `Copy ${what}`, "aria-live": "polite" }, "Copy");
  button.addEventListener("click", async () => {
    button.textContent = (await copy(text)) ? "Copied" : "Could not copy";
    setTimeout(() => button.replaceChildren("Copy"), CONFIRM_MS);
  });
  return button;
}

/** @param {string} text */
async function copy(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    // A page that another machine serves over plain HTTP has no `navigator.clipboard`.
    /** @param {ClipboardEvent} event */
    const supply = (event) => {
      event.clipboardData?.setData("text/plain", text);
      event.preventDefault();
    };
    document.addEventListener("copy", supply);
    const copied = document.execCommand("copy");
    document.removeEventListener("copy", supply);
    return copied;
  }
}

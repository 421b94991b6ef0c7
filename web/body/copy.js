import { h } from "../lib/dom.js";

const CONFIRM_MS = 1500;

/**
 * @param {string} what Names the text for screen readers.
 * @param {string | (() => Promise<string>)} text Or a function that fetches it.
 * @param {string} label
 */
export function copyButton(what, text, label = "Copy") {
  const button = h(
    "button",
    { class: "corner-button", "aria-label": `Copy ${what}`, "aria-live": "polite" },
    label,
  );
  button.addEventListener("click", async () => {
    const copied = await copy(typeof text === "string" ? Promise.resolve(text) : text()).catch(() => false);
    button.textContent = copied ? "Copied" : "Could not copy";
    setTimeout(() => button.replaceChildren(label), CONFIRM_MS);
  });
  return button;
}

/** @param {Promise<string>} text */
async function copy(text) {
  try {
    // Safari allows a write only during the click, so the clipboard is given a promise of the text.
    await navigator.clipboard.write([new ClipboardItem({ "text/plain": text })]);
    return true;
  } catch {
    return copyByCommand(await text);
  }
}

/**
 * A page that another machine serves over plain HTTP has no `navigator.clipboard`.
 * @param {string} text
 */
function copyByCommand(text) {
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

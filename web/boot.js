// Says why the page cannot start. It is no module and uses old syntax, so that it runs where the rest does not.

(() => {
  const OLDEST = "Chrome or Edge 123, Firefox 125, or Safari 17.5";

  /** @param {string} text */
  function fail(text) {
    const notice = /** @type {HTMLElement} */ (document.getElementById("failure"));
    notice.textContent = text;
    document.body.classList.add("failed");
  }

  /** A browser hides why a script was refused. A POST sends the same `Origin`, and its answer can be read. */
  async function findRefusal() {
    const response = await fetch("ws", { method: "POST" });
    return response.status === 403 ? (await response.json()).error.message : "";
  }

  const isSupported =
    CSS.supports("color", "light-dark(red, red)") && "popover" in HTMLElement.prototype && "groupBy" in Map;
  if (!isSupported) {
    fail(`This browser is too old for runfall's page. It needs ${OLDEST}, or later.`);
    return;
  }

  addEventListener(
    "error",
    async ({ target }) => {
      if (!(target instanceof HTMLScriptElement)) return;
      const refusal = await findRefusal().catch(() => "");
      fail(refusal || "The page's scripts could not be loaded. Check that runfall is running, and reload.");
    },
    true,
  );
})();

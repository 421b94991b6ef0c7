/** Building and updating elements. Strings only ever become text nodes. */

/** @typedef {Node | string | false | null | undefined} Child */
/** @typedef {string | number | boolean | null | undefined} Attribute */
/** @typedef {Record<string, Attribute | ((event: never) => unknown)>} Attributes */

/**
 * Creates an element: `h("a", { class: "button", href, onclick }, "Open")`.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} attributes Functions under `on...` names become listeners.
 * @param {Child[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    } else {
      setAttribute(element, name, value);
    }
  }
  fill(element, ...children);
  return element;
}

/**
 * Replaces an element's children, leaving out the empty ones.
 * @param {Element} element
 * @param {Child[]} children
 */
export function fill(element, ...children) {
  element.replaceChildren(.../** @type {(Node | string)[]} */ (children.filter(Boolean)));
}

/**
 * Like `fill`, but leaves the element alone if its text is the same, so that a selection in it survives.
 * @param {Element} element
 * @param {HTMLElement | undefined} content
 */
export function refill(element, content) {
  if (element.textContent !== (content?.textContent ?? "")) fill(element, content);
}

/**
 * Sets or removes an attribute, if that changes it. ARIA states are spelled out as "true" and "false".
 * @param {Element} element
 * @param {string} name
 * @param {Attribute} value
 */
export function setAttribute(element, name, value) {
  const flag = typeof value === "boolean" && !name.startsWith("aria-");
  if (value === null || value === undefined) element.removeAttribute(name);
  else if (flag) element.toggleAttribute(name, value);
  else if (element.getAttribute(name) !== String(value)) element.setAttribute(name, String(value));
}

/**
 * Keeps the text node if there is one, as a new node makes the browser match styles again.
 * @param {Node} node
 * @param {string} text
 */
export function setText(node, text) {
  const only = node.firstChild === node.lastChild && node.firstChild;
  if (text && only instanceof Text) {
    if (only.data !== text) only.data = text;
  } else if (node.textContent !== text) {
    node.textContent = text;
  }
}

/**
 * @param {HTMLElement} element
 * @param {Record<string, string | number>} properties CSS names, custom properties included.
 */
export function setStyle(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, String(value));
}

/**
 * Keeps a parent's children in step with a list. An item's element lasts as long as its key is listed,
 * so focus, hover and a click in progress survive a redraw.
 * @template Item
 * @template {{ element: HTMLElement }} Part
 * @param {HTMLElement} parent
 * @param {(item: Item) => string} keyOf
 * @param {(item: Item) => Part} create
 * @returns {(items: Item[], draw?: (part: Part, item: Item, at: number) => void) => void}
 */
export function keyedList(parent, keyOf, create) {
  /** @type {Map<string, Part>} */
  let held = new Map();
  return (items, draw) => {
    const keys = items.map(keyOf);
    const wanted = new Map(keys.map((key, at) => [key, held.get(key) ?? create(items[at])]));
    for (const [key, { element }] of held) {
      if (!wanted.has(key) && element.parentNode === parent) element.remove(); // another list may have it now
    }
    held = wanted;
    let next = parent.firstElementChild;
    for (const { element } of wanted.values()) {
      if (element === next) next = element.nextElementSibling;
      else parent.insertBefore(element, next);
    }
    for (const [at, key] of keys.entries()) draw?.(/** @type {Part} */ (wanted.get(key)), items[at], at);
  };
}

// Builds and updates the DOM. A string only ever becomes a text node or an attribute's value.

/** @typedef {Record<string, string | number | boolean | undefined | ((event: never) => unknown)>} Attributes */

// Characters that are invisible or reorder the text around them, which reveal() spells out. Tabs and line ends stay.
const unseen = /(?![\t\n]|\r\n)[\p{Cc}\p{Bidi_Control}\u200b\u2028\u2029\ufeff]/gu;

/** @param {string} text */
function reveal(text) {
  return text.replace(unseen, (c) => `‹U+${c.charCodeAt(0).toString(16).toUpperCase().padStart(4, '0')}›`);
}

/** @param {Content[]} content @returns {Node[]} */
function nodesOf(content) {
  return content.flat(3).flatMap((child) => {
    if (!child) return [];
    return typeof child === 'string' ? new Text(reveal(child)) : child;
  });
}

/** @template {Element} E @param {E} element @param {Attributes} attributes @param {Content[]} content */
function fill(element, attributes, content) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === 'function') Object.assign(element, { [name]: value });
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? '' : String(value));
  }
  element.append(...nodesOf(content));
  return element;
}

/**
 * Makes an HTML element. Falsy content is left out, and a function among the attributes is a handler.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag @param {Attributes} attributes @param {Content[]} content
 */
export function h(tag, attributes = {}, ...content) {
  return fill(document.createElement(tag), attributes, content);
}

/** @param {keyof SVGElementTagNameMap} tag @param {Attributes} attributes @param {Content[]} content */
export function svg(tag, attributes = {}, ...content) {
  return fill(document.createElementNS('http://www.w3.org/2000/svg', tag), attributes, content);
}

/**
 * Returns an element that must be there.
 * @template {Element} E @param {string} selector @param {new () => E} type
 */
export function find(selector, type) {
  const element = document.querySelector(selector);
  if (!(element instanceof type)) throw new Error(`the page has no ${selector}`);
  return element;
}

/**
 * Makes the parent's content like this, and changes only what differs, so that
 * focus, selection and scrolling outlive a poll. An element with a data-key is
 * only ever matched with the same key: the button under a finger keeps its meaning.
 * Of the handlers it carries over onclick alone, so keep forms outside.
 * @param {Element} parent @param {Content[]} content
 */
export function patch(parent, ...content) {
  const focused = document.activeElement;
  patchChildren(parent, nodesOf(content));
  // An element loses the focus when it moves, as well as when it goes.
  if (!(focused instanceof HTMLElement) || focused === document.activeElement) return;
  if (focused.isConnected) focused.focus({ preventScroll: true });
  else focusHeading();
}

/** Puts the focus at the start of the page's own content. */
export function focusHeading() {
  find('h1', HTMLElement).focus({ preventScroll: true });
}

/** @param {Node | undefined} node */
const keyOf = (node) => (node instanceof Element ? node.getAttribute('data-key') : null);

/** @param {Element} parent @param {Node[]} wanted */
function patchChildren(parent, wanted) {
  const present = [...parent.childNodes];
  const keyed = new Map(present.map((node) => [keyOf(node), node]));
  const unkeyed = present.filter((node) => keyOf(node) === null);
  const nodes = wanted.map((next) => {
    const key = keyOf(next);
    const old = key === null ? unkeyed.shift() : keyed.get(key);
    keyed.delete(key);
    return old?.nodeName === next.nodeName ? update(old, next) : next;
  });
  const kept = new Set(nodes);
  for (const node of present) {
    if (!kept.has(node)) node.remove();
  }
  nodes.forEach((node, i) => {
    if (parent.childNodes[i] !== node) parent.insertBefore(node, parent.childNodes[i] ?? null);
  });
}

/** @param {Node} old @param {Node} next */
function update(old, next) {
  if (old instanceof Element && next instanceof Element) {
    for (const name of old.getAttributeNames()) {
      if (!next.hasAttribute(name)) old.removeAttribute(name);
    }
    for (const { name, value } of next.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    if (old instanceof HTMLElement && next instanceof HTMLElement) old.onclick = next.onclick;
    patchChildren(old, [...next.childNodes]);
  } else if (old.nodeValue !== next.nodeValue) {
    old.nodeValue = next.nodeValue;
  }
  return old;
}

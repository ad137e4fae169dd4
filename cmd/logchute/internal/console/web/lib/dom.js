// Builds elements, and brings those on show up to date. A string only ever becomes a text node or an attribute's
// value: nothing here parses markup, and the Content-Security-Policy forbids the calls that would.

/** @typedef {Node | string | number | false | null | undefined | Child[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => void)>} Attributes */

const handlers = /** @type {const} */ (["onclick", "onsubmit"]);

/**
 * Makes an HTML element.
 * @param {string} selector A tag and its classes, such as `p.note.bad`.
 * @param {Attributes} [attributes] `data-key` tells an element from another that takes its place.
 * @param {Child[]} children
 */
export function h(selector, attributes = {}, ...children) {
  return fill(document.createElement(selector.split(".")[0]), selector, attributes, children);
}

/**
 * Makes an SVG element.
 * @param {string} selector
 * @param {Attributes} [attributes]
 * @param {Child[]} children
 */
export function svg(selector, attributes = {}, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", selector.split(".")[0]);
  return fill(element, selector, attributes, children);
}

/**
 * @param {Element} element
 * @param {string} selector
 * @param {Attributes} attributes
 * @param {Child[]} children
 */
function fill(element, selector, attributes, children) {
  element.classList.add(...selector.split(".").slice(1).filter(Boolean));
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") {
      Reflect.set(element, name, value);
    } else if (value !== undefined && value !== false) {
      element.setAttribute(name, value === true ? "" : String(value));
    }
  }
  append(element, children);
  return element;
}

/**
 * A child that is left out keeps its place as empty text, so that its coming and going moves no sibling.
 * @param {Element} parent
 * @param {Child} child
 */
function append(parent, child) {
  if (Array.isArray(child)) {
    for (const each of child) append(parent, each);
  } else {
    parent.append(child instanceof Node ? child : String(child === false ? "" : (child ?? "")));
  }
}

/**
 * Gives an element new children by changing only what differs. Focus, selections, scrolling and half-typed input
 * therefore outlast a refresh.
 * @param {Element} parent
 * @param {Child[]} children
 */
export function show(parent, ...children) {
  patchChildren(parent, h("div", {}, children));
}

/**
 * @param {Element} old
 * @param {Element} next
 */
function patchChildren(old, next) {
  const shown = [...old.childNodes];
  const wanted = [...next.childNodes];
  for (const [i, child] of wanted.entries()) {
    if (i < shown.length) patch(shown[i], child);
    else old.append(child);
  }
  for (const extra of shown.slice(wanted.length)) extra.remove();
}

/**
 * @param {ChildNode} old
 * @param {ChildNode} next
 */
function patch(old, next) {
  if (old instanceof Text && next instanceof Text) {
    if (old.data !== next.data) old.data = next.data;
  } else if (old instanceof Element && next instanceof Element && identity(old) === identity(next)) {
    patchAttributes(old, next);
    patchChildren(old, next);
  } else {
    old.replaceWith(next);
  }
}

/** @param {Element} element */
function identity(element) {
  return `${element.tagName} ${element.getAttribute("data-key")}`;
}

/**
 * @param {Element} old
 * @param {Element} next
 */
function patchAttributes(old, next) {
  for (const name of old.getAttributeNames()) {
    // It is the reader who opens a <details>.
    if (!next.hasAttribute(name) && name !== "open") old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) {
    if (old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
  for (const name of handlers) Reflect.set(old, name, Reflect.get(next, name));
}

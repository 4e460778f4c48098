// Helpers that build and redraw DOM elements.
// Text enters the page only as text nodes, and the Content Security Policy forbids any other way.

/** `h("a.button.primary", {href, onclick}, "Text")`. Children that are null, false or "" are left out. */
export function h(spec, ...children) {
  const [tag, ...classes] = spec.split(".");
  const element = document.createElement(tag || "div");
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : value);
  }
  return fill(element, children);
}

/** Like `h`, for an SVG element. */
export function svg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return fill(element, children);
}

// These characters reorder the text that follows them, so that an approver would read 001 where 100 is sent.
const REORDERING = /[\u202a-\u202e\u2066-\u2069]/g;

export function fill(element, ...children) {
  const given = children.flat(Infinity).filter((child) => child != null && child !== false && child !== "");
  element.replaceChildren(
    ...given.map((child) => (typeof child === "string" ? child.replace(REORDERING, "\ufffd") : child)),
  );
  return element;
}

let ids = 0;
export const newId = () => `id-${++ids}`;

const FOCUSABLE = "a[href], button, input, select, textarea, summary, [tabindex]";
const drawnFrom = new WeakMap();

/** Runs a change to the page, and moves the focus to the control that replaces the focused one. */
function keepingFocus(old, change) {
  const place = [...old.querySelectorAll(FOCUSABLE)].indexOf(document.activeElement);
  const fresh = change();
  if (place < 0) return;
  const controls = fresh.querySelectorAll(FOCUSABLE);
  (controls[place] ?? controls[0] ?? document.querySelector("h1"))?.focus({ preventScroll: true });
}

/** Draws the element's content anew only if `state` has changed, so that typing and selections survive. */
export function redraw(element, state, draw) {
  const signature = JSON.stringify(state ?? null);
  if (drawnFrom.get(element) === signature) return;
  drawnFrom.set(element, signature);
  keepingFocus(element, () => fill(element, draw(state)));
}

/** Like `redraw`, for a list: only the items that have changed are drawn anew. */
export function redrawList(parent, items, keyOf, draw) {
  const old = new Map([...parent.children].map((child) => [child.dataset.key, child]));
  const keys = new Set(items.map(keyOf));
  for (const [key, child] of old) if (!keys.has(key)) keepingFocus(child, () => (child.remove(), parent));
  items.forEach((item, index) => {
    const signature = JSON.stringify(item);
    const before = old.get(keyOf(item));
    const element = before && drawnFrom.get(before) === signature ? before : draw(item);
    element.dataset.key = keyOf(item);
    drawnFrom.set(element, signature);
    if (before && before !== element) keepingFocus(before, () => (before.replaceWith(element), element));
    if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
  });
}

// DOM helpers: traversal through open shadow roots, visibility, open dialogs and element references.

function parentOf(node) {
  return node.assignedSlot ?? node.parentElement ?? node.parentNode?.host ?? null;
}

function childrenOf(element) {
  if (element.shadowRoot) return element.shadowRoot.childNodes;
  const assigned = element.localName === "slot" ? element.assignedNodes() : [];
  return assigned.length ? assigned : element.childNodes;
}

/** The node and then its ancestors, through slots and shadow roots. */
function* lineage(node) {
  for (let at = node; at; at = parentOf(at)) yield at;
}

function* siblingsOf(element) {
  for (let at = element.previousElementSibling; at; at = at.previousElementSibling) yield at;
  for (let at = element.nextElementSibling; at; at = at.nextElementSibling) yield at;
}

/** Caches `compute` for each node until the next microtask, since many fields may ask about one container. */
function briefly(compute) {
  const known = new Map();
  return (node) => {
    if (!known.size) queueMicrotask(() => known.clear());
    if (!known.has(node)) known.set(node, compute(node));
    return known.get(node);
  };
}

function closest(node, selector) {
  return lineage(node).find((at) => at.matches?.(selector)) ?? null;
}

/** Whether `node` is `outer` or lies inside it. */
function holds(outer, node) {
  return outer === document || lineage(node).some((at) => at === outer);
}

/** Every element under `root` that fits `selector`, also in open shadow roots. */
function queryAll(selector, root = document) {
  const found = [...root.querySelectorAll(selector)];
  const walker = document.createTreeWalker(root, NodeFilter.SHOW_ELEMENT);
  const inner = [];
  for (let at = root; at; at = walker.nextNode())
    if (at.shadowRoot) inner.push(queryAll(selector, at.shadowRoot));
  return found.concat(...inner);
}

/** The elements that contain none of the others. */
function innermost(elements) {
  const outer = new Set(elements.flatMap((element) => [...lineage(parentOf(element))]));
  return elements.filter((element) => !outer.has(element));
}

function focused() {
  let element = document.activeElement;
  while (element?.shadowRoot?.activeElement) element = element.shadowRoot.activeElement;
  return element;
}

/** The elements whose ids are listed in this attribute, such as `aria-labelledby`. */
function byIds(element, attribute) {
  const ids = element.getAttribute(attribute)?.split(/\s+/) ?? [];
  return ids.map((id) => element.getRootNode().getElementById?.(id)).filter(Boolean);
}

/** Whether the element is clipped or moved off screen, so that only screen readers present it. */
function isTuckedAway(element, style) {
  const isShifted = style.position === "relative" && parseFloat(style.left) < -900;
  if (style.position !== "absolute" && style.position !== "fixed" && !isShifted) return false;
  const box = element.getBoundingClientRect();
  if (isShifted) return box.right + scrollX < -900 && element.scrollWidth <= box.width + 1;
  const clipped = style.overflow !== "visible" || style.clip !== "auto";
  return (
    (clipped && (box.width <= 1 || box.height <= 1)) ||
    box.right + scrollX < -900 ||
    box.bottom + scrollY < -9000
  );
}

/** Whether a person could point at the element. A transparent one counts, since a hover may reveal it. */
function isVisible(element) {
  const style = getComputedStyle(element);
  if (style.display === "contents") return [...element.children].some(isVisible);
  if (!element.checkVisibility({ visibilityProperty: true })) return false;
  const box = element.getBoundingClientRect();
  if (!box.width || !box.height) return style.overflow === "visible" && [...element.children].some(isVisible);
  if (style.pointerEvents === "none" && !element.checkVisibility({ opacityProperty: true })) return false;
  return !isTuckedAway(element, style);
}

function isDisabled(element) {
  return element.matches(":disabled, a.disabled") || !!closest(element, "[aria-disabled=true], [inert]");
}

const DIALOGS = "dialog[open], [role=dialog], [role=alertdialog], [aria-modal=true], .modal, .dialog, .popup";

function fixedLayerAt(x, y) {
  const top = document.elementFromPoint(x, y);
  return lineage(top).find((at) => getComputedStyle(at).position === "fixed") ?? null;
}

/** The box that is drawn over an empty backdrop. The box may be anywhere, and need not be fixed. */
function dialogAbove(backdrop) {
  const isOnTop = (box) => {
    const { left, right, top, bottom } = box.getBoundingClientRect();
    const [x, y] = [(left + right) / 2, (Math.max(top, 0) + Math.min(bottom, innerHeight)) / 2];
    return isVisible(box) && holds(box, document.elementFromPoint(x, y)) && !!textOf(box);
  };
  const isPlaced = (box) => getComputedStyle(box).position === "absolute";
  const beside = () => [...siblingsOf(backdrop)].filter(isPlaced);
  return queryAll(DIALOGS).find(isOnTop) ?? (fixedLayerAt(innerWidth / 2, innerHeight / 2) === backdrop && beside().find(isOnTop));
}

/** The dialog that blocks the rest of the page, or null. One with no role is recognized by its backdrop. */
function openModal() {
  const [x, y] = [innerWidth / 2, innerHeight / 2];
  const declared = queryAll(":modal, [aria-modal=true]").filter(isVisible);
  if (declared.length)
    return declared.find((dialog) => holds(dialog, document.elementFromPoint(x, y))) ?? declared.at(-1);
  const backdrop = fixedLayerAt(2, y);
  const box = backdrop?.getBoundingClientRect();
  if (!box || box.width < innerWidth * 0.95 || box.height < innerHeight * 0.95) return null;
  const above = !textOf(backdrop) && dialogAbove(backdrop);
  if (above) return above;
  const layers = [
    [x, y],
    [x, y / 2],
    [x, y / 4],
    [innerWidth - 30, y],
  ].map((point) => fixedLayerAt(...point));
  return layers.find((layer) => layer && layer !== backdrop) ?? backdrop;
}

/** The open modal, or else the visible dialogs, or else the popovers that have a button. */
function openDialogs() {
  const modal = openModal();
  // A backdrop or a still empty dialog does not count as open.
  const hasContent = (box) => !!textOf(box) || queryAll(`${CONTROLS}, iframe, img`, box).length > 0;
  if (modal && hasContent(modal)) return [modal];
  const dialogs = queryAll(DIALOGS).filter((box) => isVisible(box) && hasContent(box));
  // A question or a small form in a bubble is a dialog to a person, though it is marked as a tooltip.
  const asks = (bubble) => isVisible(bubble) && bubble.querySelector("button");
  return dialogs.length ? dialogs : innermost(queryAll("[role=tooltip], .popover, :popover-open").filter(asks));
}

// Python refers to an element by the document's name followed by a number. No reference is ever reused.

const refByElement = new WeakMap();
const elementByRef = new Map();

function refOf(element) {
  if (!refByElement.has(element)) {
    const ref = `${documentName}${elementByRef.size + 1}`;
    refByElement.set(element, ref);
    elementByRef.set(ref, new WeakRef(element));
  }
  return refByElement.get(element);
}

/** The element, or null if it has left the page or belongs to another document. */
function elementOf(ref) {
  const element = elementByRef.get(ref)?.deref();
  return element?.isConnected ? element : null;
}

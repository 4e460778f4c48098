// Finds the point at which to click an element, blocks clicks that land elsewhere, and scrolls.

const POINTER_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "dblclick", "contextmenu"];
const GUARD_MS = 10000;
let guard = null;

function elementAt(x, y) {
  let element = document.elementFromPoint(x, y);
  while (element?.shadowRoot) {
    const inner = element.shadowRoot.elementFromPoint(x, y);
    if (!inner || inner === element) break;
    element = inner;
  }
  return element;
}

function isMoving(element) {
  const moves = (frame) =>
    Object.keys(frame).some((name) =>
      /^(transform|translate|scale|top|left|right|bottom|margin|height|width|maxHeight)/.test(name),
    );
  return document.getAnimations().some((animation) => {
    const { effect } = animation;
    return (
      isPlaying(animation) &&
      !effect.pseudoElement &&
      holds(effect.target, element) &&
      effect.getKeyframes().some(moves)
    );
  });
}

/** Whether `link` has no destination and fills `box`, as the opener of a custom list does. */
function isOpenerOf(link, box) {
  return link.localName === "a" && !link.matches(LINKS_AWAY) && link.offsetWidth > box.offsetWidth * 0.8;
}

/** Whether a click on `hit` counts as a click on one of `owners`, and not on another control inside the owner. */
function reaches(hit, owners) {
  for (const at of lineage(hit)) {
    if (owners.includes(at)) return true;
    if (at.matches?.(NESTING_ITEMS) && owners[0].matches(NESTING_ITEMS)) return false;
    const belongs = (owner) =>
      owner.shadowRoot || holds(at, owner) || (owner !== owners[0] && isOpenerOf(at, owner));
    if (at.matches?.("a[href], button") && !owners.some(belongs)) return false;
  }
  return false;
}

/** Returns an uncovered point {x, y} on the element `face`, or else the element that is its `cover`. */
function pointOn(face, owners) {
  const boxes = [face, ...face.children].flatMap((element) => [...element.getClientRects()]);
  let cover = null;
  for (const box of boxes.slice(0, 6)) {
    const [left, right] = [Math.max(box.left, 0), Math.min(box.right, innerWidth)];
    const [top, bottom] = [Math.max(box.top, 0), Math.min(box.bottom, innerHeight)];
    if (right - left < 1 || bottom - top < 1) continue;
    for (const [across, down] of [
      [0.5, 0.5],
      [0.15, 0.5],
      [0.85, 0.5],
      [0.5, 0.15],
      [0.5, 0.85],
    ]) {
      const [x, y] = [left + (right - left) * across, top + (bottom - top) * down];
      const hit = elementAt(x, y);
      if (reaches(hit, owners)) return { x, y };
      cover ??= hit;
    }
  }
  return { cover };
}

/** Returns the elements on which a click operates `element`: itself, its widget and its labels. */
function ownersOf(element) {
  const owners = [element, faceOf(element)];
  if (element.matches(TOGGLES)) owners.push(...labelsOf(element));
  // A type-ahead's input may be very narrow, or lie under a placeholder, inside the box that a person clicks.
  const wraps = (box) =>
    box.offsetHeight < 80 && box.querySelectorAll("label, input:not([type=hidden])").length === 1;
  if (element.matches("input[role=combobox]"))
    owners.push(...lineage(parentOf(element)).take(3).filter(wraps));
  return owners.filter(Boolean);
}

/** Scrolls the element into view. Returns a point on the element, or the `problem` that prevents a click. */
function aim(ref, evenDisabled = false) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  const owners = ownersOf(element);
  const faces = owners.filter(
    (owner) => isVisible(owner) && (owner !== element || owner === faceOf(element)),
  );
  // A point inside an unfilled SVG shape hits the SVG itself, which is enough for a drop or a hover.
  if (evenDisabled && element.ownerSVGElement) owners.push(element.ownerSVGElement);
  if (!faces.length) return { problem: "is hidden" };
  if (!evenDisabled && isDisabled(element)) return { problem: "is disabled" };
  if (isMoving(faces[0])) return { problem: "is still moving" };
  let cover = null;
  for (const block of [null, "center", "end", "start"]) {
    if (block) faces[0].scrollIntoView({ block, inline: "center", behavior: "instant" });
    for (const face of faces) {
      const point = pointOn(face, owners);
      if ("x" in point) return point;
      cover = point.cover ?? cover;
    }
  }
  if (!cover) return { problem: "is out of reach" };
  if (filling && focused() === filling.field && !closest(element, OPTIONS)) leaveField(filling.field);
  const words = shorten(textOf(closest(cover, DIALOGS) ?? cover, { skip: isField }));
  return { problem: `is covered by ${words ? `"${words}"` : `another element (${cover.localName})`}` };
}

/** Returns the centre of the element. There is no hit test, because the dragged item may cover the element. */
function dropPoint(ref) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  element.scrollIntoView({ block: "nearest", inline: "nearest", behavior: "instant" });
  const [x, y] = centreOf(element);
  return { x, y };
}

/** Identifies an element by its link and its row's text, because a list may reuse an element for another record. */
function identityOf(element) {
  return `${element.getAttribute("href")} ${(closest(element, "tr, [role=row]") ?? element).textContent}`;
}

function onPointer(event) {
  if (!guard || !event.isTrusted || guard.state === "over") return;
  if (now() > guard.until) return void (guard.state = "over");
  const { element, owners } = guard;
  const begins = guard.state === "armed";
  const hit =
    element &&
    reaches(event.composedPath()[0], owners) &&
    (!begins || identityOf(element) === guard.identity);
  if (hit && guard.state !== "missed") {
    guard.state = event.type === guard.last ? "over" : event.type.endsWith("down") ? "pressed" : "released";
    if (!guard.onlyLast || event.type === guard.last) return;
  } else if (begins) guard.state = "missed";
  event.preventDefault();
  event.stopImmediatePropagation();
}

const boxClicks = new WeakMap();

function noteBoxClick(event) {
  const [box] = event.composedPath();
  if (box.localName === "input" && box.ariaChecked) boxClicks.set(box, { event, before: box.ariaChecked, proved: isTickedByScript(box) });
}

/** Whether the page has cancelled a click on the box and changed its `aria-checked`. Its `checked` then says nothing. */
function isTickedByScript(box) {
  const { event, before, proved } = boxClicks.get(box) ?? {};
  return !!event && (proved || (event.defaultPrevented && box.ariaChecked !== before));
}

function listenToPointer() {
  addEventListener("click", noteBoxClick, true);
  for (const type of POINTER_EVENTS) addEventListener(type, onPointer, true);
}
listenToPointer();

/** Allows clicks only on `element` in this document from now on. Without an element, every click is blocked. */
function armGuard(element = null) {
  // document.open() drops every listener.
  listenToPointer();
  typingInto = null;
  guard = { element, state: "armed", last: "click", until: now() + GUARD_MS };
  if (element) Object.assign(guard, { owners: ownersOf(element), identity: identityOf(element) });
}

/** Aims at the element and arms the click guard. With `marks`, it first records the page's state by `mark`. */
function aimToClick(ref, marks) {
  const point = aim(ref);
  if (point.problem) return point;
  if (marks) mark();
  activity.inputAt = now();
  armGuard(elementOf(ref));
  const button = closest(elementOf(ref), "button, input");
  return { ...point, submits: button?.type === "submit" ? button.name : "" };
}

/** Returns the name of the submit button that Enter would press, or null if no form has the focus. */
function buttonForEnter() {
  const field = focused();
  if (!field?.form) return null;
  const buttons = [field, ...field.getRootNode().querySelectorAll("button, input")];
  return buttons.find((each) => each.type === "submit" && each.form === field.form)?.name ?? "";
}

/**
 * Aims the second click of a double click. If that click could repeat a write, because the first one `wrote`
 * or the element is a button, the page gets only the `dblclick` event.
 */
function aimSecondClick(ref, wrote) {
  const point = aimToClick(ref, false);
  if (point.problem) return point;
  guard.onlyLast = wrote || !!closest(guard.element, `button, ${BUTTON_INPUTS}`);
  if (guard.onlyLast) guard.last = "dblclick";
  return point;
}

/**
 * Reports on the last input: whether the click `missed` its element, whether the guard `stopped` it before
 * the page saw it, and the browser's validation message if a form was `invalid`.
 */
async function afterInput() {
  await nextTask();
  const { element, state } = guard ?? {};
  guard = null;
  await writesSent();
  // Only a control that acts on a complete click is safe to press again.
  const plainButton =
    element?.matches(`a[href], button, input:is(${NOT_TYPED})`) &&
    !element.matches("[aria-haspopup], [aria-expanded], [role=combobox], [role=option], [role=tab]");
  // A button with a click listener uses the press only for an effect such as a ripple.
  const slipped =
    state === "pressed" &&
    plainButton &&
    (listensTo(element, "click") || !listensTo(element, "mousedown", "pointerdown"));
  return {
    stopped: !!element && state === "missed",
    missed: !!element && (state === "missed" || state === "armed" || slipped),
    invalid: validationMessage(),
  };
}

/** Returns an iframe's box, its CSS scale, and `inset(side)`, the width of its border and padding. */
function frameGeometry(frame) {
  const [box, style] = [frame.getBoundingClientRect(), getComputedStyle(frame)];
  const inset = (side) => frame[`client${side}`] + parseFloat(style[`padding${side}`]);
  return { box, scale: box.width / frame.offsetWidth, inset };
}

/** Converts a point inside an iframe to this document's coordinates, or reports that the iframe is covered. */
function throughFrame(frame, x, y) {
  const locate = () => {
    const { box, scale, inset } = frameGeometry(frame);
    const point = { x: box.left + (inset("Left") + x) * scale, y: box.top + (inset("Top") + y) * scale };
    return elementAt(point.x, point.y) === frame && !isMoving(frame) ? point : null;
  };
  return (
    locate() ??
    (frame.scrollIntoView({ block: "center", behavior: "instant" }), locate()) ?? {
      problem: "is in a frame that is covered",
    }
  );
}

function scrollerOf(element, overflow = /auto|scroll/) {
  const scrolls = (at) =>
    at.scrollHeight > at.clientHeight + 1 && overflow.test(getComputedStyle(at).overflowY);
  return lineage(element).find((at) => !at.matches("html") && scrolls(at)) ?? null;
}

async function scrollPage(way) {
  const root = document.scrollingElement;
  const area = (element) => element.clientWidth * element.clientHeight;
  const modal = openModal();
  const panes = () =>
    select("*", [modal ?? document]).filter(
      (element) => element.scrollHeight > element.clientHeight + 1 && scrollerOf(element) === element,
    );
  const pane =
    !modal && root.scrollHeight > innerHeight + 1
      ? root
      : (panes().sort((a, b) => area(b) - area(a))[0] ?? root);
  await scrollWithin(pane, way);
}

async function scrollPane(ref, way) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  await scrollWithin(scrollerOf(element) ?? document.scrollingElement, way);
  return {};
}

async function scrollWithin(pane, way) {
  mark();
  const page = Math.min(pane.clientHeight, innerHeight) * 0.9;
  pane.scrollBy({
    top: { up: -page, down: page, top: -pane.scrollHeight, bottom: pane.scrollHeight }[way],
    behavior: "instant",
  });
  await nextFrame();
}

/** Waits for the next animation frame, in which scroll events and intersection observers run. */
async function nextFrame() {
  await new Promise((resolve) => (requestAnimationFrame(resolve), later(resolve, 100)));
  await nextTask();
}

async function scrollToElement(ref) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  mark();
  (faceOf(element) ?? element).scrollIntoView({ block: "center", inline: "center", behavior: "instant" });
  await nextFrame();
  return {};
}

expose({
  aim,
  dropPoint,
  aimToClick,
  aimSecondClick,
  isOnPage: (ref) => !!elementOf(ref),
  buttonForEnter,
  armGuard,
  afterInput,
  throughFrame,
  scrollPage,
  scrollPane,
  scrollToElement,
  nextFrame,
  isVisible,
});

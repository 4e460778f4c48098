// In-page helpers for vision mode: describes the element at a point or in focus, and masks secret texts.

const SCREEN_PICKERS = /^(date|time|datetime-local|month|week|color)$/;
const MOST_SCREEN_OPTIONS = 5000;
const LARGEST_ICON = 100;
let shownHolders = [];
let maskedHolders = [];

function inputKindOf(element) {
  if (element.localName === "select")
    return element.multiple || element.size > 1 || getComputedStyle(element).appearance === "base-select" ? "box" : "list";
  if (element.localName === "input" && SCREEN_PICKERS.test(element.type) && !element.readOnly) return "picker";
  if (element.matches(TOGGLES)) return "box";
  return element.matches(TEXT_FIELDS) || element.isContentEditable ? "field" : "other";
}

/** Describes the control that contains the element `hit`: its reference, name, kind, box and traits. */
function elementInfo(hit) {
  if (!hit) return null;
  const near = closest(hit, "select") ?? closest(hit, `${CONTROLS}, label`);
  const element = near?.control?.matches(TOGGLES) ? near.control : (near ?? hit);
  const control = element.matches(CONTROLS);
  const words = control || element.matches("html, body") || element.textContent.length > 300 ? "" : textOf(element) || closest(element, "[title]")?.title || element.ariaLabel;
  const { left, top, bottom, width } = element.getBoundingClientRect();
  const drawing = !near && closest(hit, "svg")?.getBoundingClientRect().width > LARGEST_ICON;
  const surface = element.localName === "canvas" ? "canvas" : drawing ? "drawing" : "";
  return {
    ...traitsOf(element),
    ref: refOf(element),
    text: control && !surface ? describe(element) : words ? `${surface || "text"} "${shorten(words)}"` : surface,
    kind: isDisabled(element) ? "other" : inputKindOf(element),
    type: element.localName === "input" ? element.type : "",
    secret: secretFields.has(element) || element.type === "password",
    box: { left, top, bottom, width },
  };
}

/** Converts a point of this document to an iframe's coordinates, or returns null if the iframe is not on top there. */
function intoFrame(frame, x, y) {
  if (elementAt(x, y) !== frame) return null;
  const { box, scale, inset } = frameGeometry(frame);
  return [(x - box.left) / scale - inset("Left"), (y - box.top) / scale - inset("Top")];
}

/** Simulates a press on a list or date field without opening the native popup. Returns whether one would open. */
function pressWithoutPopup(ref) {
  const element = elementOf(ref);
  mark();
  element?.focus({ preventScroll: true });
  return !!element?.dispatchEvent(new MouseEvent("mousedown", { bubbles: true, cancelable: true, composed: true }));
}

function optionsOfList(ref) {
  const options = [...(elementOf(ref)?.options ?? [])].filter((option) => !option.hidden && option.style.display !== "none");
  return options.slice(0, MOST_SCREEN_OPTIONS).map((option) => ({
    ref: refOf(option),
    label: tidy(option.label),
    group: option.closest("optgroup")?.label ?? "",
    enabled: !option.matches(":disabled"),
    selected: option.selected,
  }));
}

/** Returns every visible text. Python decides which of them hold a secret, so the page never gets the secrets. */
function shownTexts() {
  const fields = queryAll("input:not([type=hidden]), textarea").map((field) => [field, field.value]);
  const pairs = [...[...visibleTextNodes()].map(([node, text]) => [parentOf(node), text]), ...fields];
  shownHolders = pairs.map(([holder]) => holder);
  return pairs.map(([, text]) => text);
}

/** Masks the texts at these indexes of the last `shownTexts`, and unmasks all others. */
function maskShown(indexes) {
  for (const holder of maskedHolders) holder.style.removeProperty("-webkit-text-security");
  maskedHolders = indexes.map((index) => shownHolders[index]).filter(Boolean);
  for (const holder of maskedHolders) holder.style.setProperty("-webkit-text-security", "disc", "important");
}

/** Waits until scrolling has stopped. A wheel scrolls over several frames, and may be animated. */
async function scrollingOver() {
  let moved = now();
  const [note, end] = [() => (moved = now()), now() + 1500];
  addEventListener("scroll", note, true);
  do await nextFrame();
  while (now() - moved < 100 && now() < end);
  removeEventListener("scroll", note, true);
}

expose({
  elementInfoAt: (x, y) => elementInfo(elementAt(x, y)),
  focusedElementInfo: () => elementInfo(focused()),
  holdsFocus: (frame) => focused() === frame,
  traitsOfElement: traitsOf,
  pageIsLoaded: () => whenTrue(isLoaded, 3000),
  pageTitle: () => document.title,
  intoFrame,
  pressWithoutPopup,
  optionsOfList,
  shownTexts,
  maskShown,
  scrollingOver,
});

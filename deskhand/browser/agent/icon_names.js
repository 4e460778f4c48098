// Guesses a name for an unlabelled icon from its markup, such as "trash icon".
// Only the page map and the guardrails use these guesses. A step's target never matches one.

const ICON_PARTS = "i, svg, span, use, img, [class*=icon], [icon]";
const ICON_SETS = "icons?|fa|bi|bx[sl]?|mdi|lucide|glyphicon|anticon|octicon|feather|dashicons|ti|pi|ph|ri|la|oi";
const ICON_CLASS = new RegExp(`(?:^(?:${ICON_SETS})|[-_]icons?)[-_]+([a-z].*)`);
// Words for how an icon is drawn, which say nothing of what it does.
const ICON_NOISE = new Set(
  `icon icons ic ico img image btn button svg mui root sprite solid regular light thin bold duotone brands fill filled
  line outline outlined rounded round sharp baseline black white dark grey gray primary secondary default hover only
  has with inline fw xs sm md lg xl small medium large size font spin pulse stack wrap wrapper container o px`.split(/\s+/),
);
const ACTION_WORDS =
  /^(close|dismiss|delete|remove|trash|edit|add|save|send|search|clear|copy|download|upload|print|share|reply|forward|back|next|prev|previous|refresh|reload|expand|collapse|menu|more|settings|filter|sort|star|like|play|pause|undo|redo|help|increment|decrement|plus|minus)$/;

/**
 * Splits `ic_deleteForever_24px` into ic, delete and forever. A part with a digit is a size or a hash, and is
 * dropped.
 */
function wordsIn(mark) {
  return (mark ?? "")
    .split(/[^A-Za-z\d]+/)
    .filter((part) => !/\d/.test(part))
    .flatMap((part) => part.replace(/([a-z])([A-Z])/g, "$1 $2").toLowerCase().split(" "))
    .filter(Boolean);
}

function iconWords(mark) {
  const name = wordsIn(mark).filter((word) => !ICON_NOISE.has(word)).join("-");
  return name.length <= 30 ? name : "";
}

function fileStem(address) {
  return address?.match(/^(?!data:)(?:[^?#]*\/)?([^/?#.]+)[^/?#]*\.(?:svg|png|gif|webp)(?:[?#]|$)/i)?.[1];
}

/** Yields the names that an element's attributes give its picture, the most reliable first. */
function* iconMarks(part) {
  if (part.localName === "use") {
    const address = part.href.baseVal;
    yield address.split("#")[1] ?? fileStem(address);
  }
  for (const name of ["data-icon", "icon", "data-lucide", "data-feather"]) yield part.getAttribute(name)?.split(":").at(-1);
  if (part.localName.endsWith("-icon")) yield part.getAttribute("name");
  yield part.dataset?.testid?.match(/(.+)Icon$/)?.[1];
  yield fileStem(part.getAttribute("src"));
}

function* classMarks(part) {
  for (const name of part.classList) yield name.match(ICON_CLASS)?.[1];
}

function* styleMarks(part) {
  for (const pseudo of [null, "::before", "::after"]) {
    const { content, backgroundImage, maskImage } = getComputedStyle(part, pseudo);
    for (const [, address] of `${content} ${backgroundImage} ${maskImage}`.matchAll(/url\("([^"]*)"/g))
      if (!/sprite|icons/i.test(fileStem(address) ?? "")) yield fileStem(address);
  }
}

/** Yields the prefixes of classes such as `toolbar-icon`. They are tried last, as they may name only a position. */
function* placeMarks(part) {
  for (const name of part.classList) yield name.match(/(.+)(?:[-_]icon|Icon)$/)?.[1];
}

/** Returns a name such as "trash icon" for the picture that the element shows, or null. */
function iconName(element) {
  const parts = [element, ...element.querySelectorAll(ICON_PARTS).values().take(8)];
  // A toggle holds a picture for each state, and shows one.
  const shown = parts.filter((part) => part.checkVisibility());
  for (const marksOf of [iconMarks, classMarks, styleMarks, placeMarks])
    for (const part of shown)
      for (const mark of marksOf(part)) {
        const name = iconWords(mark);
        if (name) return `${name} icon`;
      }
  return null;
}

/** Returns a name such as "delete icon" from the control's own class or id, or null. */
function actionName(element) {
  const marks = ["data-action", "data-testid", "id", "name", "class"].map((name) => element.getAttribute(name));
  const word = marks.flatMap(wordsIn).find((each) => ACTION_WORDS.test(each));
  return word ? `${word} icon` : null;
}

/** Guesses a wordless control's name. Returns its `icon` name, and a `guess` that falls back to its class or id. */
function guessName(element) {
  const icon = iconName(element);
  return { icon, guess: icon ?? actionName(element) };
}

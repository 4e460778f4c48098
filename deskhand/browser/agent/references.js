// Lets a reference of the page map outlive a redraw, and turns one into a locator that outlives its page.

const MOST_REMEMBERED = 20000;
const RECORD_BOXES = "tr, [role=row], li, [role=listitem], article";
const identityByRef = new Map();

/**
 * Returns a function that describes a control together with what says which record it is for: the address, the
 * headings, and the text of its row or else the nearest text around it.
 */
function identities() {
  const headings = queryAll("h1, h2, h3, legend, [role=heading]").map((heading) => heading.textContent);
  const page = checksum(`${location.href} ${document.title} ${headings}`);
  const sums = new Map();
  const sumOf = (box) => sums.get(box) ?? sums.set(box, checksum(tidy(box.textContent))).get(box);
  return (element) => {
    const own = sumOf(element);
    const around = closest(element, RECORD_BOXES) ?? lineage(element).find((box) => sumOf(box) !== own);
    const attributes = ["type", "name", "href", "role", "aria-label", "title", "placeholder", "onclick"].map((name) => element.getAttribute(name));
    const fixedValue = element.matches(PRESSABLE) && element.getAttribute("value");
    const data = JSON.stringify({ ...element.dataset });
    return checksum(`${page} ${element.localName} ${attributes} ${fixedValue} ${data} ${element.form?.getAttribute("action")} ${own} ${around && sumOf(around)}`);
  };
}

function checksum(text) {
  let [low, high] = [0, 0];
  for (let at = 0; at < text.length; at++) {
    low = (Math.imul(low, 31) + text.charCodeAt(at)) | 0;
    high = Math.imul(high ^ text.charCodeAt(at), 16777619);
  }
  return `${text.length}.${low}.${high}`;
}

/** Remembers the controls of a map. Those that cannot be told from one another get no successor. */
function rememberControls(controls) {
  if (controls.length > MOST_REMEMBERED / 10) return;
  if (identityByRef.size > MOST_REMEMBERED) identityByRef.clear();
  for (const [identity, alike] of Map.groupBy(new Set(controls), identities())) {
    for (const control of alike) identityByRef.set(refOf(control), alike.length === 1 ? { identity, tag: control.localName } : null);
  }
}

/** Returns the one control that a redraw has put in the place of this one, or null. */
function redrawnControl(ref) {
  const known = identityByRef.get(ref);
  if (!known) return null;
  const identityOf = identities();
  const alike = queryAll(known.tag).filter((element) => identityOf(element) === known.identity && faceOf(element));
  return alike.length === 1 ? alike[0] : null;
}

/** Returns locators for a pager's control that fit on the later pages too. */
function pagerLocators(ref) {
  const control = elementOf(ref);
  if (!control?.matches) return { problem: "has left the page" };
  // A page's number leads to that page only. "Next" also follows the numbers and the arrows.
  if (/^\d+$/.test(textOf(control))) return [{ name: "Next" }];
  const name = namesOf(control).find((each) => /\p{L}/u.test(each)) ?? textOf(control);
  if (name) return [{ name }];
  const selectors = [control, parentOf(control)].flatMap((box) => [...box.classList].map((each) => `.${CSS.escape(each)}${box === control ? "" : ` > ${control.localName}`}`));
  const css = [control.id && `#${CSS.escape(control.id)}`, ...selectors].find((each) => each && queryAll(each).length === 1);
  return css ? [{ css }] : [{ name: "Next" }];
}

/** Returns a CSS selector for the table that the element is, or is in. */
function tableSelector(ref) {
  const element = elementOf(ref);
  if (!element?.matches) return { problem: "has left the page" };
  const path = [];
  for (let at = element.closest(TABLES) ?? element; at?.parentElement; at = at.parentElement) {
    path.unshift(at.id ? `#${CSS.escape(at.id)}` : `${at.localName}:nth-of-type(${[...at.parentElement.children].filter((other) => other.localName === at.localName).indexOf(at) + 1})`);
    if (at.id) break;
  }
  return path.join(" > ");
}

expose({ pagerLocators, tableSelector });

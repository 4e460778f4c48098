// What the page says, and whether it has said it since the last input.

const BANNER_NAMES =
  /alert|toast|flash|message|\bmsg|notif|notice|banner|snack|success|feedback|result\b|confirm|^status$/i;
const ALERTS =
  "[role=alert], [role=alertdialog], .errornote, .errorlist, .error, .errors, .error-message, .alert, .invalid-feedback, .toast, .messagelist, .messages, .flash";
const INVALID =
  "[aria-invalid=true], .is-invalid, .invalid, .error, .errors, .has-error, .field-error, .field_with_errors, .Mui-error, [class*=--error]";

// With no mark, the whole document is newer than the last input.
let sinceMark = { before: null, hidden: new Set(), invalid: new Set(), refused: [] };

function visibleTextNodes(pattern = /\S/) {
  const nodes = new Map();
  const visit = (root) => {
    const walker = document.createTreeWalker(root, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT);
    while (walker.nextNode()) {
      const node = walker.currentNode;
      if (node.shadowRoot) visit(node.shadowRoot);
      else if (node.nodeType === Node.TEXT_NODE && pattern.test(node.data) && isShowing(parentOf(node)))
        nodes.set(node, node.data);
    }
  };
  visit(document);
  return nodes;
}

function isShowing(element) {
  if (element.checkVisibility({ visibilityProperty: true, opacityProperty: true })) return true;
  return (
    !!parentOf(element) && getComputedStyle(element).display === "contents" && isShowing(parentOf(element))
  );
}

/** Remembers the page as it is just before an input. */
function mark() {
  changeObserver.takeRecords();
  guard = typingInto = null;
  activity.inputAt = now();
  sinceMark = {
    before: visibleTextNodes(),
    hidden: new Set(),
    invalid: new Set(invalidFields()),
    refused: [],
  };
  noteServedOffers(sinceMark.before);
  addEventListener("invalid", noteRefusal, true);
  addEventListener("click", noteClick, true);
  addEventListener("submit", noteSubmit, true);
}

function noteChanges(records) {
  if (!sinceMark.before) return;
  const restyled = new Set();
  for (const { type, target, addedNodes } of records) {
    if (type === "characterData") sinceMark.before.delete(target);
    else if (type === "attributes") restyled.add(target);
    else if ([...addedNodes].some((node) => node.nodeType === Node.ELEMENT_NODE)) sinceMark.grew = true;
  }
  // A banner that is hidden and shown again is a new one.
  for (const element of [...restyled].slice(0, 50)) {
    if (isBanner(element) && !isShowing(element)) sinceMark.hidden.add(element);
    if (sinceMark.invalid.size)
      for (const field of sinceMark.invalid) if (!isInvalid(field)) sinceMark.invalid.delete(field);
  }
}

function noteRefusal(event) {
  sinceMark.refused.push(event.target);
}

function noteClick(event) {
  const button = closest(event.composedPath()[0], "button, input");
  sinceMark.clicked = true;
  if (button?.form && /submit|image/.test(button.type) && !button.formNoValidate)
    sinceMark.submit = { form: button.form, event };
}

function noteSubmit() {
  sinceMark.submitted = true;
}

/** Why the browser's own validation stopped a form, if it did. */
function validationMessage() {
  const { refused, submit, submitted, clicked } = sinceMark;
  const tried = (field) =>
    (submit ? submit.form === field.form && !submit.event.defaultPrevented : !clicked) &&
    !field.form?.noValidate;
  // The browser focuses the field that it complains of; a script's checkValidity() does not.
  const field =
    !submitted &&
    refused.find((field) => (submit && tried(field)) || (focused() === field && (clicked || tried(field))));
  return field ? `${describe(field)}: ${field.validationMessage}` : null;
}

function isFresh(node) {
  const { before, hidden } = sinceMark;
  if (!before) return true;
  if (node.nodeType !== Node.TEXT_NODE) return false;
  return before.get(node) !== node.data || (hidden.size > 0 && lineage(node).some((at) => hidden.has(at)));
}

function isBanner(node) {
  if (closest(node, "td, [role=gridcell]")) return false;
  const named = (at) => BANNER_NAMES.test(at.id) || BANNER_NAMES.test(at.getAttribute("class") ?? "");
  return lineage(node)
    .take(5)
    .some(
      (at) =>
        at.matches &&
        !at.matches("html, body") &&
        (at.matches("[role=alert], [role=status], [aria-live], output") || named(at)),
    );
}

/** Leaves out fields, unless `stored` says that their values came from the site and not from us. */
function fieldFilter(stored) {
  const asked = [...new URLSearchParams(location.search).values()].map(plain);
  const echoes = (field) =>
    field.type === "search" || (field.localName === "input" && asked.includes(plain(field.value)));
  return (element) => isField(element) && (!stored || echoes(element));
}

/** Whether it says that there is nothing, as a list also does while its rows are on their way. */
function saysNothingIsThere(text, node) {
  const across = closest(node, "td[colspan], [class*=empty i], [class*=no-data i], [class*=nodata i]");
  return !closest(node, "[role=alert], .toast") && (!!across || /(^|\s)(no|0|nothing|none)(\s|$)/i.test(text));
}

/** Where `text` shows in each place: "fresh" since the last input, in an old "banner", "old", or null. */
async function lookFor(text, within, stored, absence) {
  if (!(await whenTrue(isParsed, 100))) return { ready: false };
  const options = { skip: fieldFilter(stored) };
  const revealed = await revealedPlaces(within, ([{ roots }]) =>
    roots.flatMap((root) => occurrences(root, text, options))[0]?.[0],
  );
  if (!revealed) return { ready: false, underway: isSearchUnderway() };
  const { places, lack, near } = revealed;
  let early = false;
  const sightings = places.map(({ roots, cells }) => {
    const found = roots.flatMap((root) => occurrences(root, text, options));
    early ||= found.length > 0 && found.every(([node]) => saysNothingIsThere(text, node));
    if (
      cells &&
      !found.length &&
      cells.some((cell) => !textOf(cell) && !cell.querySelector(FIELDS) && cellSays(cell, plain(text)))
    )
      return sinceMark.before ? "old" : "fresh";
    if (found.some((nodes) => nodes.some(isFresh))) return "fresh";
    return found.length ? (found.every((nodes) => isBanner(nodes[0])) ? "banner" : "old") : null;
  });
  const placeNames = places[0]?.cells ? places.slice(0, MOST_LISTED).map(describePlace) : [];
  const page = sightings.includes("fresh") && !early && !absence ? null : pageState(within, revealed, !stored);
  const loaded = isLoaded();
  return { ready: true, loaded, early, lack, near, places: places.length, placeNames, sightings, page };
}

/** Which of the texts show. */
function showing(texts) {
  return texts.filter((text) => occurrences(document, text, { skip: isField }).length);
}

/** Whether this document has come to show one of the texts since the last input. */
function hasAdded(texts) {
  const added = (text) => occurrences(document, text, { skip: isField }).some((nodes) => nodes.some(isFresh));
  return !!sinceMark.before && texts.some(added);
}

function alertsShown() {
  const shown = queryAll(ALERTS).filter(
    (box) => !isField(box) && isVisible(box) && isShowing(box) && !box.querySelector(FIELDS),
  );
  const texts = innermost(shown).map((box) => shorten(textOf(box), 200));
  return [...new Set(texts)].filter(Boolean).slice(0, 5);
}

function isInvalid(field) {
  if (field.matches(INVALID)) return true;
  const box = lineage(parentOf(field))
    .take(4)
    .find((at) => at.matches(INVALID));
  return !!box && !box.matches("form, body");
}

function invalidFields() {
  const marked = queryAll(INVALID);
  return [
    ...new Set(select("input:not([type=hidden]), textarea, select, [role=combobox], [role=textbox]", marked)),
  ].filter(isInvalid);
}

/** The error that is written next to this field and to no other. */
function complaintBeside(field) {
  const notes = lineage(parentOf(field))
    .take(3)
    .filter((box) => fieldsShownIn(box).length <= 1 && !box.matches("form, body"))
    .flatMap((box) => queryAll("[class*=error i], .invalid-feedback", box))
    .filter((note) => !holds(note, field) && !note.matches("label, legend") && isVisible(note));
  return shorten(notes.map((note) => textOf(note)).find(Boolean) ?? "", 300);
}

/** How to know a field and its value again, even in the document that answers the form. */
function entryOf(field) {
  return {
    key: field.name || field.id || namesOf(field)[0] || "",
    value: field.type === "password" || secretFields.has(field) ? null : `${valueOf(field)}`,
  };
}

/** The site's words, if it has newly said no. `entries` maps each field that was filled to its value. */
async function rejection(texts, entries) {
  await whenTrue(() => isParsed() && !isDrawing() && !awaitsRequest(100), 200);
  const details = () => alertsShown().join(" ");
  for (const text of texts) {
    const nodes = occurrences(document, text, { skip: isField }).find((nodes) => nodes.some(isFresh));
    if (!nodes) continue;
    const block = lineage(parentOf(nodes[0])).find((at) => getComputedStyle(at).display !== "inline");
    const words = shorten(textOf(block, { skip: isField }), 300);
    return details().includes(words) ? details() : `${words} ${details()}`.trim();
  }
  for (const field of invalidFields()) {
    if (sinceMark.invalid.has(field) || !faceOf(field)) continue;
    const { key, value } = entryOf(field);
    // A form that is cleared after a success marks its empty fields invalid, so what was sent must still be there.
    const kept = ([name, sent]) =>
      queryAll(FIELDS).some(
        (other) => (other.name || other.id || namesOf(other)[0]) === name && entryOf(other).value === sent,
      );
    const sent = Object.entries(entries).filter(([, value]) => value);
    if (key in entries ? entries[key] !== value : !(sent.length && sent.every(kept))) continue;
    const said = [...byIds(field, "aria-errormessage"), ...byIds(field, "aria-describedby")]
      .filter(isVisible)
      .map((note) => textOf(note))
      .join(" ");
    return `${describe(field)}: ${said || complaintBeside(field) || details() || "marked as invalid"}`;
  }
  return null;
}

expose({ mark, lookFor, showing, hasAdded, alertsShown, rejection });

// Looks for a text on the page for `expect` and `sees`, and tells whether it is new since the last input.

const BANNER_NAMES =
  /alert|toast|flash|message|\bmsg|notif|notice|banner|snack|success|feedback|result\b|confirm|^status$/i;
// Unless a write has followed the last input, these class names mark ordinary content as often as a message.
const CONTENT_NAMES = /\S+result\S*|\S*result\S+|\S*(badge|label|text)-success/gi;
const ALERTS =
  "[role=alert], [role=alertdialog], .errornote, .errorlist, .error, .errors, .error-message, .alert, .invalid-feedback, .toast, .messagelist, .messages, .flash";
const INVALID =
  "[aria-invalid=true], .is-invalid, .invalid, .error, .errors, .has-error, .field-error, .field_with_errors, .Mui-error, [class*=--error]";

// The longest timers that are awaited because they could remove a text. ROLLBACK_MS applies to a text drawn
// before the write's response, and REDRAW_MS to a text drawn after the response.
const ROLLBACK_MS = 2500;
const REDRAW_MS = 1000;
const LONGEST_SETTLING_MS = 5000;

// The page's state at the last `mark`. Before any mark, the whole document counts as newer than the last input.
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

/** Records the page's state just before an input, so that later checks can tell new text from old. */
function mark() {
  changeObserver.takeRecords();
  guard = typingInto = null;
  activity.inputAt = now();
  activity.firstInputAt ||= activity.inputAt;
  sinceMark = {
    before: visibleTextNodes(),
    address: location.href,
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
  // A banner that is hidden and shown again counts as new.
  for (const element of [...restyled].slice(0, 50)) {
    if (isBanner(element) && !isShowing(element)) sinceMark.hidden.add(element);
    if (sinceMark.invalid.size)
      for (const field of sinceMark.invalid) if (!isInvalid(field)) sinceMark.invalid.delete(field);
  }
}

/** Records the visible text when the first write's response arrives, before the page handles the response. */
function noteAnswer(request) {
  if (!sinceMark.before || sinceMark.answer || !request.writes || request.background) return;
  sinceMark.answer = { at: now(), shown: visibleTextNodes() };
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

/** Returns the message with which the browser's own validation stopped a form, or null. */
function validationMessage() {
  const { refused, submit, submitted, clicked } = sinceMark;
  const tried = (field) =>
    (submit ? submit.form === field.form && !submit.event.defaultPrevented : !clicked) &&
    !field.form?.noValidate;
  // The browser focuses the invalid field when it stops a form. A script's checkValidity() does not.
  const field =
    !submitted &&
    refused.find((field) => (submit && tried(field)) || (focused() === field && (clicked || tried(field))));
  return field ? `${describe(field)}: ${field.validationMessage}` : null;
}

/** Whether the text node has appeared, changed or been shown again since the last mark. */
function isFresh(node) {
  const { before, hidden } = sinceMark;
  if (!before) return true;
  if (node.nodeType !== Node.TEXT_NODE) return false;
  return before.get(node) !== node.data || (hidden.size > 0 && lineage(node).some((at) => hidden.has(at)));
}

/** Whether the node is in a message box, such as an alert or a toast. */
function isBanner(node, wrote = true) {
  if (closest(node, "td, [role=gridcell]")) return false;
  if (closest(node, "a[href], button, nav") && !closest(node, "[role=alert], [role=status]")) return false;
  const named = (at) =>
    [at.getAttribute("id"), at.getAttribute("class")].some(
      (names) => names && BANNER_NAMES.test(wrote ? names : names.replace(CONTENT_NAMES, "")),
    );
  return lineage(node)
    .take(5)
    .some(
      (at) =>
        at.matches &&
        !at.matches("html, body") &&
        (wrote || isBrief(at)) &&
        (at.matches("[role=alert], [role=status], [aria-live], output") || named(at)),
    );
}

/**
 * Returns a test for the fields to skip in a text search. With `stored`, the values came from the site and
 * not from the run, so only fields that echo a search are skipped.
 */
function fieldFilter(stored) {
  const queries = [location.search, location.hash.replace(/^[^?]*/, "")];
  const values = queries.flatMap((query) => [...new URLSearchParams(query).values()]);
  // A value may be an expression, as in filters=(name:'Revenue 44') or a JSON object.
  const termsOf = (value) => [...value.matchAll(/'([^']+)'|"([^"]+)"|:([^:'",()]+)(?=[,)])/g)];
  const asked = values.flatMap((value) => [value, ...termsOf(value).map((found) => found.slice(1).join(""))]).map(plain);
  const echoes = (field) =>
    field.type === "search" || (field.localName === "input" && asked.includes(plain(field.value)));
  return (element) => isField(element) && (!stored || echoes(element));
}

/** Whether the text says that a list is empty. A list may also say so while its rows are still loading. */
function saysNothingIsThere(text, node) {
  const across = closest(node, "td[colspan], [class*=empty i], [class*=no-data i], [class*=nodata i]");
  return !closest(node, "[role=alert], .toast") && (!!across || /(^|\s)(no|0|nothing|none)(\s|$)/i.test(text));
}

/** Whether the node is in a message that may disappear by itself, and so cannot be watched for long. */
function isTransient(node) {
  const floats = (at) => getComputedStyle(at).position === "fixed";
  return (
    !closest(node, "td, [role=gridcell]") &&
    (isBanner(node) || !!closest(node, `${BUTTONS}, ${DIALOGS}`) || lineage(parentOf(node)).take(4).some(floats))
  );
}

function requestsSinceInput() {
  return [...activity.requests].filter(({ at, background }) => !background && at >= activity.inputAt);
}

/** Whether the page is still acting on a write's answer, by a request or a timer of up to `longest` ms. */
function isSettling(longest) {
  const since = sinceMark.answer?.at ?? activity.inputAt;
  const busy = requestsSinceInput().length > 0 || isDrawing() || awaitsTimer(longest, since);
  return busy && now() - since < LONGEST_SETTLING_MS;
}

/**
 * Classifies a text that is new since a write. The text is "fresh" once the page has settled. Until then it
 * is "optimistic" if it was drawn before the write's response, and "settling" if it was drawn after.
 */
function freshnessOf(nodes, wrote) {
  const { before, answer } = sinceMark;
  const unanswered = !answer && requestsSinceInput().some(({ writes }) => writes);
  if (!before || !(wrote || unanswered)) return "fresh";
  if (unanswered || (answer && nodes.every((node) => answer.shown.get(node) === node.data)))
    return isSettling(ROLLBACK_MS) ? "optimistic" : "fresh";
  return !isTransient(nodes[0]) && isSettling(REDRAW_MS) ? "settling" : "fresh";
}

/** Whether the text is absent only for now, because the page is still settling after a write and may restore it. */
function mayReturn(text, wrote) {
  const { before, answer } = sinceMark;
  if (!wrote || !answer) return false;
  const pattern = wordsPattern(text);
  const removed = ([node, data]) => answer.shown.get(node) !== data && plain(data).search(pattern) >= 0;
  return isSettling(before.entries().some(removed) ? ROLLBACK_MS : REDRAW_MS);
}

/** Classifies a text's occurrences in one place: a result of `freshnessOf`, "banner" (old), "old", or null. */
function textStateOf(found, wrote) {
  const fresh = found.filter((nodes) => nodes.some(isFresh)).map((nodes) => freshnessOf(nodes, wrote));
  if (fresh.length) return ["fresh", "settling", "optimistic"].find((kind) => fresh.includes(kind));
  return found.length ? (found.every((nodes) => isBanner(nodes[0], wrote)) ? "banner" : "old") : null;
}

/**
 * Searches for `text`. Returns its `textStates`, one for each place, and the `flaws` of the occurrences that
 * do not count. `stored` lets the values of fields count, `whole` requires a whole cell, and `wrote` says
 * that a write has gone out since the last input. With `absence`, the result always includes the state of the
 * page.
 */
async function lookFor(text, within, { stored, absence, whole, wrote }) {
  if (!(await whenTrue(isParsed, 100))) return { ready: false };
  const options = { skip: fieldFilter(stored) };
  // A row that differs only in case is never taken for absent.
  within = { ...within, orAnyCase: absence };
  const searchesRows = absence && !Object.keys(within.row).length;
  const { underway, unsure } = searchesRows ? await revealText(text, within, options, () => mayReturn(text, wrote)) : {};
  if (underway !== undefined) return { ready: false, underway };
  const revealed = await revealedPlaces(within, ([{ roots }]) =>
    roots.flatMap((root) => occurrences(root, text, options))[0]?.[0],
  );
  if (!revealed) return { ready: false, underway: isSearchUnderway() };
  const { places, lack, near } = revealed;
  const flaws = new Set();
  let early = false;
  let longerCell = null;
  const textStates = places.map(({ roots, cells }) => {
    const found = roots
      .flatMap((root) => occurrences(root, text, options))
      .filter((nodes) => {
        const flaw = flawOf(nodes, text, whole && cells);
        if (flaw) flaws.add(flaw);
        return !flaw;
      });
    early ||= found.length > 0 && found.every(([node]) => saysNothingIsThere(text, node));
    const cellsShown = absence ? found.slice(0, MOST_LISTED).map(([node]) => closest(node, "td, [role=gridcell]")) : [];
    const isLonger = (cell) => cell && !cellSays(cell, plain(text));
    if (cellsShown.length && cellsShown.every(isLonger)) longerCell ??= shorten(cellText(cellsShown[0]));
    const showsIcon = (cell) => !textOf(cell) && !cell.querySelector(FIELDS) && cellSays(cell, plain(text));
    if (!found.length && cells?.some(showsIcon)) return sinceMark.before ? "old" : "fresh";
    return textStateOf(found, wrote);
  });
  const shown = textStates.some((kind) => /fresh|settling|optimistic/.test(kind));
  const page = shown && !early && !absence ? null : pageState(within, revealed, !stored);
  // The first column of a row names its record. If that record is here with other values, the check fails on this page.
  const key = Object.fromEntries(Object.entries(within.row).slice(0, 1));
  if (page?.otherPages && !absence && placesFor({ ...within, row: key }).places.length === 1) page.otherPages = null;
  return {
    ready: true,
    loaded: isLoaded(),
    early,
    lack,
    near,
    places: places.length,
    placeNames: places[0]?.cells ? places.slice(0, MOST_LISTED).map(describePlace) : [],
    textStates,
    flaws: [...flaws],
    longerCell,
    pagedBeside: absence && Object.values(within.row).includes(text) && places[0]?.table ? signOfOtherPages(places[0].table) : null,
    unsearched: unsure,
    mayReturn: absence && mayReturn(text, wrote),
    page,
  };
}

/** Returns the indexes of the columns that are named like one of the `fields`, apart from those that find the row. */
function columnsLike(table, within, fields) {
  const keys = Object.keys(within.row).flatMap((name) => columnsNamed(table, name));
  const isLike = ([name = ""]) => fields.some((field) => plainName(name).search(wordsPattern(plainName(field))) >= 0);
  return [...table.columns.keys()].filter((at) => isLike(table.columns[at]) && !keys.includes(at));
}

/** Returns one of the `typed` texts that the check finds only in another case, in its text or in a column of its row. */
function inOtherCase({ text, within, contains, typed, fields }, stored) {
  const options = { skip: fieldFilter(stored) };
  const differing = (wanted, roots, cells) => {
    const find = (part, cased) => roots.filter(Boolean).flatMap((root) => occurrences(root, part, { ...options, cased }));
    const found = new Set(find(wanted).filter((nodes) => !flawOf(nodes, wanted, cells)).flat());
    const shows = (part, cased) => find(part, cased).some(([node]) => found.has(node));
    return typed.find((part) => plain(wanted).includes(plain(part)) && shows(part, false) && !shows(part, true));
  };
  const inPlace = ({ roots, table, cells }) => {
    const alike = table ? columnsLike(table, within, fields).map((at) => cells[at]) : [];
    const inColumn = ([name, value]) => table && differing(value, columnsNamed(table, name).map((at) => cells[at]));
    return Object.entries(within.row).map(inColumn).find(Boolean) ?? differing(text, alike.length ? alike : roots, !contains && cells);
  };
  return placesFor(within).places.map(inPlace).find(Boolean) ?? null;
}

/** Returns a column that is named like one of the `fields`, if no such column has the text in the row. */
function columnLacking(text, within, fields) {
  const [{ table, cells } = {}] = placesFor(within).places;
  if (!table) return null;
  const alike = columnsLike(table, within, fields);
  const shows = (cell) => cell && (cellSays(cell, plain(text)) || occurrences(cell, text).length > 0);
  return alike.length && !alike.some((at) => shows(cells[at])) ? table.columns[alike[0]][0] : null;
}

/** Returns those of the texts that are visible. */
function showing(texts) {
  return texts.filter((text) => occurrences(document, text, { skip: isField }).length);
}

/** Whether the box only names a field. Forms colour the label of a refused field as they do the message. */
function isCaption(box) {
  const label = closest(box, "label") ?? box.querySelector("label");
  const first = label?.control ? labelsOf(label.control)[0] : label;
  return !!label && label === first && textOf(label) === textOf(box);
}

/** Returns the visible notes that the field names as its error message or its description. */
function notesOf(field) {
  return [...byIds(field, "aria-errormessage"), ...byIds(field, "aria-describedby")].filter(isVisible);
}

function alertsShown() {
  const shown = [...queryAll(ALERTS), ...invalidFields().flatMap(notesOf)].filter(
    (box) => !isField(box) && isVisible(box) && isShowing(box) && !box.querySelector(FIELDS),
  );
  const texts = innermost(shown.filter((box) => !isCaption(box))).map((box) => shorten(textOf(box), 200));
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

/** Returns the error message that is next to this field and to no other field. */
function complaintBeside(field) {
  const notes = lineage(parentOf(field))
    .take(3)
    .filter((box) => fieldsShownIn(box).length <= 1 && !box.matches("form, body"))
    .flatMap((box) => queryAll("[class*=error i], .invalid-feedback", box))
    .filter((note) => !holds(note, field) && !note.matches("legend") && !isCaption(note) && isVisible(note));
  return shorten(notes.map((note) => textOf(note)).find(Boolean) ?? "", 300);
}

/** Returns the text that a field's invalid box shows besides its caption. It may be an error or a standing hint. */
function noteBeside(field) {
  const box = lineage(parentOf(field)).take(4).find((at) => at.matches(INVALID));
  if (!box || fieldsShownIn(box).length > 1) return "";
  return shorten(textOf(box, { skip: (part) => isField(part) || part.matches("label, legend, button") }), 300);
}

/** Returns a field's key and value, by which it can be recognized even in the page that the form leads to. */
function entryOf(field) {
  return {
    key: field.name || field.id || namesOf(field)[0] || "",
    value: field.type === "password" || secretFields.has(field) ? null : `${valueOf(field)}`,
  };
}

/** Whether a field of this name still holds what was entered. */
function isKept([name, value]) {
  return queryAll(FIELDS).some((field) => {
    const entry = entryOf(field);
    return entry.key === name && entry.value === value;
  });
}

/**
 * Returns the site's message if one of `texts` has newly appeared, an element that fits one of `selectors` has
 * new text, or a field has newly been marked invalid. Otherwise null. `entries` maps each field that was filled
 * to its value.
 */
async function rejection({ texts, selectors }, entries) {
  await whenTrue(() => isParsed() && !isDrawing() && !awaitsRequest(100), 200);
  const details = () => alertsShown().join(" ");
  const boxes = selectors.flatMap((css) => queryAll(css)).filter((box) => isShowing(box) && hasNewText(box));
  const quotes = innermost(boxes).map((box) => textOf(box, { skip: isField }));
  if (quotes.length) return shorten([...new Set(quotes)].join(" "), LONGEST_MESSAGE);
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
    // A form that is cleared after a success marks its empty fields invalid, so the sent values must remain.
    const sent = Object.entries(entries).filter(([, value]) => value);
    if (key in entries ? entries[key] !== value : !(sent.length && sent.every(isKept))) continue;
    const said = (attribute) => byIds(field, attribute).filter(isVisible).map((note) => textOf(note)).join(" ");
    // A field's description may be only its help text.
    const own = said("aria-errormessage") || complaintBeside(field) || said("aria-describedby");
    const marked = [`${describe(field)}: marked as invalid`, noteBeside(field)].filter(Boolean).join(". ");
    return own ? `${describe(field)}: ${own}` : newErrors() || details() || marked;
  }
  return null;
}

expose({ mark, lookFor, inOtherCase, columnLacking, showing, alertsShown, rejection });

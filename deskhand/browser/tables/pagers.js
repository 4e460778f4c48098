// Reads a table's pager: the current page, whether more pages follow, and the control for the next page.

const PAGERS = ["pagin", "pager", "paging"]
  .flatMap((word) => [`[class*=${word} i]`, `[id*=${word} i]`, `[aria-label*=${word} i]`])
  .join();
const PAGE_LINK = /[?&/_](p|pg|page|paged|page_?(no|num|number)|offset|start)[=/]\d/i;
const ELLIPSIS = /^(\.{2,}|…|•••|⋯)$/;
const FORWARD_GLYPHS = /^([>›»→❯▶►⟩]|>>)$/;
const PAGER_CONTROLS = "a, button, [role=button], [role=link], input:is([type=submit], [type=button], [type=image])";
const CALENDARS = "[class*=calendar], [class*=datepicker]";
const ROWS_TO_FIND_HEADERS = 12;
let turnedAt = Infinity;

/** Returns the elements around the table that belong to no other table. */
function surroundingsOf(table) {
  if (table.surroundings) return table.surroundings;
  const others = tablesIn(document, ROWS_TO_FIND_HEADERS).filter(
    (other) =>
      !other.elements.some((element) => table.elements.includes(element)) &&
      isListing(other) &&
      !holds(table.element, other.element) &&
      !holds(other.element, table.element),
  );
  const shared = (box) => others.some(({ element }) => holds(box, element));
  const top = lineage(commonAncestor(table.elements)).find(
    (at) => at === document.body || !parentOf(at) || shared(parentOf(at)),
  );
  const roots = [top];
  for (let next = top.nextElementSibling; next && !shared(next); next = next.nextElementSibling)
    roots.push(next);
  return (table.surroundings = roots);
}

function isSwitchedOff(control) {
  const marked = (at) =>
    [...at.classList].some((name) => /(^|[-_])(disabled|inactive)$/i.test(name) && !name.includes(":"));
  const dead = control.matches("a:not([href]), span") && !looksClickable(control);
  return (
    isDisabled(control) ||
    dead ||
    getComputedStyle(control).pointerEvents === "none" ||
    lineage(control).take(3).some(marked)
  );
}

function isMarkedCurrent(element) {
  return (
    (element.ariaCurrent ?? "false") !== "false" ||
    /(^|[-_ ])(active|current|selected)\b/i.test(element.getAttribute("class") ?? "")
  );
}

/** Returns the set of row elements that hold records. */
function recordRowElements(table) {
  return (table.recordElements ??= new Set(table.rows.filter((row) => !isNotice(row, table)).flatMap((row) => row.parts)));
}

function outsideRows(table) {
  const rows = recordRowElements(table);
  return (element) => !lineage(element).some((at) => rows.has(at));
}

/** Whether the element comes after the table's first row, or after its header if it has no rows. */
function follows(table, element) {
  const start = table.rows[0]?.parts[0] ?? table.element;
  return !!(start.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING);
}

/** Returns the numbers and ellipses in a box, each as {number, element, control, marked}. An ellipsis has no number. */
function pagerItems(box) {
  return piecesOf(box, { skip: isField }).flatMap(([node, raw]) => {
    const text = withAsciiDigits(tidy(raw));
    if (!node || !(/^\[?\d{1,7}\]?$/.test(text) || ELLIPSIS.test(text))) return [];
    const digits = (element) => withAsciiDigits(element.textContent).match(/\d+/g)?.length ?? 0;
    const near = lineage(parentOf(node))
      .take(3)
      .filter((at) => holds(box, at) && at !== box && digits(at) === Number(/\d/.test(text)))
      .toArray();
    const presses = (at) => at.matches("a[href], button, [role=button], [role=link]") || listensTo(at, "click");
    // Some pagers listen for clicks on the whole list of numbers.
    const control = near.find(presses) ?? near.find((at) => getComputedStyle(at).cursor === "pointer");
    const number = ELLIPSIS.test(text) ? null : Number(text.match(/\d+/));
    return [{ number, element: parentOf(node), control, marked: near.some(isMarkedCurrent) }];
  });
}

/**
 * Finds a pager of numbers, and returns {current, later, box}, or null. `later` are the items that follow the
 * current one. Page numbers count up by one or across an ellipsis, which page sizes beside them do not. If the
 * pager marks no page, it is `assumed` to be on page `expected`.
 */
function numberedPager(table, expected) {
  const roots = surroundingsOf(table);
  const outside = outsideRows(table);
  // Utility classes never name a pager, so any clickable number below the rows may be a page number.
  const turns = (control) =>
    PAGE_LINK.test(control.getAttribute("href") ?? "") ||
    (!closest(control, `${CALENDARS}, aside, footer, [role=tablist]`) && (follows(table, control) || isNearList(table, control)));
  const isItem = (text) => /^\p{Nd}+$/u.test(text) || ELLIPSIS.test(text);
  const around = select(PAGER_CONTROLS, roots)
    .filter((control) => isItem(control.textContent.trim()) && outside(control) && turns(control))
    .map((control) => lineage(parentOf(control)).take(5).find((at) => holds(at, table.element) || pagerItems(at).length > 1))
    .filter(Boolean);
  const boxes = [...new Set([...select(PAGERS, roots), ...around])].filter(
    (box) => !holds(box, table.element) && outside(box) && isVisible(box),
  );
  // A pager with no box of its own is a run of links and texts beside the table.
  const loose = around.filter((box) => holds(box, table.element)).slice(0, 1);
  for (const box of [...boxes, ...loose]) {
    const items = pagerItems(box).filter(({ element }) => outside(element) && !table.headers.some(({ parts }) => holds(parts[0], element)));
    const leadsTo = (other, number) => other?.control && (other.number === null || other.number === number);
    const inRun = items.filter(
      ({ number }, at) => number !== null && (leadsTo(items[at - 1], number - 1) || leadsTo(items[at + 1], number + 1)),
    );
    const shown = [inRun.filter(({ marked }) => marked), inRun.filter(({ control }) => !control || isDisabled(control))].find((own) => own.length === 1);
    const current = shown?.[0] ?? inRun.find(({ number }) => number === expected);
    if (!current) continue;
    const later = [];
    for (const item of items.slice(items.indexOf(current) + 1)) {
      const before = later.at(-1) ?? current;
      if (item.number !== null && !(before.number === null ? item.number > current.number : item.number === before.number + 1)) break;
      later.push(item);
    }
    return { current, later, box, assumed: !shown };
  }
  return null;
}

/** Returns the position that a pager of numbers shows, or null. `PagerPosition` in Python explains its fields. */
function numberedPosition(table, expected) {
  const pager = numberedPager(table, expected);
  if (!pager) return null;
  const { current: { number: at }, later, assumed } = pager; // prettier-ignore
  const offered = later.filter(({ control }) => control && !isSwitchedOff(control));
  const last = Math.max(at, ...offered.map(({ number }) => number));
  const words = `page ${at} of ${offered.length && offered.at(-1).number === null ? `more than ${last}` : last}`;
  return { unit: "page", at, next: at + 1, more: offered.length > 0, past: false, assumed, words };
}

/** Returns the control that comes just after the current page's number, if that is the pager's last number. */
function controlAfterNumbers({ current, later, box }) {
  const isLater = (control) => !holds(control, current.element) && current.element.compareDocumentPosition(control) & Node.DOCUMENT_POSITION_FOLLOWING;
  return later.length ? null : queryAll(PAGER_CONTROLS, box).find((control) => isLater(control) && isVisible(control));
}

/** Whether the control's icon is a single arrow that points forward. */
function hasForwardIcon(control) {
  // An icon font draws a word such as chevron_right as its picture.
  const glyph = textOf(control) ? "" : tidy(control.textContent);
  const icon = [control, ...control.querySelectorAll("*")]
    .flatMap((part) => ["class", "data-icon", "data-testid"].map((name) => part.getAttribute(name)))
    .concat(control.querySelector("use")?.href.baseVal, glyph)
    .join(" ");
  return /(angle|chevron|arrow|caret)[-_]?(right|forward)|next/i.test(icon) && !/double|last|to-line|bar\b/i.test(icon);
}

function isInPager(table, control) {
  const pager = closest(control, PAGERS);
  return !!pager && !holds(pager, table.element);
}

/** Returns the visible controls around the table's records. */
function controlsAround(table) {
  const outside = outsideRows(table);
  const inHeader = (control) => table.headers.some(({ parts }) => parts.some((part) => holds(part, control)));
  // A plain box is a control too if it has a short text and a click listener of its own.
  const isControl = (element) =>
    element.matches(PAGER_CONTROLS) ||
    (listensTo(element, "click") && element.textContent.trim().length < 60 && !element.querySelector(CONTROLS) && !closest(element, PAGER_CONTROLS));
  return select(`${PAGER_CONTROLS}, div, span, li, p, td, tr`, surroundingsOf(table)).filter(isControl).filter(
    (control) => outside(control) && isVisible(control) && !closest(control, CALENDARS) && !inHeader(control),
  );
}

/** Returns a control's name without its numbers, so that "Load 4 more" is the same as "Load 10 more". */
function nameWithoutNumbers(name) {
  return tidy(plainName(name).replace(/\(?\p{Nd}[\p{Nd},.]*\)?/gu, " "));
}

/** Returns the addresses of what the page has loaded, and of the images that it may still be loading. */
function resourceAddresses() {
  const loaded = performance.getEntriesByType("resource").map((entry) => entry.name);
  return [...new Set([...loaded, ...[...document.images].map((image) => image.currentSrc || image.src)])];
}

/**
 * Finds the control for the next page: the target, the next page's number or an arrow. Returns {ref, text,
 * address}, or {off} if it is disabled, {several}, {badSelector}, or {} if there is none. `named` says that the
 * target itself was found, and `addressAfter` is the link of the page after that one. `cookies` are those that
 * scripts can see, and `resources` are the addresses that the page loads. The current page is the `page`th that was read.
 */
function pagerControl(target, within, page) {
  const table = tableReading.grid.look();
  const roots = surroundingsOf(table);
  const outside = outsideRows(table);
  const numbered = memo(() => numberedPager(table, page));
  const offer = (control) => {
    if (isSwitchedOff(control)) return { off: true };
    const address = addressOf(control)?.href;
    // A script that fetches the rows may rely on the site to remember which page was asked for last.
    const isServed = activity.servedRows.has(table.rows.at(-1)?.parts[0]);
    const isSandboxed = window.origin === "null";
    const later = address && isServed && !isSandboxed && !navigator.serviceWorker?.controller ? (numbered()?.later ?? []) : [];
    const cookies = isSandboxed ? "" : document.cookie;
    const [next, after] = later.map((item) => item.number && item.control && addressOf(item.control)?.href);
    const addressAfter = next === address ? after : null;
    return { ref: refOf(control), text: describe(control), address, addressAfter, cookies, resources: addressAfter ? resourceAddresses() : [] };
  };
  const { places } = placesFor({ ...within, row: {} });
  const controls = memo(() => controlsAround(table));
  for (const locator of target) {
    if (locator.css && !isSelector(locator.css)) return { badSelector: locator.css };
    let all = matchesFor(locator, "click", places).elements.filter(outside);
    const wanted = nameWithoutNumbers(locator.name ?? "");
    const isOwn = (control) => roots.some((root) => holds(root, control));
    // Links to one address count as one match, and the one that is kept may be outside this table's surroundings.
    if (wanted && !(locator.nth || locator.css ? all.length : all.some(isOwn))) all = controls().filter((control) => namesOf(control).some((name) => nameWithoutNumbers(name) === wanted));
    const own = locator.nth ? all.slice(locator.nth - 1, locator.nth) : all.filter(isOwn);
    // The same pager is often both above and below the rows.
    const twins =
      own.length === 2 && follows(table, own[0]) !== follows(table, own[1]) && own[0].href === own[1].href;
    const found = twins ? own.slice(1) : own.length || locator.nth || !locator.css ? distinct(own, "click") : all;
    if (found.length > 1) return { several: found.map(describe) };
    if (found.length) return { ...offer(found[0]), named: true };
  }
  const pager = numbered();
  if (pager) {
    // At the end of a window of numbers, an ellipsis or an arrow leads to the next window.
    const arrow = controlAfterNumbers(pager);
    const following = pager.later[0]?.control ?? (arrow && (FORWARD_GLYPHS.test(textOf(arrow)) || hasForwardIcon(arrow)) && arrow);
    return following ? offer(following) : {};
  }
  // The same pager may be above and below the rows, and "Last" comes after "Next".
  const saysNext = (control) => namesOf(control).some((name) => /^(go to )?next page$/.test(plain(name)));
  const isNext = (control) => control.matches("a[rel~=next]") || (!textOf(control) && saysNext(control));
  const arrow =
    controls().find((control) => !textOf(control) && isInPager(table, control) && hasForwardIcon(control)) ??
    (target.some(({ name }) => plain(name ?? "") === "next") && controls().find(isNext));
  return arrow ? offer(arrow) : {};
}

expose({
  pagerControl,
  aimAtPager(ref, marks) {
    turnedAt = now();
    return aimToClick(ref, marks);
  },
});

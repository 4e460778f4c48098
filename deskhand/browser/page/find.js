// Finds the elements in one document that match a step's target. Called by targets.py.

const MOST_LISTED = 10;

function looksClickable(element) {
  const reacts = (at) =>
    !at.matches("html, body") &&
    (listensTo(at, "click", "mousedown", "pointerdown") ||
      at.matches("[tabindex='0'], a, [role=row], [role=gridcell]"));
  return getComputedStyle(element).cursor === "pointer" || lineage(element).take(4).some(reacts);
}

const LINKS_WITH_ADDRESS = "a[href]:not([href^='#'], [href^='javascript:' i], [href=''])";
const LINKS_AWAY = `${LINKS_WITH_ADDRESS}:not([onclick])`;

/** Whether a click on the element would leave the page or submit a form, which `select` must not do. */
function leavesPage(element) {
  const control = closest(element, `${LINKS_AWAY}, [type=submit], form button:not([type])`);
  const opens = "[aria-haspopup], [aria-expanded], [data-toggle], [data-bs-toggle], [class*=dropdown]";
  return !!control && !control.matches(opens);
}

/** The elements that match `selector`, among the `roots` and under them. */
function select(selector, roots) {
  return roots.flatMap((root) => [...(root.matches?.(selector) ? [root] : []), ...queryAll(selector, root)]);
}

// Listing a page searches it once for each control, so what is known of an element is kept between the searches.
const plainNamesOf = briefly((element) => namesOf(element).map(plainName));
const nameSourcesOf = briefly(nameSources);

/** Whether the element could have `word` in a name. This cheap test spares most elements `namesOf`. */
function mayBeNamed(element, word) {
  return nameSourcesOf(element)?.includes(word) ?? true;
}

/** Returns a text that has every word of the element's names, or null if a name may come from elsewhere. */
function nameSources(element) {
  if (
    element.shadowRoot ||
    element.getRootNode() !== document ||
    element.hasAttribute("aria-labelledby") ||
    labelsOf(element).length
  )
    return null;
  if (element.matches(BUTTON_INPUTS)) return null;
  let said = element.textContent;
  for (const icon of element.querySelectorAll("[alt], [title], [aria-label]"))
    said += ["", "alt", "title", "aria-label"].map((name) => icon.getAttribute(name)).join(" ");
  for (const name of element.getAttributeNames())
    if (/label|alt|title|placeholder/.test(name)) said += element.getAttribute(name);
  return plain(said);
}

/** The value that a caption introduces: in a term list, a table of two columns, or a read-only form row. */
function valueBeside(caption) {
  if (closest(caption, `${PRESSABLE}, thead, nav, [role=columnheader]`)) return null;
  const text = captionOf(caption);
  for (const at of lineage(caption).take(4)) {
    if (captionOf(at) !== text) break;
    if (at.localName === "th" && at.nextElementSibling?.localName === "th") break;
    // A list between a row's heading and its text field only qualifies the value.
    if (at.localName === "th" && at.nextElementSibling?.querySelector(LISTS)) {
      const field = fieldsShownIn(parentOf(at)).find((each) => !each.matches(LISTS) && rowCaption(each));
      if (field) return field;
    }
    for (let next = at.nextSibling; next; next = next.nextSibling) {
      if (next.nodeType === Node.TEXT_NODE && /[^\s:]/.test(next.data)) return next;
      if (
        next.nodeType === Node.ELEMENT_NODE &&
        !next.matches(HINTS) &&
        (isVisible(next) || (next.matches("dd, td, div, span, p") && next.checkVisibility()))
      )
        return next;
    }
  }
  return null;
}

/** The cells under this heading in tables of one row, which is how some pages lay a record out. */
function soleCellsUnder(name, roots) {
  return roots
    .flatMap((root) => tablesIn(root))
    .filter((table) => table.declared && table.rows.length === 1 && !isNotice(table.rows[0], table))
    .flatMap((table) => columnsNamed(table, name).map((at) => table.rows[0].cells[at]))
    .filter(Boolean);
}

/** The dropdowns that follow a checkbox or radio button on its line: "( ) Change status to [Open]". */
function listsAfter(toggle) {
  const listsIn = (box) => distinct(queryAll(LISTS, box).filter(faceOf), "select");
  const line = lineage(parentOf(toggle))
    .take(4)
    .find((box) => listsIn(box).length);
  if (!line || queryAll(TOGGLES, line).length > 1) return [];
  const start = faceOf(toggle).getBoundingClientRect();
  return listsIn(line).filter((list) => {
    const box = faceOf(list).getBoundingClientRect();
    return box.left >= start.right && box.top < start.bottom && box.bottom > start.top;
  });
}

const DOTS = /^(\.\.\.|[⋮⋯]|•••)$/;

/** The controls whose icon is three dots. This matches their appearance, and does not guess their purpose. */
function dotsIcons(roots) {
  const drawn = (icon) =>
    /(^|[-_ #])(more[-_]?(horiz|vert)\w*|ellipsis|three-dots|dots-(vertical|horizontal)|kebab)/i.test(
      `${/^\s*\w+_\w+\s*$/.test(icon.textContent) ? icon.textContent : ""} ${icon.textContent.trim() ? "" : iconName(icon)}`,
    );
  return select("i, svg, span", roots)
    .filter((icon) => drawn(icon) && isVisible(icon) && (closest(icon, PRESSABLE) || looksClickable(icon)))
    .map((icon) => closest(icon, PRESSABLE) ?? icon);
}

/** The searches for a name, the most reliable first. The first search that finds anything is used. */
function searchesFor(kind, name, roots) {
  const wanted = plainName(name);
  const word = wanted.split(" ")[0];
  const fits = (names) => names.some((own) => plainName(own) === wanted);
  const named = (selector) =>
    select(selector, roots).filter(
      (element) => mayBeNamed(element, word) && plainNamesOf(element).includes(wanted) && faceOf(element),
    );
  const declared = (selector) => () => named(selector);
  const loose = (selector) => () =>
    select(selector, roots).filter((element) => faceOf(element) && fits(looseNamesOf(element)));
  const texts = () =>
    innermost(named("body *:not(script, style, option, svg *)").filter((element) => !isField(element)));
  const clickables = () => texts().filter(looksClickable);
  const counted = () =>
    select(PRESSABLE, roots).filter(
      (element) =>
        /\d\s*\)\s*$/.test(element.textContent) &&
        fits([textOf(element).replace(/\( ?\d+ ?\)$/, "")]) &&
        faceOf(element),
    );
  const dotted = () => (DOTS.test(wanted) ? dotsIcons(roots) : []);
  const values = `${TEXT_FIELDS}, ${LISTS}, ${TOGGLES}, [role=slider], output, meter, progress`;
  const introduced = (captions) =>
    captions.map((found) => (fits([captionOf(found)]) ? valueBeside(found) : found)).filter(Boolean);
  const inline = () =>
    innermost(
      select("body *", roots).filter(
        (element) =>
          plain(element.textContent).startsWith(`${wanted}:`) &&
          plainName(element.textContent) !== wanted &&
          isVisible(element),
      ),
    );
  return {
    click: [declared(PRESSABLE), declared(CONTROLS), clickables, loose(`${FIELDS}, ${LISTS}`), counted, dotted],
    fill: [declared(TEXT_FIELDS), loose(TEXT_FIELDS), declared(SLIDER_HANDLES), loose(SLIDER_HANDLES)],
    select: [
      declared(LISTS),
      declared(`${TEXT_FIELDS}, [aria-haspopup], [aria-expanded]:not(a)`),
      loose(`${LISTS}, input[type=radio]`),
      () => select(LISTS, roots).filter((list) => faceOf(list) && fits(promptsOf(list))),
      () => loose(`${TEXT_FIELDS}, button, [tabindex='0']`)().filter((element) => !leavesPage(element)),
      () => clickables().filter((element) => !leavesPage(element)),
      () => counted().filter((element) => !leavesPage(element)),
      () => named(TOGGLES).flatMap(listsAfter),
    ],
    toggle: [
      declared(TOGGLES),
      declared("[aria-pressed]"),
      () => [...named(TREE_ITEM).filter(boxOfItem), ...loose(TOGGLES)()],
    ],
    file: [
      () => select("input[type=file]", roots).filter((input) => fits(namesOf(input))),
      declared(PRESSABLE),
      clickables,
      loose("input[type=file]"),
    ],
    read: [
      () => [...named(values), ...introduced(named("dt, th"))],
      loose(values),
      () => introduced(texts()),
      inline,
      () => soleCellsUnder(name, roots),
    ],
    any: [declared(CONTROLS), texts],
  }[kind];
}

/** The elements that match a locator with a `ref`, `css`, `test_id` or `role`. */
function explicitMatches({ name, role, css, test_id, ref }, roots) {
  if (ref) return [elementOf(ref) ?? redrawnControl(ref)].filter((element) => element && roots.some((root) => holds(root, element)));
  const id = test_id && CSS.escape(test_id);
  const selector = css ?? (id ? `[data-testid=${id}], [data-test-id=${id}], [data-test=${id}]` : "body *");
  return select(selector, roots).filter((element) => {
    if (id && !element.matches(`[data-testid=${id}], [data-test-id=${id}], [data-test=${id}]`)) return false;
    if (role && roleOf(element) !== role) return false;
    const names = () => [...plainNamesOf(element), ...(isField(element) ? looseNamesOf(element).map(plainName) : [])];
    return (
      (!name || names().includes(plainName(name))) &&
      (faceOf(element) || element.type === "file")
    );
  });
}

/** Removes duplicates, leaving one element for each thing that a person would call one control. */
function distinct(elements, kind) {
  const unique = [...new Set(elements)];
  const faces = unique
    .filter((element) => element.matches?.("select, textarea, input"))
    .map((element) => [element, faceOf(element)])
    .filter(([element, face]) => face && face !== element);
  const byFace = Map.groupBy(faces, ([, face]) => face);
  const standsIn = (element) => lineage(element).some((at) => byFace.get(at)?.some(([own]) => own !== element));
  const seen = new Set();
  return innermost(unique.filter((element) => !standsIn(element))).filter((element) => {
    // A handler that refers to its element or to the event may do something else on each link.
    const handler = element.getAttribute?.("onclick") ?? "";
    const goes = element.matches?.(LINKS_WITH_ADDRESS) && !/\b(this|event|arguments)\b/.test(handler);
    const radios =
      element.type === "radio" &&
      (kind === "select" || kind === "read") &&
      `${element.form?.action} ${element.name}`;
    const same = goes
      ? `${element.href} ${element.dataset.method ?? element.dataset.turboMethod ?? ""} ${handler && [handler, ...Object.entries(element.dataset)]}`
      : radios || (kind === "fill" && codeBoxes(element)[0]) || element;
    return !seen.has(same) && seen.add(same);
  });
}

/** Whether the element is a menu's link to the current page, such as "Sign in" above the sign-in form. */
function linksToThisPage(element) {
  return (
    element.localName === "a" &&
    [location.href, location.origin + location.pathname + location.hash].includes(element.href) &&
    !/^(#|$)/.test(element.getAttribute("href")) &&
    !element.matches("[onclick], [data-method], [data-turbo-method]") &&
    !!closest(element, "nav, [role=navigation]")
  );
}

/** The innermost plain element that holds all of a cell's text. A page may listen on it, and not on the cell. */
function contentOf(cell) {
  const text = textOf(cell);
  const inner = text && [...cell.children].find((child) => !child.matches(CONTROLS) && textOf(child) === text);
  return inner ? contentOf(inner) : cell;
}

/** The elements that match one locator, and the `rank` of the search that found them. Rank 0 is the best. */
function matchesFor(locator, kind, places) {
  const roots = places.flatMap((place) => place.roots);
  if (locator.css || locator.role || locator.test_id || locator.ref)
    return { rank: 0, elements: [...new Set(explicitMatches(locator, roots))] };
  const underColumn = () =>
    places.flatMap(({ table, cells }) =>
      table
        ? columnsNamed(table, locator.name)
            .map((at) => cells[at])
            .filter(Boolean)
        : [],
    );
  const inColumn = { click: PRESSABLE, fill: TEXT_FIELDS, select: LISTS, toggle: TOGGLES }[kind];
  const searches = searchesFor(kind, locator.name ?? "", roots);
  if (kind === "read") searches.unshift(underColumn);
  else if (kind === "any") searches.splice(1, 0, () => underColumn().map(contentOf));
  else if (inColumn) searches.splice(1, 0, () => select(inColumn, underColumn()).filter(faceOf));
  // A context menu's item wins even if it is plain text and the page has a button of that name.
  if (hasRightClicked && !locator.nth && (kind === "click" || kind === "any"))
    for (const search of searches) {
      const items = search().filter(isInOpenedMenu);
      if (items.length) return { rank: 0, elements: distinct(items, kind) };
    }
  const modal = memo(openModal);
  for (const [rank, search] of searches.entries()) {
    const elements = search();
    if (!elements.length) continue;
    // Elements behind a modal cannot be acted on, so matches inside the modal win.
    const front = elements.length > 1 && modal() ? elements.filter((element) => holds(modal(), element)) : [];
    const reachable = front.length ? front : elements;
    const inMenu = reachable.length > 1 && !locator.nth ? reachable.filter(isInOpenedMenu) : [];
    const fitting = distinct(inMenu.length ? inMenu : reachable, kind);
    const useful = fitting.filter((element) => !linksToThisPage(element));
    const submits = useful.length === 1 && useful[0].form && !locator.nth;
    return { rank, elements: submits ? useful : fitting };
  }
  return { rank: 0, elements: [] };
}

/**
 * Whether the element is in a dialog, and all that the last input started has ended. A timer that the page set
 * before that input is not waited for, since it does not draw the dialog.
 */
function isInDrawnDialog(element) {
  const inDialog = element.nodeType === Node.ELEMENT_NODE && !!closest(element, DIALOGS);
  return inDialog && activity.inputAt > 0 && isSettled() && !awaitsRequest(LONG_POLL_MS) && !showsSpinner();
}

function memo(compute) {
  let value;
  return () => (value === undefined ? (value = compute()) : value);
}

/**
 * The elements that are closest to the text. If the text is in a dialog, only that dialog's elements count.
 */
function nearest(elements, text) {
  for (const at of lineage(occurrences(document, text)[0]?.[0])) {
    const inside = elements.filter((element) => holds(at, element));
    if (inside.length || at.matches?.(DIALOGS)) return inside;
  }
  return [];
}

/**
 * The matches of each locator of `target` in this document. If the first locator matches one element, the
 * exposed function named by `then` is applied to it at once, which saves a round trip. With `watched`, a
 * single match also has its signals for healing.
 */
async function find({ target, kind, within, near, then, args, watched, searched }) {
  const ready = { read: isLoaded, fill: keepsText, any: () => isUsable() && !awaitsMenu() }[kind] ?? isUsable;
  if (!(await whenTrue(ready, 100))) return { ready: false };
  const { underway, unsure } = await continueTargetSearch(target, within);
  if (underway) return { ready: false, underway };
  const revealed = await revealedPlaces(within, (places) => seekTarget(target, kind, places));
  if (!revealed) return { ready: false, underway: isSearchUnderway() };
  const { places, lack, near: names } = revealed;
  const result = { ready: true, lack, near: names, places: places.length, fits: [], unsearched: unsure };
  if (kind === "click" || kind === "fill" || kind === "any") result.standing = standingMessages();
  if (places.length > 1) result.placeNames = places.slice(0, MOST_LISTED).map(describePlace);
  for (const locator of places.length ? target : []) {
    if (locator.css && !isSelector(locator.css)) return { ...result, badSelector: locator.css };
    let { rank, elements } = matchesFor(locator, kind, places);
    if (near) elements = nearest(elements, near);
    const listed = elements.slice(0, Math.max(MOST_LISTED, locator.nth ?? 0));
    const matches = listed.map((node) => ({
      ref: refOf(node),
      text: describe(node.matches ? node : parentOf(node)),
      id: CSS.escape(node.getAttribute?.("id") ?? ""),
    }));
    if (watched && elements.length === 1) matches[0].seen = signalsWithRivals(elements[0], kind, places);
    result.fits.push({ rank, count: elements.length, matches });
    if (
      then &&
      locator === target[0] &&
      elements.length === 1 &&
      places.length === 1 &&
      (locator.nth ?? 1) === 1 &&
      (rank < 2 || isLoaded() || isInDrawnDialog(elements[0]))
    ) {
      return { ...result, loaded: true, applied: await exposed[then](matches[0].ref, ...args) };
    }
  }
  if (!result.fits.some(({ count }) => count)) result.page = pageState(within, revealed, searched);
  return { ...result, loaded: isLoaded() };
}

function isSelector(css) {
  try {
    return !document.createDocumentFragment().querySelector(css);
  } catch {
    return false;
  }
}

/** The names of the visible controls of this kind, from which an error message suggests one. */
function availableNames(kind, within) {
  const { places } = placesFor(within);
  const selector =
    { click: PRESSABLE, fill: TEXT_FIELDS, select: LISTS, toggle: TOGGLES, read: `${FIELDS}, dt, th, label` }[
      kind
    ] ?? CONTROLS;
  const elements = select(
    selector,
    places.flatMap((place) => place.roots),
  )
    .slice(0, 2000)
    .filter(faceOf);
  const navigation = new Set(elements.filter((element) => closest(element, "nav, aside, header")));
  elements.sort((a, b) => navigation.has(a) - navigation.has(b));
  const columns =
    kind === "read" ? places.flatMap(({ table }) => table?.columns.map((names) => names[0]) ?? []) : [];
  return [...columns, ...elements.map((element) => namesOf(element)[0] ?? looseNamesOf(element)[0])]
    .filter(Boolean)
    .map((name) => shorten(name.replace(/[\s:*]+$/, "")));
}

/** Locators for the buttons and links that show only an icon: `{role: button, nth: 2} (trash icon)`. */
function namelessControls(within) {
  const roots = placesFor(within).places.flatMap((place) => place.roots);
  return ["button", "link"].flatMap((role) =>
    select(role === "link" ? "a, [role=link]" : `button, summary, input, [role=button]`, roots)
      .filter((element) => roleOf(element) === role && faceOf(element))
      .slice(0, 200)
      .flatMap((element, at) => {
        const icon = !namesOf(element).length && iconName(element);
        return icon ? [`{role: ${role}, nth: ${at + 1}} (${icon})`] : [];
      }),
  );
}

expose({ find, isSelector, availableNames, namelessControls });

// Collects the signals (names, ids, links, section) by which healing recognizes a control after a change.

const MOST_CANDIDATES = 1500;
const MOST_RIVALS = 200;
const MOST_ITEMS = 20;
const SIGNAL_ROWS = "tr, [role=row]";
const SIGNAL_OPENERS = `[aria-expanded=false], details:not([open]) > summary, [role=tab][aria-selected=false],
  :is([data-toggle=dropdown], [data-bs-toggle=dropdown]):not([aria-expanded=true])`;
const MENU_BUTTONS = `:is(summary, [aria-expanded], [aria-haspopup]:not([aria-haspopup=false]),
  [data-toggle=dropdown], [data-bs-toggle=dropdown]):not([role=tab], [role=menu], details)`;
const SIGNAL_KINDS = {
  click: `${PRESSABLE}, [onclick]`,
  fill: TEXT_FIELDS,
  select: LISTS,
  toggle: `${TOGGLES}, [aria-pressed]`,
  file: PRESSABLE,
  get read() {
    return `${FIELDS}, output, dd, tbody th + td`; // A getter, because text.js defines FIELDS after this file runs.
  },
  any: CONTROLS,
};

function signalHash(text) {
  let hash = 0x811c9dc5;
  for (let at = 0; at < text.length; at++) hash = Math.imul(hash ^ text.charCodeAt(at), 0x1000193);
  return (hash >>> 8).toString(36);
}

/** Returns the name under which a form sends the element, or the key of the element's table column. */
function fieldSignal(element) {
  const name = element.getAttribute("name");
  if (name)
    return element.matches(`button, ${TOGGLES}`) ? `${name}=${element.getAttribute("value") ?? ""}` : name;
  if (!element.matches("td, th, [role=cell], [role=gridcell]")) return "";
  const named = [...element.classList].find((each) => /^(field|column|col)-[a-z_]{3}/.test(each));
  return element.dataset.field ?? element.getAttribute("col-id") ?? named ?? "";
}

function columnSignals(element, place) {
  const at = place?.cells?.indexOf(element) ?? -1;
  return at < 0 ? null : (place.table.columns[at] ?? []);
}

/** Returns hashes of the label, id and field name. It forces no layout, as it runs for every control on every run. */
function keySignals(element, place) {
  const text = (node) => node?.textContent.trim();
  const holdsValue = isField(element) || element.matches("dd, td, output");
  const label =
    columnSignals(element, place)?.[0] ||
    text(labelsOf(element)[0]) ||
    (element.matches(BUTTON_INPUTS) ? element.value : !holdsValue && text(element)) ||
    element.ariaLabel ||
    element.getAttribute("title") ||
    element.getAttribute("placeholder") ||
    (holdsValue && text(element.previousElementSibling));
  const keys = {};
  for (const [name, said] of Object.entries({
    label,
    id: element.getAttribute("id"),
    field: fieldSignal(element),
  }))
    if (said)
      keys[name] = signalHash(
        name + said.slice(0, 200).toLowerCase().replace(/\d+/g, "#").replace(/\s+/g, " "),
      );
  return keys;
}

/** Returns the label hashes of the items in the menu that the element opens, if any. */
function itemSignals(element) {
  const items = panelsOpenedBy(element).flatMap((panel) => [...panel.querySelectorAll(PRESSABLE)]);
  return items.length > MOST_ITEMS ? [] : items.map((item) => keySignals(item).label).filter(Boolean);
}

const menusIn = briefly((root) => new Set(queryAll(MENU_BUTTONS, root).flatMap(panelsOpenedBy)));

/** Returns "button" for a control that opens a menu or a section, "item" for one inside it, and otherwise "". */
function menuPartOf(element) {
  if (!element.matches(PRESSABLE)) return "";
  if (element.matches(MENU_BUTTONS)) return "button";
  const isMenu = (at) => at.matches("[role=menu], [role^=menuitem]") || (at !== element && menusIn(document).has(at));
  return lineage(element).some(isMenu) ? "item" : "";
}

function controlsOfKind(kind, places) {
  const cells = kind === "read" ? places.flatMap((place) => place.cells ?? []).filter(Boolean) : [];
  const roots = places.flatMap((place) => place.roots);
  return cells.length
    ? [...new Set(cells)]
    : select(SIGNAL_KINDS[kind], roots).filter((element) => element.type !== "hidden");
}

function signalsOf(element, place) {
  const path = (url) => URL.parse(url, document.baseURI);
  const link =
    element.matches("a[href]:not([href^='#'], [href^='javascript:' i], [href=''])") &&
    path(element.getAttribute("href"));
  const verb = element.getAttribute("data-method") ?? element.getAttribute("data-turbo-method");
  const method = verb ? ` ${verb}` : "";
  const form = element.form ?? closest(element, "form");
  const action = form && path(element.getAttribute("formaction") ?? form.getAttribute("action") ?? "");
  const box = closest(parentOf(element), `${DIALOGS}, fieldset, section, nav, aside, header, footer`);
  const isValue = !element.matches(CONTROLS) && element.matches("dd, td, th, output");
  const names = isValue ? [captionBeside(element)] : namesOf(element);
  const signals = {
    ref: refOf(element),
    role: roleOf(element),
    type: element.localName === "input" ? element.type : "",
    names: (
      columnSignals(element, place) ?? (names.length || !isField(element) ? names : looseNamesOf(element))
    )
      .filter(Boolean)
      .slice(0, 4)
      .map((name) => shorten(name, 200)),
    id: element.getAttribute("id") ?? "",
    field: fieldSignal(element),
    test_id: element.dataset?.testid ?? element.dataset?.testId ?? element.dataset?.test ?? "",
    href: link
      ? (link.origin === location.origin ? "" : link.origin) + link.pathname + link.search + link.hash + method
      : "",
    action: action?.pathname ?? "",
    classes: [...element.classList]
      .filter((name) => !/active|focus|hover|dirty|touched|valid/.test(name))
      .sort()
      .join(" "),
    section: box
      ? (headingOf(box)[0] ?? box.querySelector("h1, h2, h3, h4")?.textContent ?? box.localName).trim()
      : "",
    page: location.pathname,
    submits: !!element.form && element.type === "submit",
    in_row: !!place?.cells || (!isValue && !!closest(element, SIGNAL_ROWS) && !closest(element, "thead")),
    in_dialog: !!closest(element, DIALOGS),
    keys: keySignals(element, place),
    menu_part: menuPartOf(element),
    opens: element.matches(SIGNAL_OPENERS),
    items: link || (element.type === "submit" && element.form) ? [] : itemSignals(element),
  };
  // A text that was cut inside an emoji could not be read as Unicode.
  return parse(stringify(signals), (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
}

const hasHead = briefly((table) => !!table?.querySelector("thead, [role=columnheader]"));

/** How many of the elements, which are in the document's order, come before this one. */
function countBefore(element, elements) {
  let [low, high] = [0, elements.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (element.compareDocumentPosition(elements[middle]) & Node.DOCUMENT_POSITION_FOLLOWING) high = middle;
    else low = middle + 1;
  }
  return low;
}

/** Returns the signals of the control that a step found, with the keys of its rivals: the others of its kind. */
function signalsWithRivals(node, kind, places) {
  const element = node.matches ? node : parentOf(node);
  const [place] = places;
  const row = closest(element, SIGNAL_ROWS);
  // Controls in the other rows of a list are no rivals. Those in a form that is laid out as a table are.
  const isListed = (other) => {
    const own = !place.cells && other.closest(SIGNAL_ROWS);
    return own && own !== row && hasHead(own.closest("table, [role=grid], [role=table]"));
  };
  const rivals = controlsOfKind(kind, places)
    .values()
    .filter(
      (other) =>
        other !== element && !isListed(other) && !other.contains(element) && !element.contains(other),
    )
    .toArray();
  // On a crowded page, only the rivals nearest to the element are kept.
  const start = Math.max(
    0,
    Math.min(countBefore(element, rivals) - MOST_RIVALS / 2, rivals.length - MOST_RIVALS),
  );
  const keys = rivals
    .slice(start, start + MOST_RIVALS)
    .flatMap((other) => Object.values(keySignals(other, place)));
  return { ...signalsOf(element, place), rivals: [...new Set(keys)] };
}

function panelsOpenedBy(opener) {
  if (opener.localName === "summary") return [opener.parentElement];
  const anchor = ["href", "data-bs-target", "data-target"]
    .map((name) => opener.getAttribute(name))
    .find((to) => /^#./.test(to));
  const named = [
    ...byIds(opener, "aria-controls"),
    anchor && document.getElementById(anchor.slice(1)),
  ].filter(Boolean);
  return named.length ? named : [opener.nextElementSibling].filter(Boolean);
}

/** Resolves when the page has finished drawing and animating after a click. */
function whenStill() {
  return whenTrue(() => isSettled() && !document.getAnimations().some(isPlaying), 600);
}

const isRequesting = () => awaitsRequest(Infinity) || showsSpinner();

/** Resolves when the page has loaded and has no request in flight, or after 3 seconds. */
function whenRequestsDone() {
  return whenTrue(() => isLoaded() && !isRequesting(), 3000);
}

/** Returns every control that a step of this kind could act on, and whether the page may still draw more. */
function candidatesFor(kind, within) {
  const { places } = placesFor(within);
  const all = controlsOfKind(kind, places);
  if (all.length > MOST_CANDIDATES) return { tooMany: true };
  const shown = all.filter((element) => faceOf(element) || element.type === "file");
  const usable = new Set(kind === "select" || kind === "fill" ? distinct(shown, kind) : shown);
  const hidden = all.filter((element) => !shown.includes(element));
  const placeOf = (element) => places.find(({ roots }) => roots.some((root) => holds(root, element)));
  return {
    candidates: [...usable, ...hidden].map((element) => ({
      ...signalsOf(element, placeOf(element)),
      hidden: !usable.has(element),
    })),
    openers: select(
      SIGNAL_OPENERS,
      places.flatMap((place) => place.roots),
    )
      .filter((opener) => isVisible(opener) && !isField(opener) && !(opener.form && opener.type === "submit"))
      .slice(0, MOST_RIVALS)
      .map((opener) => {
        const panels = panelsOpenedBy(opener);
        const reveals = hidden.filter((element) => panels.some((panel) => holds(panel, element)));
        return { ...signalsOf(opener), reveals: reveals.map(refOf) };
      }),
    subject: `${location.pathname} ${document.querySelector("main h1, #content h1, h1")?.textContent ?? ""}`,
    requesting: isRequesting(),
    timing: awaitsTimer(10000),
  };
}

expose({ candidatesFor, whenRequestsDone, whenStill, signalsAt: (ref) => signalsOf(elementOf(ref)) });

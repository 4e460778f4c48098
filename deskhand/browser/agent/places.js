// Reads where on its page a control is, and what a field holds, so that a write can be tied to its record.

const PLACE_LIMITS = { rows: 200, cells: 8, text: 120, card: 300, options: 40 };
const PLACE_HEADINGS = "h1, h2, h3, h4, h5, h6, [role=heading]";
const PLACE_OVERLAYS = `${DIALOGS}, [role=menu], [role=listbox], [popover]`;

const placeText = (text, most = PLACE_LIMITS.text) => tidy(text ?? "").slice(0, most);

/** Returns the row of a list that holds the element. A table with no header only lays a form out. */
function placeRow(element) {
  const row = closest(element, "tr, [role=row]");
  const table = row && closest(parentOf(row), TABLES);
  const header = table?.querySelector(":scope > thead, [role=columnheader], :scope > * > tr > th + th");
  if (header && !closest(row, "thead") && !row.querySelector("[role=columnheader]")) return row;
  const item = trailItem(element);
  return item?.matches("li, article, [role=listitem], [role=article]") && !item.querySelector(TEXT_FIELDS) ? item : null;
}

function placeCells(row) {
  const cells = row.matches("tr, [role=row]") ? queryAll(CELLS, row) : [];
  const texts = cells.length ? cells.filter((cell) => !cell.querySelector(TOGGLES) || textOf(cell)).map((cell) => cellText(cell)) : [textOf(row)];
  return texts.map((text) => placeText(text)).filter(Boolean).slice(0, PLACE_LIMITS.cells);
}

/** Returns the rows that are ticked for a bulk action. Past the limit, an empty row stands for the rest. */
function placeTickedRows(root) {
  const boxes = queryAll(":is(tr, [role=row]) > :first-child :is(:checked, [aria-checked=true]):not(option)", root);
  const rows = [...new Set(boxes.map(placeRow).filter(Boolean))];
  return [...rows.slice(0, PLACE_LIMITS.rows).map(placeCells), ...(rows.length > PLACE_LIMITS.rows ? [[]] : [])];
}

/** Returns the headings that the node stands under: the nearest before it, and each higher one before that. */
function placeOutline(node, headings) {
  let level = 7;
  const before = headings.filter((each) => each.compareDocumentPosition(node) & Node.DOCUMENT_POSITION_FOLLOWING);
  return before.reverse().filter((each) => {
    const own = Number(each.ariaLevel ?? each.localName[1]) || 2;
    if (own >= level) return false;
    level = own;
    return true;
  });
}

/** Describes the place of the element, or of the whole page if there is none. See `Place` in Python. */
function placeOf(element) {
  const form = element?.form ?? (element && closest(element, "form"));
  const headings = queryAll(PLACE_HEADINGS).filter(isVisible);
  const above = element ? [element, form].filter(Boolean).flatMap((node) => placeOutline(node, headings)) : headings.filter((each) => each.matches("h1"));
  const row = element && placeRow(element);
  const boxes = element ? [trailItem(element), closest(element, DIALOGS)].filter(Boolean).map((box) => textOf(box)) : [];
  const chosen = form ? queryAll("select:not([multiple]) option:checked", form).map((option) => option.label) : [];
  const texts = [document.title, ...above.map((each) => textOf(each)), ...chosen].map((text) => placeText(text));
  const ticked = placeTickedRows(form ?? document);
  return {
    address: document.URL,
    rows: row && !element.matches(TOGGLES) ? [placeCells(row)] : ticked,
    headings: [...new Set([...texts, ...boxes.filter((text) => text.length <= PLACE_LIMITS.card)])].filter(Boolean).slice(0, PLACE_LIMITS.options),
    document: String(performance.timeOrigin),
    overlay: !!element && !!closest(element, PLACE_OVERLAYS),
  };
}

/** Describes a field, or an option of a custom list, before a value is entered. See `Entered` in Python. */
function placeEntry(element) {
  const listed = element.localName === "select" && element.options.length <= PLACE_LIMITS.options;
  const toggle = element.matches(TOGGLES);
  return {
    kind: element.matches("[role=option], [role=menuitemradio]") || toggle ? "chosen" : trailIsSearchBox(element) ? "search" : "typed",
    field: element.getAttribute("name") ?? "",
    before: toggle ? "" : placeText(snapshotValue(element)),
    options: listed ? [...element.options].map((option) => placeText(option.label)) : [],
    selects_row: toggle && !!placeRow(element) && !closest(element, CELLS)?.previousElementSibling,
  };
}

expose({ placeOfPage: () => placeOf(null) });

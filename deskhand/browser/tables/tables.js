// Tables and ARIA grids, and the parts of the page that `in_row`, `in_dialog` and `in` narrow a step to.

const TABLES = "table, [role=table], [role=grid], [role=treegrid]";
const CELLS = "td, th, [role=cell], [role=gridcell], [role=columnheader], [role=rowheader]";

/** Each row as {parts, cells}, with a cell at the index of every column that it spans. */
function rowsOf(table) {
  const native = table.localName === "table";
  const own = (element, selector, owner) => closest(parentOf(element), selector) === owner;
  const elements = native ? [...table.rows] : queryAll("tr, [role=row]", table);
  const rows = new Map();
  let above = [];
  for (const element of elements.filter((row) => row.checkVisibility() || isVisible(row))) {
    // A grid with pinned columns draws one row in several parts.
    const key = element.ariaRowIndex ?? element;
    const row = rows.get(key) ?? { parts: [], cells: [] };
    rows.set(key, row);
    row.parts.push(element);
    above = above.map((span) => (span?.left > 0 ? { ...span, left: span.left - 1 } : null));
    above.forEach((span, column) => span && (row.cells[column] = span.cell));
    let column = 0;
    for (const cell of element.cells ??
      queryAll(CELLS, element).filter((cell) => own(cell, "tr, [role=row]", element))) {
      if (cell.ariaColIndex) column = cell.ariaColIndex - 1;
      else while (row.cells[column]) column++;
      for (
        let left = Math.min(cell.colSpan ?? Number(cell.ariaColSpan ?? 1), 100);
        left > 0;
        left--, column++
      ) {
        row.cells[column] = cell;
        if (cell.rowSpan > 1) above[column] = { cell, left: cell.rowSpan - 1 };
      }
    }
  }
  return [...rows.values()];
}

function isHeaderRow({ parts, cells }) {
  if (parts[0].parentElement?.localName === "thead" || cells.some((cell) => cell.role === "columnheader"))
    return true;
  return (
    cells.length > 0 &&
    cells.every((cell) => cell.localName === "th" || !cell.textContent.trim()) &&
    cells.some((cell) => cell.localName === "th")
  );
}

function columnNames(cell) {
  const parts = [cell, ...cell.querySelectorAll("a, button, [class*=text], [class*=title], [class*=label]")];
  const names = [textOf(cell, { skip: isField }), ...parts.map(captionOf), cell.ariaLabel ?? "", cell.title];
  return [...new Set(names)].filter(Boolean);
}

/** The visible tables as {element, columns, rows}; each column is a list of its names. */
function tablesIn(root = document) {
  const tables = [];
  const elements = [...(root.matches?.(TABLES) ? [root] : []), ...queryAll(TABLES, root)].filter(isVisible);
  for (const element of elements) {
    if (
      element.localName === "table" &&
      !element.role &&
      parentOf(element)?.closest(`:is(${TABLES}):not(table)`)
    )
      continue;
    const all = rowsOf(element);
    const firstData = all.findIndex((row) => !isHeaderRow(row));
    let headers = firstData < 0 ? all : all.slice(0, firstData);
    const previous = tables.at(-1);
    // A table with a fixed header is often two: one for the header, and one for the rows.
    const continues =
      previous && !previous.rows.length && previous.columns.length === all.at(-1)?.cells.length;
    const declared = headers.length > 0;
    if (!declared && !continues) headers = all.slice(0, 1);
    const columns = [];
    for (const { cells } of headers)
      cells.forEach((cell, at) => (columns[at] = [...columnNames(cell), ...(columns[at] ?? [])]));
    const rows = all
      .slice(headers.length)
      .filter((row) => row.parts[0].parentElement?.localName !== "tfoot" && row.cells.length);
    if (continues && !columns.flat().length) previous.rows = rows;
    else tables.push({ element, columns: Array.from(columns, (names) => names ?? []), rows, declared });
  }
  return tables;
}

/** The indexes of the columns with this name. Those that show it win over those that only contain it. */
function columnsNamed(table, name) {
  const wanted = plainName(name);
  const fitting = (names) =>
    table.columns.flatMap((column, at) =>
      names(column).some((own) => plainName(own) === wanted) ? [at] : [],
    );
  const shown = fitting((column) => column.slice(0, 1));
  return shown.length ? shown : fitting((column) => column);
}

/** What a cell says: its text without its buttons, or else with them, or else what its icon or box says. */
function cellText(cell, aside = () => false) {
  if (!cell) return "";
  const text =
    textOf(cell, {
      skip: (part) => aside(part) || part.matches(`button, [role=button], [role=menu], ${BUTTON_INPUTS}`),
    }) || textOf(cell);
  const icon = text ? null : cell.querySelector(`img[alt], [aria-label], [title], ${TOGGLES}`);
  if (icon?.matches(TOGGLES)) return String(isTicked(icon));
  return icon ? tidy(icon.alt ?? icon.ariaLabel ?? icon.title ?? "") : text || markIn(cell);
}

/** "true" for a lone tick and "false" for a lone cross, where only the icon's class or name says so. */
function markIn(cell) {
  const icons = innermost([...cell.querySelectorAll("i, svg, span")].filter(isVisible));
  if (icons.length !== 1 || holds(cell, closest(icons[0], PRESSABLE))) return "";
  const [icon] = icons;
  const name = `${icon.getAttribute("class")} ${icon.querySelector("use")?.href.baseVal} ${icon.textContent}`;
  const says = (words) => new RegExp(`(^|[-_ #])(${words})([-_](circle|square|lg|fill))*( |$)`).test(name);
  return says("check|checkmark|tick") ? "true" : says("times|xmark|x|cross|close") ? "false" : "";
}

function cellSays(cell, value) {
  return (
    !!cell && (plain(cellText(cell)) === value || (!!cell.firstElementChild && plain(textOf(cell)) === value))
  );
}

const REGIONS = `section, fieldset, form, nav, aside, main, article, table, details, ${DIALOGS}, [role], [aria-label]`;
const HEADINGS =
  "h1, h2, h3, h4, h5, h6, [role=heading], legend, caption, .card-header, .card-title, .panel-heading";

const ITEMS = "li, tr, article, [role=listitem], [role=row], [role=article]";

/** Whether it is one entry of a list, or one card of several. */
function isItem(box) {
  if (box.matches(ITEMS)) return true;
  const inner = `td, th, [role=cell], [role=gridcell], .col, [class^=col-], ${CONTROLS}`;
  if (box.matches(inner) || getComputedStyle(box).display.startsWith("inline")) return false;
  const alike = (other) => other?.localName === box.localName && other.classList[0] === box.classList[0];
  return (
    [box.previousElementSibling, box.nextElementSibling].some(alike) ||
    [...box.classList].some((name) => /(^|[-_])(item|card|row)$/i.test(name))
  );
}

/** The nearest item around each text that is this name. It never grows to take in its neighbours. */
function itemsNamed(name, roots) {
  const [, texts] = searchesFor("any", name, roots);
  const items = texts()
    .filter((text) => plainName(textOf(text)) === plainName(name) && !closest(text, "nav"))
    .map((text) =>
      lineage(text).find((at) => at === document.body || (at === text ? at.matches(ITEMS) : isItem(at))),
    )
    .filter((item) => item && item !== document.body && roots.some((root) => holds(root, item)));
  // One that is only its name is a tab or a menu's entry, and would stand in for a region still to come.
  const hasMore = (item) =>
    plainName(textOf(item)) !== plainName(name) ||
    queryAll(CONTROLS, item).some((control) => plainName(textOf(control)) !== plainName(name));
  return [...new Set(items)].filter(hasMore);
}

/** The regions with this name, each as a list of elements: a named box, a heading and what follows it, or an item. */
function regionsNamed(name, roots) {
  const fits = (text) => plainName(text) === plainName(name);
  const within = (selector) => roots.flatMap((root) => queryAll(selector, root));
  const boxes = within(REGIONS).filter(
    (box) => !box.matches(CONTROLS) && headingOf(box).some(fits) && isVisible(box),
  );
  if (boxes.length) return innermost(boxes).map((box) => [box]);
  const headings = innermost(
    within(HEADINGS).filter((heading) => fits(captionOf(heading)) && isVisible(heading)),
  );
  if (!headings.length) return itemsNamed(name, roots).map((item) => [item]);
  return headings.map((heading) => {
    let top = heading;
    const isHeader = (box) =>
      box.matches("header, [class*=header], [class*=heading]") && box.nextElementSibling;
    while (
      parentOf(top) !== document.body &&
      parentOf(top) &&
      (!top.nextElementSibling || isHeader(parentOf(top)))
    )
      top = parentOf(top);
    const peers = /^h\d$/.test(heading.localName)
      ? [1, 2, 3, 4, 5, 6]
          .slice(0, heading.localName[1])
          .map((level) => `h${level}`)
          .join()
      : heading.localName === "div"
        ? ".card-header"
        : heading.localName;
    const region = [top];
    for (let next = top.nextElementSibling; next && !next.matches(peers); next = next.nextElementSibling)
      region.push(next);
    return region;
  });
}

/**
 * The places that `within` leaves, each as {roots} and, for a row, {table, cells}.
 * Where there are none, `lack` says what is missing: a dialog, region, table, column or row.
 */
function placesFor({ row, dialog, region }) {
  let groups = dialog ? openDialogs().map((box) => [box]) : [[document]];
  if (!groups.length) return { places: [], lack: "dialog" };
  if (region) groups = regionsNamed(region, groups.flat());
  if (!groups.length)
    return { places: [], lack: "region", near: queryAll(HEADINGS).filter(isVisible).map(captionOf) };
  const wanted = Object.entries(row);
  if (!wanted.length) return { places: groups.map((roots) => ({ roots })) };

  const tables = groups.flat().flatMap((root) => tablesIn(root));
  const places = [];
  let hasColumns = false;
  for (const table of tables) {
    const tests = wanted.map(([name, value]) => [columnsNamed(table, name), plain(value)]);
    if (tests.some(([columns]) => !columns.length)) continue;
    hasColumns = true;
    for (const { parts, cells } of table.rows) {
      if (tests.every(([columns, value]) => columns.some((at) => cellSays(cells[at], value))))
        places.push({ roots: parts, table, cells });
    }
  }
  if (places.length) return { places };
  if (hasColumns) return { places, lack: "row" };
  const lists = tables.filter(isListing);
  return {
    places,
    lack: lists.length ? "column" : "table",
    near: lists.flatMap(({ columns }) => columns.map((names) => names[0] ?? "")),
  };
}

function describePlace({ roots, cells, name }) {
  if (name) return name;
  return cells
    ? `row ${describeRow([...new Set(cells)].filter(Boolean))}`
    : shorten(roots.map((root) => textOf(root)).join(" "));
}

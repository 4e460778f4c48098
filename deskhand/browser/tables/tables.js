// Parses HTML tables and ARIA grids into columns, rows and cell texts.

const TABLES = "table, [role=table], [role=grid], [role=treegrid]";
const CELLS = "td, th, [role=cell], [role=gridcell], [role=columnheader], [role=rowheader]";

/** Returns each row as {parts, cells}. `parts` are its elements, and a cell is repeated for each column it spans. */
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

/** Returns the indexes of the columns with this name. A header's whole text is preferred to a part of the header. */
function columnsNamed(table, name) {
  const wanted = plainName(name);
  const fitting = (names) =>
    table.columns.flatMap((column, at) =>
      names(column).some((own) => plainName(own) === wanted) ? [at] : [],
    );
  const shown = fitting((column) => column.slice(0, 1));
  return shown.length ? shown : fitting((column) => column);
}

/** Returns a cell's text without its buttons, or else with them, or else the meaning of its icon or checkbox. */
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

/** Returns "true" for a lone tick icon and "false" for a lone cross, judging by the icon's class or name. */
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

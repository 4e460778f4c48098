// The model of a table that `read_table`, `in_row` and the page map share: columns, rows and cell texts.

const TABLES = "table, [role=table], [role=grid], [role=treegrid]";
const CELLS = "td, th, [role~=cell], [role~=gridcell], [role~=columnheader], [role~=rowheader]";
const ROWS = "tr, [role=row]";

function isColumnHeader(cell) {
  return !!cell.getAttribute("role")?.includes("columnheader");
}

/** Returns the table's visible row elements, in one list for each row. Pinned columns draw a row in several parts. */
function rowParts(table) {
  const isOwn = (row) => !holds(table, closest(parentOf(row), ROWS));
  // Some grids measure their columns with a row that has no height.
  const shows = (row) => (row.checkVisibility() || isVisible(row)) && !(row.ariaHidden === "true" && row.offsetHeight < 2);
  const elements = table.localName === "table" ? [...table.rows] : queryAll(ROWS, table).filter(isOwn);
  return [...Map.groupBy(elements.filter(shows), (row) => row.ariaRowIndex ?? row).values()];
}

function cellsIn(row) {
  const own = row.cells ? [...row.cells] : queryAll(CELLS, row).filter((cell) => closest(parentOf(cell), ROWS) === row);
  // The header of a group may contain the headers of its columns.
  const cells = !row.cells && own.some(isColumnHeader) ? innermost(own) : own;
  return cells.filter((cell) => cell.checkVisibility() || isVisible(cell));
}

/** Returns each row as {parts, cells}. `parts` are its elements, and a cell is repeated for each column it spans. */
function rowsFrom(allParts) {
  let [above, section] = [[], null];
  return allParts.map((parts) => {
    const cells = [];
    if (parts[0].cells && parts[0].parentNode !== section) [above, section] = [[], parts[0].parentNode];
    above = above.map((span) => (span?.left > 0 ? { ...span, left: span.left - 1 } : null));
    above.forEach((span, column) => span && (cells[column] = span.cell));
    let column = 0;
    for (const cell of parts.flatMap(cellsIn)) {
      if (cell.ariaColIndex) column = cell.ariaColIndex - 1;
      else while (cells[column]) column++;
      const height = cell.rowSpan === 0 ? Infinity : (cell.rowSpan ?? Number(cell.ariaRowSpan));
      for (let left = Math.min(cell.colSpan ?? Number(cell.ariaColSpan ?? 1), 100); left > 0; left--, column++) {
        cells[column] = cell;
        if (height > 1) above[column] = { cell, left: height - 1 };
      }
    }
    return { parts, cells };
  });
}

function isHeaderRow({ parts, cells }) {
  if (parts[0].parentElement?.localName === "thead" || cells.some(isColumnHeader)) return true;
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

/** Returns the names of a column, given its header cells from the top down. `path` has the text of each heading. */
function namesUnder(cells) {
  const isHeading = (part) => isColumnHeader(part) || part.role === "columngroup";
  const groupsAround = (cell) => [...lineage(parentOf(cell)).take(6).filter(isHeading)].reverse();
  const groups = cells.flatMap(groupsAround).map((group) => textOf(group, { skip: isHeading }));
  const levels = cells.map(columnNames).filter((names) => names.length);
  const shown = cells.map((cell) => textOf(cell, { skip: isField }));
  const path = [...groups, ...shown].filter(Boolean);
  const joined = path.slice(0, -1).map((_, from) => path.slice(from).join(" "));
  // A row of filters under the headings has names only for screen readers.
  const names = [...path.slice(-1), ...levels.reverse().flat(), ...joined.reverse()];
  return Object.assign([...new Set(names)], { path });
}

/** Returns the name by which each column can be told from the others. */
function distinctNames(table) {
  return table.columns.map((names) => names.find((name) => columnsNamed(table, name).length === 1) ?? names[0]).filter(Boolean);
}

function spansAll({ cells }) {
  return cells.length > 1 && new Set(cells).size === 1;
}

/** Returns the number of rows at the top of the table that name its columns, and whether its markup says so. */
function headerExtent(rows) {
  const titles = Math.max(0, rows.findIndex((row) => !spansAll(row)));
  const start = isHeaderRow(rows[titles] ?? rows[0]) ? titles : 0;
  const firstData = rows.findIndex((row, at) => at >= start && !isHeaderRow(row));
  let count = firstData < 0 ? rows.length : firstData;
  if (!count) return [Math.max(1, ...rows[0].cells.map((cell) => cell.rowSpan ?? 1).filter(Boolean)), false];
  // A heading across the table just under the header begins a group of rows.
  while (count > start + 1 && spansAll(rows[count - 1])) count--;
  return [count, true];
}

function parseTable(element, most) {
  const parts = rowParts(element);
  const all = rowsFrom(parts.slice(0, most));
  const [count, declared] = all.length ? headerExtent(all) : [0, false];
  const headers = all.slice(0, count);
  const width = Math.max(0, ...headers.map(({ cells }) => cells.length));
  // A title across the table names no column by itself, unless it is all the header that the rows have.
  const titles = count < all.length && headers.every(spansAll) ? [] : headers.filter(spansAll).map(({ cells }) => cells[0]);
  const columns = Array.from({ length: width }, (_, at) => {
    const above = [...new Set(headers.map(({ cells }) => cells[at]))].filter(Boolean);
    return namesUnder(titles.length && above.every((cell) => titles.includes(cell) || !columnNames(cell).length) ? [] : above);
  });
  const isFooter = (row) => row.parts[0].parentElement?.localName === "tfoot";
  const body = all.slice(count).filter((row) => row.cells.length);
  const rows = body.filter((row) => !isFooter(row));
  return { element, elements: [element], columns, headers, rows, footers: body.filter(isFooter), declared, unparsed: parts.length - all.length };
}

function withOwnRows(table) {
  for (const row of table.rows) row.table = table;
  return table;
}

/**
 * The visible tables as {element, elements, columns, headers, rows, footers}. Each column is a list of its names.
 * Only the first `most` rows of an element are parsed, and `unparsed` counts the others.
 */
function tablesIn(root = document, most = Infinity) {
  const isPartOfGrid = (element) => {
    const outer = element.localName === "table" && /^(|presentation|none)$/.test(element.role ?? "") && closest(parentOf(element), `${TABLES}, ${CELLS}`);
    return outer && outer.localName !== "table" && outer.matches(TABLES);
  };
  const elements = select(TABLES, [root]).filter((element) => isVisible(element) && !isPartOfGrid(element));
  return joinedTables(elements.map((element) => parseTable(element, most))).map(withOwnRows);
}

function hasColumns(table, names) {
  return names.every((name) => columnsNamed(table, name).length);
}

/** Returns the tables under the roots. If none has the named columns, it adds the grids or cards that do. */
function tablesFor(names, roots) {
  const tables = roots.flatMap((root) => tablesIn(root));
  const found = tables.some((table) => hasColumns(table, names) || hidesColumns(table));
  return found ? tables : [...tables, ...inferredLists(names, roots)];
}

/** Whether the table is a list of records: it has headers and several columns, and is no menu or calendar. */
function isListing({ declared, columns, element, headers, rows }) {
  const isOnlyTitle = headers?.length > 0 && headers.every(spansAll) && !rows.length;
  return declared && !isOnlyTitle && columns.length > 1 && !closest(element, `nav, aside, ${CALENDARS}`);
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
  const label = labelsInCells.get(cell);
  if (label && textOf(cell).startsWith(label)) return textOf(cell).slice(label.length).replace(/^[\s:：]+/, "");
  const text =
    textOf(cell, {
      skip: (part) => aside(part) || part.matches(`button, [role=button], [role=menu], ${BUTTON_INPUTS}`),
    }) || textOf(cell);
  if (text) return text;
  // A tooltip or a hidden label says what a checkbox is for, and is the same in both of its states.
  const toggle = [...cell.querySelectorAll(TOGGLES)].find((each) => isVisible(each) || parentOf(each).checkVisibility());
  if (toggle) return String(isTicked(toggle));
  const icon = cell.querySelector("img[alt], [aria-label], [title]");
  return icon ? tidy(icon.alt ?? icon.ariaLabel ?? icon.title ?? "") : markIn(cell);
}

/** Returns "true" for a lone tick icon and "false" for a lone cross, judging by the icon's class or name. */
function markIn(cell) {
  const icons = innermost([...cell.querySelectorAll("i, svg, span")].filter(isVisible));
  if (icons.length !== 1 || holds(cell, closest(icons[0], PRESSABLE))) return "";
  const [icon] = icons;
  const name = `${icon.getAttribute("class")} ${icon.querySelector("use")?.href.baseVal} ${icon.textContent}`;
  const says = (words) => new RegExp(`(^|[-_ #])(${words})([-_](circle|square|lg|fill))*( |$)`).test(name);
  return says("check|checked|checkmark|tick") ? "true" : says("times|xmark|x|cross|close") ? "false" : "";
}

function cellSays(cell, value) {
  return (
    !!cell && (plain(cellText(cell)) === value || (!!cell.firstElementChild && plain(textOf(cell)) === value))
  );
}

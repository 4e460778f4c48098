// The in-page part of `read_table`: finds the one table with the named columns, and reads its rows.

const SAYS_UNREADY = /\b(loading|error|failed|could not|couldn't|unable|try again)\b/i;
let tablesFound = [];
let tableReading = null;
let tableRead = null;
let tableWork = null;
let lastTablesText = "";

/** Whether these columns lie under one header cell, and so look like one column to a person. */
function shareHeader(grid, columns, name) {
  const spans = (cell) =>
    (cell.colSpan ?? Number(cell.ariaColSpan)) === columns.length &&
    columnNames(cell).some((own) => plainName(own) === plainName(name));
  return (
    columns.every((at) => `${grid.columns[at]}` === `${grid.columns[columns[0]]}`) &&
    grid.look().headers.some(({ cells }) => cells.some(spans))
  );
}

/** Returns a string that tells one page of rows from another: the rows' text, links and input values. */
function rowsFingerprint(rows) {
  const marks = (part) =>
    [...part.querySelectorAll("a[href], input:not([type=hidden])")].map(
      (mark) => mark.pathname ?? mark.value,
    );
  const said = rows.map(({ parts }) =>
    parts.map((part) => `${part.textContent || textOf(part)} ${marks(part)}`).join(),
  );
  return said.join("\n");
}

/** Whether the list begins with the shorter list. */
function beginsWith(values, start) {
  return values.length > start.length && start.every((row, at) => `${row}` === `${values[at]}`);
}

/**
 * Reads the records of the current page, scrolling if needed, and stops after one more than `most`. `groups` has
 * the column indexes for each name. `read` counts the {pages, rows} that were read before.
 */
async function* readRows(grid, groups, most, read) {
  const before = tableRead;
  const room = most + (before?.values.length ?? 0);
  let table = grid.look();
  const pane = paneOf(table);
  const start = { top: pane.scrollTop, left: pane.scrollLeft };
  if (pane !== document.scrollingElement) pane.scrollIntoView({ block: "nearest", behavior: "instant" });
  if (await movePane(pane, { top: 0 })) yield* waitForRows();
  table = grid.look();
  let records = recordsOf(table);
  const [countAtTop, first] = [records.length, rowsFingerprint(records)];
  let partial = isVirtual(table);
  if (!partial && table.rows.length) {
    yield* growRows(grid, pane, room);
    table = grid.look();
    records = recordsOf(table);
    const unfilled = table.rows.filter((row) => new Set(row.cells).size > 1 && isPlaceholder(row)).length > 2;
    const replaced = pane.scrollTop > 0 && rowsFingerprint(records.slice(0, countAtTop)) !== first;
    partial = replaced || isVirtual(table) || (unfilled && pane.scrollTop > 0);
  }
  let values, seen, grown; // prettier-ignore
  if (partial) {
    const scanned = yield* scanGrid(grid, [...new Set(groups.flat())], room);
    for (const { doubtfulRow } of scanned) if (doubtfulRow) requireKnownKind(doubtfulRow);
    values = scanned
      .filter(({ notice }) => !notice)
      .map(({ texts }) => groups.map((group) => tidy(group.map((at) => texts[at]).join(" "))));
    [seen, grown, table] = [scanned.length, !!before && beginsWith(values, before.values), grid.look()];
  } else {
    records.sort((a, b) => indexOfRow(a) - indexOfRow(b));
    // After "Load more", the rows that have been read are still there.
    const count = before?.values.length;
    const kept = records.length > count && rowsFingerprint(records.slice(0, count)) === before.print;
    values = kept ? [...before.values] : [];
    for (const row of records.slice(values.length, room + 1)) {
      requireKnownKind(row);
      values.push(groups.map((group) => tidy([...new Set(group.map((at) => row.cells[at]))].map((cell) => cellText(cell)).join(" "))));
      if (values.length % 500 === 0) yield scrollsMade++;
    }
    [seen, grown] = [table.rows.length, kept || (!!before && beginsWith(values, before.values))];
  }
  tableRead = { values, seen, print: partial ? first : rowsFingerprint(records) };
  const unready = values.length
    ? null
    : table.rows.map(({ parts }) => textOf(parts[0])).find((text) => SAYS_UNREADY.test(text));
  if (unready) throw new IncompleteRead(`it says "${shorten(unready)}"`);
  const counted = table.elements.find((element) => element.ariaRowCount);
  const declared = counted ? counted.ariaRowCount - Math.max(0, rowParts(counted).length - table.rows.length) : 0;
  const rows = grown ? values.slice(before.values.length) : values;
  const counts = countsBeside(table, values.length, { page: read.pages + 1, rows: read.rows + rows.length });
  counts.position ??= numberedPosition(table, read.pages + 1);
  if (await movePane(pane, start)) await nextFrame();
  return { rows, seen: seen - (grown ? before.seen : 0), grown, declared: Math.max(0, declared), ...counts, print: `${tableRead.print} ${values.join("\n")}` };
}

/** Whether the box of the rows, inside their scrolling pane, has empty room for a row above or below what it draws. */
function keepsRoomForRows(row, pane) {
  const box = parentOf(row);
  if (box === pane || box.localName === "tbody" || !row.offsetHeight) return false;
  const { top, bottom } = rectOf(box);
  const drawn = [...box.children].map(rectOf).filter(({ height }) => height);
  const room = 0.9 * row.offsetHeight;
  return drawn.length > 0 && (drawn.every((child) => child.top - top > room) || drawn.every((child) => bottom - child.bottom > room));
}

/** Whether the table renders only some rows or columns, judging by its ARIA counts or by its empty scroll space. */
function isVirtual(table) {
  const { element, rows, columns } = table;
  if (!rows.length) return false;
  const pane = paneOf(table);
  const count = Number(element.ariaRowCount);
  if (
    (count === -1 || count > rows.length) &&
    pane.scrollHeight > pane.clientHeight + 1 &&
    (count === -1 || count > rowParts(element).length)
  )
    return true;
  if (
    hidesColumns(table) &&
    rows.some(({ cells }) => cells.filter(Boolean).length < Math.max(columns.length, element.ariaColCount)) &&
    holds(element, paneOf(table, true))
  )
    return true;
  if (pane !== document.scrollingElement && !table.inferred && keepsRoomForRows(rows[rows.length >> 1].parts[0], pane)) return true;
  const around = lineage(parentOf(rows[rows.length >> 1].parts[0])).take(3).filter((box) => holds(pane, box));
  if (table.inferred && isPane(pane) && around.some((box) => placesRowsByScript(box, pane))) return true;
  const alone =
    pane !== document.scrollingElement &&
    pane.textContent.length <
      1.2 * (parentOf(rows[0].parts[0]).textContent.length + `${columns}`.length) + 40;
  const room = alone ? pane.scrollHeight : parentOf(rows[0].parts[0]).offsetHeight;
  const filled = rows.filter(({ parts }) => parts[0].offsetHeight < 200 || parts[0].textContent.trim());
  // Cards have margins, and may stand side by side.
  const used = table.inferred
    ? rectOf(rows.at(-1).parts[0]).bottom - rectOf(rows[0].parts[0]).top
    : filled.reduce((sum, { parts }) => sum + parts[0].offsetHeight + 4, 0);
  return room - used > Math.max(300, pane.clientHeight) && (alone || !table.inferred || !parentOf(rows[0].parts[0]).matches("body, main"));
}

/** Returns two lists: those of `findTables()` that have all the named columns, and the other lists of records. */
async function* gridsWith(names, findTables) {
  const [fitting, others] = [[], []];
  for (const table of findTables()) {
    const grid = gridOf(table, findTables);
    if (hidesColumns(table)) yield* scanColumns(grid);
    if (hasColumns(grid, names)) fitting.push(grid);
    else if (isListing(table)) others.push(grid);
  }
  return [fitting, others];
}

/** Returns the tables that `css` selects or contains, or with `cells`, the table whose rows it selects. */
function chosenTables({ columns, css, cells }, roots) {
  if (!css) return tablesFor(columns, roots);
  if (Object.keys(cells).length) return selectedRows(css, cells, roots);
  const boxes = select(css, roots);
  const isChosen = ({ elements }) => elements.some((element) => boxes.some((box) => holds(box, element)));
  const tables = roots.flatMap((root) => tablesIn(root)).filter(isChosen);
  return tables.some((table) => hasColumns(table, columns)) ? tables : tablesFor(columns, innermost(boxes));
}

/** Finds the tables that have the columns, and keeps them in `tablesFound` for `readTable`. */
async function* surveyTables(query) {
  const { columns, within, searched, css, cells, until } = query;
  const badSelector = [css, ...Object.values(cells), ...until.map((locator) => locator.css)].find((one) => one && !isSelector(one));
  if (badSelector) return { badSelector };
  const { places, lack, near } = placesFor({ ...within, row: {} });
  const roots = places.flatMap((place) => place.roots);
  const [all, others] = yield* gridsWith(columns, () => chosenTables(query, roots));
  // Tables behind a modal are ignored.
  const modal = all.length > 1 && openModal();
  const front = modal ? all.filter((grid) => holds(modal, grid.element)) : [];
  const grids = front.length ? front : all;
  const survey = { places: places.length, lack, near, others: others.map(distinctNames) };
  const isEmpty = (table) => !hasRecords(table) || awaitsRows(table);
  if (grids.length !== 1 || isEmpty(grids[0].look())) survey.page = pageState(within, { places }, searched, columns);
  if (!grids.length) survey.notice = emptyListNotice(roots, searched);
  tablesFound = grids.map((grid) => ({ grid, groups: columns.map((name) => columnsNamed(grid, name)) }));
  survey.fits = tablesFound.map(({ grid, groups }) => ({
    names: distinctNames(grid),
    empty: !!survey.page && isEmpty(grid.look()),
    unfilled: !!survey.page && awaitsRows(grid.look()),
    twice: columns.filter((name, at) => groups[at].length > 1 && !shareHeader(grid, groups[at], name)),
  }));
  return survey;
}

async function continueTable() {
  if (!tableWork) return { gone: true };
  const outcome = await runSlice(tableWork);
  if (outcome.value) lastTablesText = tablesText();
  return { ...outcome, progress: scrollsMade };
}

function tablesText() {
  const inferred = tableReading?.grid.inferred ? [document.body] : [];
  return [...queryAll(TABLES), ...inferred].map((table) => `${table.checkVisibility()} ${table.textContent}`).join();
}

/** Whether a row may come under the pointer as the table is scrolled, and then show its actions among its text. */
function pointerMayChangeRows(index) {
  const table = document.documentElement.matches(":hover") && tablesFound[index]?.grid.element;
  const isHidden = (control) => !control.checkVisibility({ visibilityProperty: true, opacityProperty: true }) || isOffThePage(control);
  const controls = table ? [...table.querySelectorAll("a[href], button")] : [];
  return controls.slice(0, 60).some(isHidden) || (controls.length > 0 && table.matches(":hover"));
}

expose({
  continueTable,
  pointerMayChangeRows,
  tablesChanged: () => tablesText() !== lastTablesText,
  async findTable(query) {
    if (!(await whenTrue(isLoaded, 100))) return { value: { ready: false } };
    tableWork = surveyTables(query);
    return continueTable();
  },
  readTable(index, most, read) {
    if (!read.pages) tableRead = null;
    tableReading = tablesFound[index];
    if (!tableReading) return { gone: true };
    tableWork = readRows(tableReading.grid, tableReading.groups, most, read);
    return continueTable();
  },
  /** Reports whether the requests from the last click on the pager are still pending or have failed. */
  pagerRequests: () => ({ waiting: awaitsAnswer(), failure: failureSince(turnedAt) }),
});

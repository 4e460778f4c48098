// The in-page part of `read_table`: finds the one table with the named columns, and reads its rows.

const SAYS_UNREADY = /\b(loading|error|failed|could not|couldn't|unable|try again)\b/i;
let tableReading = null;
let tableRead = null;
let tableWork = null;
let lastTablesText = "";

/** Whether a grid's row is a header or a footer. ARIA has no role for footers, so class names decide. */
function isHeaderOrFooterRow({ parts: [row] }, { element }) {
  const named = (at, pattern) =>
    [...at.classList].some((name) => pattern.test(name) && !/(^|-)(has|with|no)-/.test(name));
  if (!row.role) return false;
  if (named(row, /(header|footer)[-_]?row|row[-_]*footer|^(header|footer)$/i)) return true;
  const isFoot = (box) =>
    box !== element && named(box, /footer|(pinned|floating)-bottom/i) && holds(element, box);
  return lineage(parentOf(row)).take(3).some(isFoot);
}

/** Whether a row holds no record: it is a message or heading across the table, a footer, or a repeated header. */
function isNotice({ parts, cells }, { columns, element }) {
  const own = [...new Set(cells)].filter(Boolean);
  if (columns.length > 1 && own.every((cell) => cell.localName === "th" || cell.role === "columnheader"))
    return true;
  if (isHeaderOrFooterRow({ parts }, { element })) return true;
  const said = own.filter((cell) => cell.textContent.trim());
  const spans = (cell) => cells.filter((other) => other === cell).length;
  if (said.length === 1 && spans(said[0]) > Math.max(1, columns.length / 2) && own.length <= 2) return true;
  return (
    own.length === 1 && (columns.length > 1 ? !own[0].ariaColIndex : ONLY_SAYS_EMPTY.test(textOf(own[0])))
  );
}

/** Whether the table is a list of records: it has headers and several columns, and is no menu or calendar. */
function isListing({ declared, columns, element }) {
  return (
    declared && columns.length > 1 && !closest(element, "nav, aside, [class*=calendar], [class*=datepicker]")
  );
}

/** Whether these columns lie under one header cell, and so look like one column to a person. */
function shareHeader(grid, columns, name) {
  const spans = (cell) =>
    (cell.colSpan ?? Number(cell.ariaColSpan)) === columns.length &&
    columnNames(cell).some((own) => plainName(own) === plainName(name));
  return (
    columns.every((at) => `${grid.columns[at]}` === `${grid.columns[columns[0]]}`) &&
    queryAll(CELLS, grid.element).some(spans)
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

/** Reads the rows of the current page, scrolling if needed. `groups` has the column indexes for each name. */
async function* readRows(grid, groups, most) {
  const wanted = [...new Set(groups.flat())];
  const pane = paneOf(grid.look());
  const start = { top: pane.scrollTop, left: pane.scrollLeft };
  if (pane !== document.scrollingElement) pane.scrollIntoView({ block: "nearest", behavior: "instant" });
  if (await movePane(pane, { top: 0 })) yield* waitForRows();
  const atTop = grid.look().rows;
  const first = rowsFingerprint(atTop);
  let rows = atTop;
  let partial = isVirtual(grid.look());
  if (!partial && atTop.length) {
    yield* growRows(grid, pane, most);
    const table = grid.look();
    rows = table.rows;
    const unfilled = rows.filter((row) => new Set(row.cells).size > 1 && isPlaceholder(row)).length > 2;
    partial =
      rowsFingerprint(rows.slice(0, atTop.length)) !== first ||
      isVirtual(table) ||
      (unfilled && pane.scrollTop > 0);
  }
  let values, seen, grown = false; // prettier-ignore
  if (partial) {
    const records = yield* scanGrid(grid, wanted, most);
    values = records
      .filter(({ notice }) => !notice)
      .map(({ texts }) => groups.map((group) => tidy(group.map((at) => texts[at]).join(" "))));
    [seen, tableRead] = [records.length, null];
  } else {
    // After "Load more", the rows that have been read are still there.
    grown =
      !!tableRead &&
      rows.length > tableRead.count &&
      rowsFingerprint(rows.slice(0, tableRead.count)) === tableRead.print;
    const fresh = rows
      .slice(grown ? tableRead.count : 0, most + 1)
      .sort((a, b) => indexOfRow(a) - indexOfRow(b));
    values = [];
    for (const row of fresh.filter((row) => !isNotice(row, grid) && !isPlaceholder(row))) {
      values.push(
        groups.map((group) =>
          tidy([...new Set(group.map((at) => row.cells[at]))].map((cell) => cellText(cell)).join(" ")),
        ),
      );
      if (values.length % 500 === 0) yield scrollsMade++;
    }
    seen = fresh.length;
    tableRead = {
      count: rows.length,
      print: rowsFingerprint(rows),
      values: (grown ? tableRead.values : "") + values.map((row) => `${row}\n`).join(""),
    };
  }
  const table = grid.look();
  const unready = values.length
    ? null
    : table.rows.map(({ parts }) => textOf(parts[0])).find((text) => SAYS_UNREADY.test(text));
  if (unready) throw new IncompleteRead(`it says "${shorten(unready)}"`);
  const declared =
    Number(grid.element.ariaRowCount) -
    (grid.element.ariaRowCount ? rowsOf(grid.element).length - table.rows.length : 0);
  const position = pagerPosition(table, values.length);
  if (await movePane(pane, start)) await nextFrame();
  return {
    rows: values,
    seen,
    grown,
    declared: Math.max(0, declared),
    total: totalBeside(table, values.length),
    position,
    print: partial ? `${first} ${values}` : tableRead.print + tableRead.values,
  };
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
    (count === -1 || count > rowsOf(element).length)
  )
    return true;
  if (
    hidesColumns(table) &&
    rows.some(({ cells }) => cells.filter(Boolean).length < Math.max(columns.length, element.ariaColCount)) &&
    holds(element, paneOf(table, true))
  )
    return true;
  const alone =
    pane !== document.scrollingElement &&
    pane.textContent.length <
      1.2 * (parentOf(rows[0].parts[0]).textContent.length + `${columns}`.length) + 40;
  const room = alone ? pane.scrollHeight : parentOf(rows[0].parts[0]).offsetHeight;
  const filled = rows.filter(({ parts }) => parts[0].offsetHeight < 200 || parts[0].textContent.trim());
  return (
    room - filled.reduce((sum, { parts }) => sum + parts[0].offsetHeight + 4, 0) >
    Math.max(300, pane.clientHeight)
  );
}

/** Returns two lists: the tables in `roots` that have all the named columns, and the other lists of records. */
async function* gridsWith(names, roots) {
  const [fitting, others] = [[], []];
  for (const table of roots.flatMap((root) => tablesIn(root))) {
    const grid = gridOf(table, roots);
    const fits = () => names.every((name) => columnsNamed(grid, name).length);
    if (hidesColumns(table)) yield* scanColumns(grid);
    if (fits()) fitting.push(grid);
    else if (isListing(table)) others.push(grid);
  }
  return [fitting, others];
}

/** Finds the tables that have the columns. If exactly one does, it is kept in `tableReading` for `readTable`. */
async function* surveyTables({ columns, within, searched }) {
  const { places, lack, near } = placesFor({ ...within, row: {} });
  const roots = places.flatMap((place) => place.roots);
  const [all, others] = yield* gridsWith(columns, roots);
  // A sticky header is often a copy of the table without its rows. Tables behind a modal are ignored.
  const copy = (grid) =>
    !grid.look().rows.length &&
    all.some(
      (other) =>
        other.look().rows.length &&
        parentOf(parentOf(other.element)).contains(grid.element) &&
        /sticky|float|fixed|clone/i.test(grid.element.className),
    );
  const modal = all.length > 1 && openModal();
  const front = modal ? all.filter((grid) => holds(modal, grid.element)) : [];
  const grids = front.length ? front : all.filter((grid) => all.length === 1 || !copy(grid));
  const namesIn = (grid) => grid.columns.map((names) => names[0]).filter(Boolean);
  const survey = { places: places.length, lack, near, fits: grids.map(namesIn), others: others.map(namesIn) };
  if (grids.length !== 1 || !hasRecords(grids[0].look()))
    survey.page = pageState(within, { places }, searched, columns);
  if (grids.length !== 1) return { ...survey, notice: emptyListNotice(roots, searched) };
  const [grid] = grids;
  const groups = columns.map((name) => columnsNamed(grid, name));
  tableReading = { grid, groups };
  return {
    ...survey,
    twice: columns.filter((name, at) => groups[at].length > 1 && !shareHeader(grid, groups[at], name)),
  };
}

async function continueTable() {
  if (!tableWork) return { gone: true };
  const outcome = await runSlice(tableWork);
  if (outcome.value) lastTablesText = tablesText();
  return { ...outcome, progress: scrollsMade };
}

function tablesText() {
  return queryAll(TABLES)
    .map((table) => `${table.checkVisibility()} ${table.textContent}`)
    .join();
}

expose({
  continueTable,
  tablesChanged: () => tablesText() !== lastTablesText,
  async findTable(query) {
    if (!(await whenTrue(isLoaded, 100))) return { value: { ready: false } };
    tableWork = surveyTables(query);
    return continueTable();
  },
  readTable(most, continues) {
    if (!continues) tableRead = null;
    if (!tableReading) return { gone: true };
    tableWork = readRows(tableReading.grid, tableReading.groups, most);
    return continueTable();
  },
  /** Reports whether the requests from the last click on the pager are still pending or have failed. */
  pagerRequests: () => ({ waiting: awaitsAnswer(), failure: failureSince(turnedAt) }),
});

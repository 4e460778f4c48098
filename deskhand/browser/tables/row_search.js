// Finds the row for `in_row` in a virtualized table, by scrolling to rows and columns that are not rendered.

const MOST_SEARCHED_ROWS = 200000;
let rowSearch = null;

/** Scrolls through the virtualized tables, and returns the matching rows in `hits`, each as {grid, record}. */
async function* searchRows(within, roots) {
  const wanted = Object.entries(within.row);
  const names = wanted.map(([name]) => name);
  const [grids] = yield* gridsWith(names, () => tablesFor(names, roots));
  const search = { grids: grids.filter((grid) => isVirtual(grid.look())), hits: [] };
  for (const grid of search.grids) {
    const tests = wanted.map(([name, value]) => [columnsNamed(grid, name), plain(value)]);
    const records = yield* scanGrid(
      grid,
      tests.flatMap(([columns]) => columns),
      MOST_SEARCHED_ROWS,
    );
    if (records.length > MOST_SEARCHED_ROWS) throw new IncompleteRead(`it has more than ${MOST_SEARCHED_ROWS} rows`);
    const fits = ({ notice, texts }) =>
      !notice && tests.every(([columns, value]) => columns.some((at) => plain(texts[at]) === value));
    const textsOf = ({ texts }, name) => columnsNamed(grid, name).map((at) => texts[at] ?? "");
    search.hits.push(
      ...preferringCase(records.filter(fits), records, within, textsOf)
        .map((record) => ({ grid, record, columns: tests.flatMap(([columns]) => columns) })),
    );
  }
  return search;
}

function placeOfHit({ grid, record, columns }) {
  const table = grid.look();
  const pane = paneOf(table);
  // A grid that estimates its rows' heights may draw the row in another place than before.
  const saysSame = (row) => !isNotice(row, table) && columns.every((at) => row.cells[at] && cellText(row.cells[at]) === record.texts[at]);
  const row = record.index
    ? table.rows.find((row) => indexOfRow(row) === record.index)
    : (table.rows.find(saysSame) ?? table.rows.find((row) => Math.abs(extentOf(row, pane).top - record.top) < 2));
  return row && { roots: row.roots ?? row.parts, cells: row.cells, table: { ...table, columns: grid.columns } };
}

/** Scrolls to the row, then sideways until `seek` finds a node. Returns the row's place, or null if the row moved. */
async function* showHit(hit, seek) {
  const { grid, record, columns } = hit;
  const pane = paneOf(grid.look());
  if (await movePane(pane, { top: record.top - pane.clientHeight / 2 })) await nextFrame();
  for (const at of columns) {
    yield* showColumn(grid, at);
    const same = () =>
      !!placeOfHit(hit)?.cells[at] && cellText(placeOfHit(hit).cells[at]) === record.texts[at];
    yield* waitForRows(same);
    if (!same()) return null;
  }
  const needed = () => placeOfHit(hit) && seek([placeOfHit(hit)]);
  const across = paneOf(grid.look(), true);
  // Buttons are mostly in the last columns.
  for (const left of new Set(grid.lefts.filter((left) => left !== null).reverse())) {
    if (!placeOfHit(hit) || needed()) break;
    if (await movePane(across, { left })) yield* waitForRows(needed);
  }
  // Scrolling to the node redraws the row, and that must finish before a click is aimed.
  const box = closest(needed(), "*")?.getBoundingClientRect();
  if (box && across !== document.scrollingElement) {
    const view = across.getBoundingClientRect();
    await movePane(across, { left: across.scrollLeft + (box.left + box.right - view.left - view.right) / 2 });
  }
  yield* waitForRows();
  return placeOfHit(hit) ?? null;
}

async function* revealRows(within, roots, seek, known) {
  const search = known ?? (yield* searchRows(within, roots));
  if (!search.grids.length) return { search, found: placesFor(within) };
  const elsewhere = placesFor(within).places.filter(
    ({ table }) => !search.grids.some(({ element }) => element === table.element),
  );
  if (search.hits.length === 1 && !elsewhere.length) {
    const place = yield* showHit(search.hits[0], seek);
    return place ? { search, found: { places: [place] } } : {};
  }
  const named = search.hits.map(({ record }) => ({ roots: [], cells: [], name: `row ${record.name}` }));
  const places = [...elsewhere, ...named];
  return { search, found: places.length ? { places } : { places, lack: "row" } };
}

/**
 * Returns `placesFor(within)` after scrolling to a row that was not rendered, or null while the search goes
 * on. `seek(places)` returns the node that the step needs, if the node's column is rendered.
 */
async function revealedPlaces(within, seek) {
  if (!Object.keys(within.row).length) return placesFor(within);
  const roots = placesFor({ ...within, row: {} }).places.flatMap((place) => place.roots);
  const partial = tablesFor(Object.keys(within.row), roots).filter(isVirtual);
  const key = JSON.stringify(within);
  const state = () =>
    `${activity.inputAt} ${activity.answeredAt} ${partial.map((table) => [table.element.ariaRowCount, paneOf(table).scrollHeight])}`;
  const resumes = rowSearch?.key === key && rowSearch.inputAt === activity.inputAt;
  if (!(resumes && rowSearch.work)) {
    if (!partial.length) return placesFor(within);
    if (!isLoaded()) return null;
    rowSearch = {
      key,
      work: revealRows(
        within,
        roots,
        seek,
        resumes && rowSearch.state === state() ? rowSearch.search : null,
      ),
    };
  }
  const current = rowSearch;
  const { value, unsure } = await runSlice(current.work);
  current.inputAt = activity.inputAt;
  if (value || unsure) Object.assign(current, { work: null, search: value?.search, state: state() });
  return value?.found ?? null;
}

function seekTarget(target, kind, places) {
  const valid = target.filter(({ css }) => !css || isSelector(css));
  return valid.flatMap((locator) => matchesFor(locator, kind, places).elements)[0];
}

/** Whether the search for a row is still scrolling, as opposed to waiting or starting over. */
function isSearchUnderway() {
  return !!rowSearch?.work && now() - rowSearch.inputAt < SLICE_MS * 2;
}

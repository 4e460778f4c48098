// `in_row` in a table that has not drawn the row, or its columns.

const MOST_SEARCHED_ROWS = 200000;
let rowSearch = null;

/** Sweeps the tables that draw only a part of themselves, and gives the rows that fit as {grid, record}. */
async function* searchRows(wanted, roots) {
  const [grids] = yield* gridsWith(
    wanted.map(([name]) => name),
    roots,
  );
  const search = { grids: grids.filter((grid) => isVirtual(grid.look())), hits: [] };
  for (const grid of search.grids) {
    const tests = wanted.map(([name, value]) => [columnsNamed(grid, name), plain(value)]);
    const records = yield* sweepGrid(
      grid,
      tests.flatMap(([columns]) => columns),
      MOST_SEARCHED_ROWS,
    );
    if (records.length > MOST_SEARCHED_ROWS) throw new Unsure(`it has more than ${MOST_SEARCHED_ROWS} rows`);
    const fits = ({ notice, texts }) =>
      !notice && tests.every(([columns, value]) => columns.some((at) => plain(texts[at]) === value));
    search.hits.push(
      ...records
        .filter(fits)
        .map((record) => ({ grid, record, columns: tests.flatMap(([columns]) => columns) })),
    );
  }
  return search;
}

function placeOfHit({ grid, record }) {
  const table = grid.look();
  const pane = paneOf(table);
  const row = table.rows.find((row) =>
    record.index ? indexOfRow(row) === record.index : Math.abs(extentOf(row, pane).top - record.top) < 2,
  );
  return row && { roots: row.parts, cells: row.cells, table: { ...table, columns: grid.columns } };
}

/** Scrolls to the row, then across until `seek` finds something. Gives its place, or null if another row is there now. */
async function* showHit(hit, seek) {
  const { grid, record, columns } = hit;
  const pane = paneOf(grid.look());
  if (await movePane(pane, { top: record.top - pane.clientHeight / 2 })) await nextFrame();
  for (const at of columns) {
    yield* showColumn(grid, at);
    const same = () =>
      !!placeOfHit(hit)?.cells[at] && cellText(placeOfHit(hit).cells[at]) === record.texts[at];
    yield* resting(same);
    if (!same()) return null;
  }
  const needed = () => placeOfHit(hit) && seek([placeOfHit(hit)]);
  const across = paneOf(grid.look(), true);
  // Buttons are mostly in the last columns.
  for (const left of new Set(grid.lefts.filter((left) => left !== null).reverse())) {
    if (!placeOfHit(hit) || needed()) break;
    if (await movePane(across, { left })) yield* resting(needed);
  }
  // Scrolling to it redraws the row, which must be over before a click is aimed.
  const box = closest(needed(), "*")?.getBoundingClientRect();
  if (box && across !== document.scrollingElement) {
    const view = across.getBoundingClientRect();
    await movePane(across, { left: across.scrollLeft + (box.left + box.right - view.left - view.right) / 2 });
  }
  yield* resting();
  return placeOfHit(hit) ?? null;
}

async function* revealRows(within, roots, seek, known) {
  const search = known ?? (yield* searchRows(Object.entries(within.row), roots));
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
 * `placesFor`, once a row that is not drawn has been scrolled to. Null while the search goes on.
 * `seek(places)` gives the node that the step needs, if its column is drawn.
 */
async function revealedPlaces(within, seek) {
  if (!Object.keys(within.row).length) return placesFor(within);
  const roots = placesFor({ ...within, row: {} }).places.flatMap((place) => place.roots);
  const partial = roots.flatMap((root) => tablesIn(root)).filter(isVirtual);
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
  const { value, unsure } = await advance(current.work);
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

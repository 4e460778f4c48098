// Scrolls through a virtualized table, which renders only some rows and columns, and collects every row.
// The work is done in generators. `runSlice` runs one for a second at a time, so it stops when Python stops asking.

const SLICE_MS = 1000;
const PLACEHOLDER = /^(loading|please wait)?[\s.…]*$/i;
let scrollsMade = 0;
let lastFailure = { at: -1 };

new PerformanceObserver((list) => {
  for (const { initiatorType, name, responseStatus: status, startTime } of list.getEntries()) {
    // Many sites answer 404 for the page after the last. Another origin may hide its status.
    const failed = status ? status >= 400 && status !== 404 : name.startsWith(`${origin}/`);
    if (failed && /fetch|xmlhttp/.test(initiatorType)) lastFailure = { at: startTime, url: name, status };
  }
}).observe({ type: "resource" });

/** Thrown when rows may have been missed. The message completes "Could not read the whole table: ...". */
class IncompleteRead extends Error {}

/** Runs a generator for up to SLICE_MS. Returns {value} if it ended, {unsure} if it gave up, and otherwise {}. */
async function runSlice(work) {
  try {
    for (const end = now() + SLICE_MS; now() < end;) {
      const { done, value } = await work.next();
      if (done) return { value };
    }
    return {};
  } catch (error) {
    if (error instanceof IncompleteRead) return { unsure: error.message };
    throw error;
  }
}

function awaitsAnswer() {
  return activity.inputAt > 0 && requestsSinceInput().length > 0;
}

function failureSince(time) {
  return lastFailure.at >= time
    ? `${lastFailure.url} ${lastFailure.status ? `answered HTTP ${lastFailure.status}` : "did not answer"}`
    : null;
}

/** Waits until `enough` holds, or until the page has loaded and has no request pending. */
async function* waitForRows(enough = () => false) {
  while (!enough() && (!isLoaded() || awaitsAnswer())) yield await nextActivity(25);
}

/** The element that scrolls a table's rows, down or across. */
function paneOf(table, across = false) {
  const scrolls = (at) => {
    const spare = across ? at.scrollWidth - at.clientWidth : at.scrollHeight - at.clientHeight;
    if (spare <= 1 || at.localName === "html") return false;
    if (at === document.body && getComputedStyle(document.documentElement).overflow === "visible")
      return false;
    const overflow = getComputedStyle(at)[across ? "overflowX" : "overflowY"];
    return /auto|scroll/.test(overflow) || (overflow === "hidden" && spare > 100);
  };
  const panes = (table.rows[table.rows.length >> 1]?.parts ?? [table.element]).map((part) =>
    lineage(parentOf(part)).find(scrolls),
  );
  return innermost(panes.filter(Boolean))[0] ?? document.scrollingElement;
}

/** Scrolls the pane, and returns whether the pane moved. */
async function movePane(pane, to) {
  const [top, left] = [pane.scrollTop, pane.scrollLeft];
  pane.scrollTo({ ...to, behavior: "instant" });
  if (pane.scrollTop === top && pane.scrollLeft === left) return false;
  // The scroll counts as an input, so that the requests it causes are not taken for background polling.
  activity.inputAt = now();
  scrollsMade++;
  await nextFrame();
  return true;
}

/** Returns a row's top and bottom within the pane's whole scrollable content. */
function extentOf(row, pane) {
  const { top, height } = row.parts[0].getBoundingClientRect();
  const start =
    top + pane.scrollTop - (pane === document.scrollingElement ? 0 : pane.getBoundingClientRect().top);
  return { top: start, bottom: start + height };
}

function indexOfRow(row) {
  return Number(row.parts[0].ariaRowIndex) || null;
}

function isPlaceholder(row) {
  return row.parts.every(
    (part) =>
      PLACEHOLDER.test(part.textContent.trim()) &&
      !part.querySelector("img[alt], [title], [aria-label], input, select, textarea") &&
      !textOf(part).replace(PLACEHOLDER, ""),
  );
}

/** Wraps a table so that `look()` finds it again after a redraw. `columns` are all the columns seen so far. */
function gridOf(table, findTables) {
  const heading = (one) => JSON.stringify(one.columns);
  const grid = { element: table.element, inferred: table.inferred, columns: [...table.columns], lefts: table.columns.map(() => null) };
  grid.look = () => {
    const tables = findTables();
    const found =
      tables.find(({ element }) => element === grid.element) ??
      tables.find((other) => heading(other) === heading(table));
    if (!found) throw new IncompleteRead("it left the page while it was being read");
    grid.element = found.element;
    return found;
  };
  return grid;
}

function hidesColumns({ element, columns }) {
  const count = Number(element.ariaColCount);
  return count === -1 || count > columns.filter((names) => names.length).length;
}

/** Scrolls sideways to discover every column, and records in `grid.lefts` the offset at which each is rendered. */
async function* scanColumns(grid) {
  const pane = paneOf(grid.look(), true);
  const start = pane.scrollLeft;
  const way = getComputedStyle(pane).direction === "rtl" ? -1 : 1;
  if (pane.scrollWidth <= pane.clientWidth + 1) return;
  grid.lefts = [];
  if (await movePane(pane, { left: 0 })) await nextFrame();
  do {
    yield await nextFrame();
    grid.look().columns.forEach((names, at) => {
      if (names.length && grid.lefts[at] === undefined)
        [grid.columns[at], grid.lefts[at]] = [names, pane.scrollLeft];
    });
  } while (await movePane(pane, { left: pane.scrollLeft + way * pane.clientWidth * 0.75 }));
  grid.columns = Array.from(grid.columns, (names) => names ?? []);
  await movePane(pane, { left: start });
}

async function* showColumn(grid, at) {
  const drawn = () => grid.look().rows.some((row) => row.cells[at]);
  if (drawn() || (grid.lefts[at] ?? null) === null) return;
  await movePane(paneOf(grid.look(), true), { left: grid.lefts[at] });
  await nextFrame();
  yield* waitForRows(drawn);
}

/**
 * Returns a function that is given the drawn rows after each scroll, and says how far all rows have moved so far.
 * They move when a grid corrects its estimate of the space above them, which changes the pane's height as much.
 */
function driftMeter(pane) {
  let [drift, height, before] = [0, pane.scrollHeight, new Map()];
  return (rows) => {
    const drawn = new Map(rows.map(({ parts: [part], top }) => [part, { top, text: part.textContent }]));
    const stayed = [...drawn].filter(([part, { text }]) => before.get(part)?.text === text);
    const growth = pane.scrollHeight - height;
    if (stayed.length > 1 && stayed.every(([part, { top }]) => Math.abs(top - before.get(part).top - growth) < 1)) drift += growth;
    [height, before] = [pane.scrollHeight, drawn];
    return drift;
  };
}

/** Scrolls once from top to bottom, and stores the texts of the `wanted` columns in `records`, by row. */
async function* scanRows(grid, wanted, records, most) {
  const pane = paneOf(grid.look());
  const began = now();
  const drawn = (row) =>
    isNotice(row, grid)
      ? !isPlaceholder(row)
      : wanted.every((at) => row.cells[at]) &&
        wanted.some((at) => !PLACEHOLDER.test(cellText(row.cells[at])));
  const driftOf = driftMeter(pane);
  let rows, reach;
  const covers = () => {
    // A row of totals that is pinned outside the pane has no place among the rows.
    const scrolls = (row) => indexOfRow(row) || row.parts.some((part) => holds(pane, part)) || !isNotice(row, grid);
    rows = grid
      .look()
      .rows.filter(scrolls)
      .map((row) => ({ ...row, ...extentOf(row, pane) }))
      .sort((a, b) => a.top - b.top);
    const ready = rows.filter(drawn);
    reach = pane.scrollTop ? pane.scrollTop + pane.clientHeight / 4 : (rows[0]?.top ?? 0);
    for (const { top, bottom } of ready)
      if (top <= reach + (bottom - top) / 2) reach = Math.max(reach, bottom);
    return reach >= pane.scrollTop + pane.clientHeight;
  };
  const onwards = () =>
    movePane(pane, { top: Math.max(reach - pane.clientHeight / 4, pane.scrollTop + pane.clientHeight / 2) });
  await movePane(pane, { top: 0 });
  const isWhole = ({ notice, blank, texts }) => !notice && !blank && wanted.every((at) => texts[at] !== undefined);
  const enough = () => records.size > most && [...records.values()].filter(isWhole).length > most;
  for (let atEnd = false; !enough();) {
    let covered = covers();
    for (let frames = 0; frames < 2 && !covered; frames++) covered = (await nextFrame(), covers());
    // A table that fetches as it scrolls may draw anything in a row that has not come yet.
    const fetches = () => awaitsAnswer() || activity.answeredAt > began;
    if (atEnd || !covered || fetches()) {
      yield* waitForRows(() => !atEnd && !fetches() && covers());
      covers();
    }
    const drift = driftOf(rows);
    for (const row of rows) keepRow({ ...row, place: row.top - drift }, grid, wanted, records);
    yield;
    let moved = await onwards();
    if (atEnd && !moved) {
      const height = pane.scrollHeight;
      yield* promptLoading(grid.look().rows.at(-1)?.parts[0], pane, () => pane.scrollHeight !== height);
      if (!(moved = pane.scrollHeight > height)) break;
    }
    atEnd = !moved;
  }
  if (failureSince(began)) throw new IncompleteRead(`while its rows were loading, ${failureSince(began)}`);
}

function keepRow(row, grid, wanted, records) {
  const index = indexOfRow(row);
  const blank = isPlaceholder(row) && !isHeaderOrFooterRow(row, grid);
  // A spacer stands in for the rows that are not drawn.
  if (blank && !index && new Set(row.cells).size < grid.columns.length) return;
  const place = Math.round(row.place);
  const key = index ?? [place, place - 1, place + 1].find((near) => records.has(near)) ?? place;
  const record = records.get(key) ?? { index, top: row.top, place: row.place, height: row.bottom - row.top, texts: [], blank: true };
  records.set(key, record);
  if (blank && !record.blank) return;
  record.doubtfulRow = row.doubtful || totalsOf(row.table).get(row.parts[0]) === "doubtful" ? row : null;
  for (const at of wanted.filter((at) => row.cells[at])) {
    const text = cellText(row.cells[at]);
    if (!index && !record.blank && (record.texts[at] ?? text) !== text)
      throw new IncompleteRead("its rows moved or changed while it was scrolled");
    record.texts[at] = text;
  }
  Object.assign(record, {
    blank,
    notice: !blank && isNotice(row, grid),
    name:
      record.name ||
      shorten(
        row.cells
          .filter(Boolean)
          .map((cell) => tidy(cell.textContent))
          .join(" | "),
        120,
      ),
  });
}

/** Returns the rows in order, up to one more than `most`, as {index, top, texts, notice}. Throws IncompleteRead if a row may be missing. */
async function* scanGrid(grid, wanted, most) {
  const records = new Map();
  for (let left = wanted; left.length;) {
    yield* showColumn(grid, left[0]);
    const { rows } = grid.look();
    const shown = left.filter((at) => at === left[0] || rows.some((row) => row.cells[at]));
    yield* scanRows(grid, shown, records, most);
    left = left.filter((at) => !shown.includes(at));
  }
  const sorted = [...records].sort(([a], [b]) => a - b).map(([, record]) => record);
  const beyond = sorted.filter(({ notice }) => !notice)[most];
  const all = beyond ? sorted.slice(0, sorted.indexOf(beyond) + 1) : sorted;
  // Headers and footers stay in view, so their positions say nothing about the order of the rows.
  const body = all.slice(
    Math.max(
      0,
      all.findIndex(({ notice }) => !notice),
    ),
    all.findLastIndex(({ notice }) => !notice) + 1,
  );
  body.forEach((record, at) => {
    const before = body[at - 1];
    const apart =
      before &&
      (record.index
        ? record.index !== before.index + 1
        : Math.abs(record.place - before.place - before.height) > record.height / 2);
    if (apart) throw new IncompleteRead(`the rows after row ${at} were not drawn in their place`);
    if (record === beyond) return;
    if (record.blank || (!record.notice && wanted.some((column) => record.texts[column] === undefined)))
      throw new IncompleteRead(`row ${at + 1} was never drawn in full`);
  });
  return all;
}

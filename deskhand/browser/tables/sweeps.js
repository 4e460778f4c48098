// Scrolling through a table that draws only some of its rows and columns.
// The work is in generators, which `advance` runs for a moment at a time, so it stops when Python stops asking.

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

class Unsure extends Error {}

/** Runs a generator for a moment. Gives {value} once it has ended, or {unsure} if it gave up. */
async function advance(work) {
  try {
    for (const end = now() + SLICE_MS; now() < end;) {
      const { done, value } = await work.next();
      if (done) return { value };
    }
    return {};
  } catch (error) {
    if (error instanceof Unsure) return { unsure: error.message };
    throw error;
  }
}

function awaitsAnswer() {
  return (
    activity.inputAt > 0 &&
    [...activity.requests].some(({ at, background }) => !background && at >= activity.inputAt)
  );
}

function failureSince(time) {
  return lastFailure.at >= time
    ? `${lastFailure.url} ${lastFailure.status ? `answered HTTP ${lastFailure.status}` : "did not answer"}`
    : null;
}

/** Waits until `enough` holds, or until the page has nothing more under way. */
async function* resting(enough = () => false) {
  while (!enough() && (!isLoaded() || awaitsAnswer())) yield await nextStir(25);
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

/** Says whether the pane moved. */
async function movePane(pane, to) {
  const [top, left] = [pane.scrollTop, pane.scrollLeft];
  pane.scrollTo({ ...to, behavior: "instant" });
  if (pane.scrollTop === top && pane.scrollLeft === left) return false;
  // To the page this is an input: what it fetches in answer is no poll.
  activity.inputAt = now();
  scrollsMade++;
  await nextFrame();
  return true;
}

/** Where a row is within all that the pane scrolls. */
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

/** A table that can be looked at again after the page has redrawn it. `columns` are all those seen so far. */
function gridOf(table, roots) {
  const heading = (one) => JSON.stringify(one.columns);
  const grid = { element: table.element, columns: [...table.columns], lefts: table.columns.map(() => null) };
  grid.look = () => {
    const tables = roots.flatMap((root) => tablesIn(root));
    const found =
      tables.find(({ element }) => element === grid.element) ??
      tables.find((other) => heading(other) === heading(table));
    if (!found) throw new Unsure("it left the page while it was being read");
    grid.element = found.element;
    return found;
  };
  return grid;
}

function hidesColumns({ element, columns }) {
  const count = Number(element.ariaColCount);
  return count === -1 || count > columns.filter((names) => names.length).length;
}

/** Learns every column, and in `lefts` how far to scroll across to have it drawn. */
async function* sweepColumns(grid) {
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
  yield* resting(drawn);
}

/** Goes to the end for as long as that brings more rows. */
async function* growRows(grid, pane, most) {
  const began = now();
  const last = grid.look().rows.at(-1)?.parts[0];
  const body = last && parentOf(last);
  const size = () => `${pane.scrollHeight} ${body?.childElementCount}`;
  // A bar that comes and goes with the scrolling changes the size too, but only back and forth.
  const sizes = new Set();
  const grew = () => !sizes.has(size());
  while (grew() && !(body?.childElementCount > most)) {
    // What loads more is just under the rows, which may be far above the end of the page.
    // Once it has fired, it must leave the view before it can fire again.
    const under = body?.isConnected ? extentOf({ parts: [body] }, pane).bottom - pane.clientHeight / 2 : 0;
    const stops = [...(sizes.size ? [under - pane.clientHeight] : []), under, pane.scrollHeight];
    sizes.add(size());
    for (const top of stops) if (!grew() && (await movePane(pane, { top }))) yield* resting(grew);
    yield* resting(grew);
    yield;
  }
  if (failureSince(began)) throw new Unsure(`while more rows were loading, ${failureSince(began)}`);
}

/** One pass from top to bottom. It puts the texts of the columns `wanted` into `records`, by row. */
async function* sweepRows(grid, wanted, records, most) {
  const pane = paneOf(grid.look());
  const began = now();
  const drawn = (row) =>
    isNotice(row, grid)
      ? !isPlaceholder(row)
      : wanted.every((at) => row.cells[at]) &&
        wanted.some((at) => !PLACEHOLDER.test(cellText(row.cells[at])));
  let rows, reach;
  const covers = () => {
    rows = grid
      .look()
      .rows.map((row) => ({ ...row, ...extentOf(row, pane) }))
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
  for (let atEnd = false; records.size <= most;) {
    let covered = covers();
    for (let frames = 0; frames < 2 && !covered; frames++) covered = (await nextFrame(), covers());
    // A table that fetches as it scrolls may draw anything in a row that has not come yet.
    const fetches = () => awaitsAnswer() || activity.answeredAt > began;
    if (atEnd || !covered || fetches()) {
      yield* resting(() => !atEnd && !fetches() && covers());
      covers();
    }
    for (const row of rows) keepRow(row, grid, wanted, records);
    yield;
    const moved = await onwards();
    if (atEnd && !moved) break;
    atEnd = !moved;
  }
  if (failureSince(began)) throw new Unsure(`while its rows were loading, ${failureSince(began)}`);
}

function keepRow(row, grid, wanted, records) {
  const index = indexOfRow(row);
  const blank = isPlaceholder(row) && !isMargin(row, grid);
  // A spacer stands in for the rows that are not drawn.
  if (blank && !index && new Set(row.cells).size < grid.columns.length) return;
  const place = Math.round(row.top);
  const key = index ?? [place, place - 1, place + 1].find((near) => records.has(near)) ?? place;
  const record = records.get(key) ?? { index, top: row.top, bottom: row.bottom, texts: [], blank: true };
  records.set(key, record);
  if (blank && !record.blank) return;
  for (const at of wanted.filter((at) => row.cells[at])) {
    const text = cellText(row.cells[at]);
    if (!index && !record.blank && (record.texts[at] ?? text) !== text)
      throw new Unsure("its rows moved or changed while it was scrolled");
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

/** Every row in order, as {index, top, texts, notice}. It throws Unsure rather than leave one out. */
async function* sweepGrid(grid, wanted, most) {
  const records = new Map();
  for (let left = wanted; left.length;) {
    yield* showColumn(grid, left[0]);
    const { rows } = grid.look();
    const shown = left.filter((at) => at === left[0] || rows.some((row) => row.cells[at]));
    yield* sweepRows(grid, shown, records, most);
    left = left.filter((at) => !shown.includes(at));
  }
  const all = [...records].sort(([a], [b]) => a - b).map(([, record]) => record);
  if (all.length > most) return all;
  // Headers and footers stay in view, so they have no place among the rows.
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
        : Math.abs(record.top - before.bottom) > (record.bottom - record.top) / 2);
    if (apart) throw new Unsure(`the rows after row ${at} were not drawn in their place`);
    if (record.blank || (!record.notice && wanted.some((column) => record.texts[column] === undefined)))
      throw new Unsure(`row ${at + 1} was never drawn in full`);
  });
  return all;
}

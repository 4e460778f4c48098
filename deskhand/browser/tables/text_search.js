// Looks for a text or a target in the rows that a virtualized list has not rendered, before it is taken for absent.

const MOST_ROWS_FOR_TEXT = 2000;
const MOST_SCREENS = 200;
const OPENING_MS = 600;
let textSearch = null;
let targetSearch = null;

/** Scrolls through a table, and returns true where `isFound()` holds. */
async function* sweepTable(table, findTables, isFound) {
  const records = new Map();
  const { cells } = table.rows[table.rows.length >> 1];
  const column = Math.max(0, cells.findIndex((cell) => cell && !PLACEHOLDER.test(cellText(cell))));
  for await (const _ of scanRows(gridOf(table, findTables), [column], records, MOST_ROWS_FOR_TEXT)) {
    if (isFound()) return true;
    yield;
  }
  if (records.size > MOST_ROWS_FOR_TEXT) throw new IncompleteRead(`it has more than ${MOST_ROWS_FOR_TEXT} rows`);
  return false;
}

/** Scrolls the pane, and waits until it has drawn what belongs there, or until the page is at rest. */
async function* showPart(pane, top) {
  if (await movePane(pane, { top })) await nextFrame();
  yield* waitForRows();
  if (showsHole(pane)) await whenTrue(() => isSettled() || !showsHole(pane), SLICE_MS);
  if (!pane.isConnected) throw new IncompleteRead("it left the page while it was being searched");
  yield;
}

function showsHole(pane) {
  const view = viewOf(pane);
  const least = Math.min(LARGE_HOLE_PX, pane.clientHeight / 2);
  return holesIn(pane).some(({ top, bottom }) => Math.min(bottom, view.bottom) - Math.max(top, view.top) >= least);
}

/** Whether the pane draws anything else when its holes or its ends come into view. Otherwise the holes are blank space. */
async function* redrawsOnScroll(pane) {
  const start = viewOf(pane).top - pane.scrollTop;
  const holes = holesIn(pane).map(({ top, bottom }) => ({ top: top - start, height: bottom - top }));
  const drawn = () => `${pane.scrollHeight} ${textOf(pane).replace(/\p{Nd}+:\p{Nd}+/gu, "")}`;
  const before = drawn();
  for (const top of [...holes.slice(0, 5).map((hole) => hole.top), pane.scrollHeight, 0]) {
    yield* showPart(pane, top);
    if (drawn() !== before) return true;
  }
  const blank = holes.reduce((sum, { height }) => sum + height, 0);
  if (pane !== document.scrollingElement && blank > Math.max(pane.scrollHeight / 2, 2 * pane.clientHeight))
    throw new IncompleteRead("most of it stays blank when it is scrolled");
  return false;
}

/** Scrolls through a box of any build, and returns true where `isFound()` holds. */
async function* sweepPane(pane, isFound) {
  const began = now();
  const redraws = yield* redrawsOnScroll(pane);
  let skipped = false;
  for (let [top, screens] = [0, 0]; redraws; top = pane.scrollTop + pane.clientHeight * 0.75) {
    if (++screens > MOST_SCREENS) throw new IncompleteRead(`it is more than ${MOST_SCREENS} screens long`);
    yield* showPart(pane, top);
    if (isFound()) return true;
    const { bottom } = viewOf(pane);
    const end = bottom - pane.clientHeight - pane.scrollTop + pane.scrollHeight;
    // A page has blank space of its own, and a box may end in some.
    const isGap = (hole) => hole.top < bottom - pane.clientHeight / 4 && hole.bottom > bottom - pane.clientHeight * 0.75 && (hole.bottom < end - 1 || hole.bottom - hole.top > pane.clientHeight);
    skipped ||= holesIn(pane).some((hole) => isGap(hole) && (pane !== document.scrollingElement || hole.bottom - hole.top > pane.clientHeight));
    if (end > bottom + 1) continue;
    const height = pane.scrollHeight;
    yield* promptLoading(lastDrawnIn(pane), pane, () => pane.scrollHeight !== height);
    if (pane.scrollHeight <= height) break;
  }
  if (failureSince(began)) throw new IncompleteRead(`while its rows were loading, ${failureSince(began)}`);
  if (skipped) throw new IncompleteRead("a part of it stays blank when it is scrolled");
  return isFound();
}

/** Returns the element that holds the pane's last text. */
function lastDrawnIn(pane) {
  const [node] = piecesOf(pane).findLast(([node, text]) => node && text.trim()) ?? [];
  return node && parentOf(node);
}

/** Returns the lists under the roots that may have undrawn rows, each as {pane, sweep(isFound)}. */
function partialLists(roots) {
  const findTables = () => roots().flatMap((root) => tablesIn(root));
  const tables = findTables().filter(isVirtual).map((table) => ({ table, pane: paneOf(table), sweep: (isFound) => sweepTable(table, findTables, isFound) }));
  // A grid may scroll its fixed columns and its scroll bar in boxes of their own.
  const isOfTable = (pane) => tables.some((list) => list.pane === pane || list.table.elements.some((element) => holds(element, pane)));
  const panes = partialPanes(roots()).filter((pane) => !isOfTable(pane));
  return [...tables, ...panes.map((pane) => ({ pane, sweep: (isFound) => sweepPane(pane, isFound) }))];
}

/** Sweeps the list, and scrolls it back unless `isFound()` holds. Rows that are only drawn again do not count as new text. */
async function* searchList({ pane, sweep }, isFound) {
  const top = pane.scrollTop;
  const textNodes = () => (sinceMark.before ? piecesOf(pane).map(([node]) => node).filter((node) => node?.data) : []);
  const fresh = new Set(textNodes().filter(isFresh).map((node) => node.data));
  let found = false;
  try {
    return (found = yield* sweep(isFound));
  } finally {
    if (!found && (await movePane(pane, { top }))) yield* waitForRows();
    for (const node of textNodes()) if (!fresh.has(node.data) && !isBanner(node)) sinceMark.before.set(node, node.data);
  }
}

/** Returns a test of whether scrolling a list would close an open menu. */
function closesMenu() {
  const items = queryAll(roleSelector("menuitem option")).filter(isInOpenedMenu);
  return ({ pane }) => items.length > 0 && (pane === document.scrollingElement || !items.some((item) => holds(pane, item)));
}

async function* scrollUntil(isFound, lists) {
  for (const list of lists) if (yield* searchList(list, isFound)) break;
  return true;
}

/**
 * Scrolls to the text if it is in a row that is not rendered. Returns {value: true} once no such row is left to
 * search, {unsure} with the reason if rows may have been missed, and otherwise {underway}. `waits()` says that the
 * page is still acting on a write.
 */
async function revealText(text, within, options, waits) {
  const roots = () => placesFor(within).places.flatMap((place) => place.roots);
  const isFound = () => roots().some((root) => occurrences(root, text, options).length);
  const state = () => JSON.stringify([text, within, activity.inputAt]);
  if (textSearch?.state !== state() || (textSearch.result && textSearch.answeredAt !== activity.answeredAt)) {
    const lists = partialLists(roots);
    if (!lists.length || isFound()) return { value: true };
    if (waits()) return (await nextActivity(25), { underway: true });
    const closes = closesMenu();
    // Blank space on the page itself is too common to stop every look at a menu.
    if (lists.some((list) => closes(list) && (list.table || list.pane !== document.scrollingElement))) return { unsure: "scrolling it would close the open menu" };
    if (!isLoaded() || !isSettled()) return { underway: false };
    textSearch = { work: scrollUntil(isFound, lists.filter((list) => !closes(list))) };
  }
  const current = textSearch;
  if (current.result) return current.result;
  const slice = await runSlice(current.work);
  const result = slice.value || slice.unsure ? slice : null;
  Object.assign(current, { result, state: state(), answeredAt: activity.answeredAt });
  return result ?? { underway: true };
}

/** Scrolls to the one row that has a match. Every row is searched first, since a second match makes the target ambiguous. */
async function* scrollToMatch(matches, lists) {
  const hits = new Map();
  const rowText = (element, pane) => lineage(element).filter((at) => at !== pane && holds(pane, at) && at.offsetHeight < LARGE_HOLE_PX).toArray().at(-1)?.textContent;
  for (const list of lists) {
    const { pane } = list;
    yield* searchList(list, () => {
      const found = matches();
      if (found.some((node) => !lists.some((other) => holds(other.pane, node)))) throw new IncompleteRead("the target showed elsewhere meanwhile");
      for (const node of found.filter((node) => holds(pane, node))) {
        const top = pane.scrollTop + rectOf(closest(node, "*")).top - viewOf(pane).top - pane.clientHeight / 2;
        hits.set(rowText(node, pane), { pane, top });
      }
      if (hits.size > 1) throw new IncompleteRead("several of its rows have that target, so in_row must choose one");
      return false;
    });
  }
  for (const { pane, top } of hits.values()) yield* showPart(pane, top);
  return true;
}

/** Starts to search undrawn rows for a target that matches nothing, once for each input. Returns whether to look again. */
async function startTargetSearch(target, kind, within) {
  const key = JSON.stringify([target, within]);
  const known = targetSearch?.key === key && targetSearch.inputAt === activity.inputAt;
  if (known || Object.keys(within.row).length || target.some(({ ref, nth }) => ref || nth) || !isLoaded() || !isSettled()) return false;
  const places = () => placesFor(within).places;
  const [modal, closes] = [openModal(), closesMenu()];
  const lists = partialLists(() => places().flatMap(({ roots }) => roots)).filter((list) => !closes(list) && (!modal || holds(modal, list.pane)));
  const matches = () => target.flatMap((locator) => matchesFor(locator, kind, places()).elements);
  if (!lists.length) return false;
  // The last input may still be opening a menu that has the target.
  if (now() - activity.inputAt < OPENING_MS) await nextActivity(50);
  else targetSearch = { key, inputAt: activity.inputAt, work: scrollToMatch(matches, lists) };
  return true;
}

/** Continues the search for this target, if there is one. Returns {underway}, or {unsure} with the reason. */
async function continueTargetSearch(target, within) {
  const search = targetSearch;
  if (search?.key !== JSON.stringify([target, within]) || search.inputAt !== activity.inputAt) return {};
  if (search.work) {
    const { value, unsure } = await runSlice(search.work);
    Object.assign(search, { inputAt: activity.inputAt, unsure, work: value || unsure ? null : search.work });
  }
  return { underway: !!search.work, unsure: search.unsure };
}

expose({ startTargetSearch });

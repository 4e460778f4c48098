// Looks for a text in the rows that a virtualized table has not rendered, before the text is taken for absent.

const MOST_ROWS_FOR_TEXT = 2000;
let textSearch = null;

/** Scrolls through the tables, and stops where `isFound()` holds. A table without the text is scrolled back. */
async function* scrollUntil(isFound, tables, findTables) {
  for (const table of tables) {
    const [grid, pane, records] = [gridOf(table, findTables), paneOf(table), new Map()];
    const top = pane.scrollTop;
    const { cells } = table.rows[table.rows.length >> 1];
    const column = Math.max(0, cells.findIndex((cell) => cell && !PLACEHOLDER.test(cellText(cell))));
    for await (const _ of scanRows(grid, [column], records, MOST_ROWS_FOR_TEXT)) {
      if (isFound()) return true;
      yield;
    }
    await movePane(pane, { top });
    if (records.size > MOST_ROWS_FOR_TEXT) throw new IncompleteRead(`it has more than ${MOST_ROWS_FOR_TEXT} rows`);
  }
  return true;
}

/**
 * Scrolls to the text if it is in a row that is not rendered. Returns {value: true} once no such row is left to
 * search, {unsure} with the reason if rows may have been missed, and otherwise {underway}.
 */
async function revealText(text, within, options) {
  const roots = () => placesFor(within).places.flatMap((place) => place.roots);
  const findTables = () => roots().flatMap((root) => tablesIn(root));
  const isFound = () => roots().some((root) => occurrences(root, text, options).length);
  const state = () => JSON.stringify([text, within, activity.inputAt]);
  if (textSearch?.state !== state() || (textSearch.result && textSearch.answeredAt !== activity.answeredAt)) {
    const partial = findTables().filter(isVirtual);
    // Scrolling would close an open menu, and the page behind a modal dialog is not in view.
    if (!partial.length || isFound() || openModal() || queryAll(roleSelector("menuitem option")).some(isInOpenedMenu))
      return { value: true };
    if (!isLoaded() || !isSettled()) return { underway: false };
    textSearch = { work: scrollUntil(isFound, partial, findTables) };
  }
  const current = textSearch;
  if (current.result) return current.result;
  const slice = await runSlice(current.work);
  const result = slice.value || slice.unsure ? slice : null;
  Object.assign(current, { result, state: state(), answeredAt: activity.answeredAt });
  return result ?? { underway: true };
}

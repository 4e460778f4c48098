// Follows a list that loads more rows when its end comes into view, until the page comes to rest with no more.

const LONGEST_SCROLL_CHECK_MS = 500;
const watchedForView = new Map();

intercept(IntersectionObserver.prototype, "observe", (observe, observer, args) => {
  Reflect.apply(observe, observer, args);
  if (watchedForView.size > 1000) for (const target of watchedForView.keys()) if (!target.isConnected) watchedForView.delete(target);
  watchedForView.set(args[0], (watchedForView.get(args[0]) ?? new Set()).add(observer));
});
intercept(IntersectionObserver.prototype, "unobserve", (unobserve, observer, args) => {
  watchedForView.get(args[0])?.delete(observer);
  return Reflect.apply(unobserve, observer, args);
});
intercept(IntersectionObserver.prototype, "disconnect", (disconnect, observer, args) => {
  for (const observers of watchedForView.values()) observers.delete(observer);
  return Reflect.apply(disconnect, observer, args);
});

/**
 * Gives the page every chance to load more rows, once its `last` row is in view. In a tall window the end
 * never leaves the view, so no scroll and no observer would fire by itself.
 */
async function* promptLoading(last, pane, grew) {
  if (!last) return;
  const began = (activity.inputAt = now());
  const isAtEnd = (target) => target.isConnected && (holds(last, target) || last.compareDocumentPosition(target) & Node.DOCUMENT_POSITION_FOLLOWING);
  const watched = [...watchedForView].filter(([target, observers]) => observers.size && isAtEnd(target));
  for (const [target, observers] of watched)
    for (const observer of [...observers]) (observer.unobserve(target), observer.observe(target));
  (pane === document.scrollingElement ? document : pane).dispatchEvent(new Event("scroll", { bubbles: pane === document.scrollingElement }));
  if (watched.length) await nextFrame();
  await nextFrame();
  // Some pages look at the scroll position on a timer, and a request from a timer is otherwise taken for a poll.
  const beats = [...activity.clocks.values()].map(({ delay }) => delay).filter((delay) => delay <= LONGEST_SCROLL_CHECK_MS);
  if (beats.length) await whenTrue(grew, Math.max(...beats) + 50);
  const asked = [...activity.requests].filter(({ at }) => at >= began - LONGEST_SCROLL_CHECK_MS);
  while (!grew() && now() - began < LONG_POLL_MS && asked.some(({ endedAt }) => !endedAt || now() - endedAt < DRAWING_MS)) yield await nextActivity(25);
  yield* waitForRows(grew);
}

/** Scrolls to the end repeatedly, for as long as that loads more rows and there are at most `most` records. */
async function* growRows(grid, pane, most) {
  const began = now();
  let table = grid.look();
  const size = () => `${pane.scrollHeight} ${table.element.isConnected && table.element.getElementsByTagName("*").length}`;
  // Only a size not seen before counts as growth, since a toolbar may appear and vanish with scrolling.
  const sizes = new Set();
  const grew = () => !sizes.has(size());
  for (let idle = 0; grew() && idle < 3 && !(table.rows.length > most && recordsOf(table).length > most); ) {
    // The element that triggers loading is just under the rows, which may be far above the end of the page.
    // After it has fired, it must leave the view before it can fire again.
    const under = table.rows.length ? extentOf(table.rows.at(-1), pane).bottom - pane.clientHeight / 2 : 0;
    const stops = [...(sizes.size ? [under - pane.clientHeight] : []), under, pane.scrollHeight];
    const [count, height] = [table.rows.length, pane.scrollHeight];
    sizes.add(size());
    for (const top of stops) if (!grew() && (await movePane(pane, { top }))) yield* waitForRows(grew);
    if (!grew()) yield* promptLoading(table.rows.at(-1)?.parts[0], pane, grew);
    // A spinner also changes the size, so the rows are counted only once the page is at rest.
    if (grew()) {
      yield* waitForRows();
      table = grid.look();
    }
    idle = table.rows.length === count && pane.scrollHeight === height ? idle + 1 : 0;
    yield;
  }
  if (failureSince(began)) throw new IncompleteRead(`while more rows were loading, ${failureSince(began)}`);
}

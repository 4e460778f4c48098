// Gathers the facts by which looks.py tells a truly absent text or row from a page that failed to load.

const SAYS_OUT_OF_SERVICE = new RegExp(
  [
    "(down for|under|undergoing|closed for) (\\p{L}+ )?maintenance|maintenance (mode|in progress)",
    "(temporarily|currently|service) (is )?(unavailable|down|offline)|be (right )?back (soon|shortly)",
    "too many requests|rate limit exceeded|try again (later|in )|something went wrong|server error",
    "access denied|page not found|session (has )?(expired|timed out)|checking your browser",
    "(could not|couldn't|failed to|unable to|error) (load|fetch|connect|retriev)",
    "wartungs(arbeiten|modus)|nicht (verfügbar|erreichbar|geladen)|en maintenance|indisponible",
    "en mantenimiento|em manutenção|in manutenzione|in onderhoud|технические работы|メンテナンス中|维护中|점검 중",
  ].join("|"),
  "iu",
);
const SAYS_LOADING = /^(loading|please wait|fetching)\b.{0,30}$/i;
const SHORT_PAGE = 400;
const PAGE_MARGINS =
  "aside, body > header, body > footer, [role=banner], [role=complementary], [role=contentinfo], [class~=sidebar], #sidebar, [role=navigation]:not([aria-label*=pag i]), nav:not([class*=pagin i], [aria-label*=pag i])";

function hasRecords(table) {
  return table.rows.some((row) => !isNotice(row, table) && !isPlaceholder(row));
}

/** Whether the row takes up room and says nothing, as the rows do that a list draws while it waits for its data. */
function isUnfilled(row) {
  const isSilent = (part) => PLACEHOLDER.test(textOf(part, { skip: (inner) => inner.matches(TOGGLES) }));
  const hasContent = (part) => queryAll(`img, a[href], ${FIELDS}`, part).some((inner) => !inner.matches(TOGGLES));
  return row.parts.every((part) => isSilent(part) && !hasContent(part));
}

/** Whether the table draws rows of which none says anything, and nothing beside it says that they only pad it. */
function awaitsRows(table) {
  if (!table.rows.length || !table.rows.every(isUnfilled)) return false;
  if (!table.rows.some(({ parts }) => rectOf(parts[0]).height > 8)) return false;
  // A count of 0 is no such statement, since a list counts 0 until its data comes.
  const saysEmpty = (line) => ONLY_SAYS_EMPTY.test(line) || SAYS_EMPTY_TRANSLATED.test(line);
  return !contentLines([parentOf(table.element)]).some(saysEmpty);
}

/** Whether a list under the roots has only unfilled rows. Only a list that begins with such rows is parsed whole. */
function showsUnfilledList(roots) {
  const some = (most) => roots.some((root) => tablesIn(root, most).some((table) => isListing(table) && !isBesideContent(table) && awaitsRows(table)));
  return some(6) && some(Infinity);
}

/** Whether boxes with no text pulse or shimmer, as those do that stand in for content. */
function showsShimmer() {
  const standsIn = ({ effect, playState }) =>
    playState === "running" && effect?.getComputedTiming().endTime === Infinity && !!effect.target && !textOf(effect.target) && isVisible(effect.target);
  return document.getAnimations().filter(standsIn).length > 1;
}

/** Returns the lines of text under the roots, without fields, navigation, sidebars, header and footer. */
function contentLines(roots, skip = () => false) {
  const aside = (part) => isField(part) || part.matches(PAGE_MARGINS) || skip(part);
  const textIn = (root) =>
    piecesOf(root, { skip: aside })
      .map(([node, text]) => (node ? text.replace(/\s+/g, " ") : "\n"))
      .join("");
  return roots
    .flatMap((root) => textIn(root).split("\n"))
    .map(tidy)
    .filter(Boolean);
}

/** Returns a notice such as "Down for maintenance" that the page shows in place of its content, or null. */
function outageNotice(lines, listsNothing) {
  const short = lines.join(" ").length < SHORT_PAGE;
  const prominent = () => [...queryAll("h1").filter(isVisible).map(captionOf), ...alertsShown()];
  const said = short ? lines : listsNothing ? prominent() : [];
  return said.find((line) => SAYS_OUT_OF_SERVICE.test(fold(line))) ?? null;
}

function isBesideContent({ element }) {
  const named = ["summary", "stats", "sidebar"].flatMap((word) => [`[class*=${word} i]`, `[id*=${word} i]`]);
  const isNamed = (at) => at.matches(`:not(html, body, main, [class*=has-], [class*=with-]):is(${named})`);
  return !!closest(element, PAGE_MARGINS) || lineage(element).take(3).some(isNamed);
}

/** Whether the table is a summary: a few rows, each with a caption and numbers. */
function holdsOnlyFigures({ rows, element }) {
  const isFigure = (cell) => !/\p{L}{4}/u.test(cellText(cell)) && /\d/.test(cellText(cell));
  return rows.length <= 6 && !element.querySelector(CONTROLS) && rows.every(({ cells }) => cells.slice(1).every(isFigure));
}

/**
 * Says why no table has the columns of `row`: the list is "empty" and draws no table, or the list has "other
 * columns". Returns null if the page shows neither.
 */
function missingListCause(row, roots, searched) {
  const values = Object.values(row).map(plain).filter(Boolean);
  const tables = roots.flatMap((root) => tablesIn(root)).filter((table) => isListing(table) && !isBesideContent(table));
  if (tables.some(hidesColumns)) return null;
  const hasRow = ({ rows }) =>
    values.length &&
    rows.some(({ cells }) => values.every((value) => cells.some((cell) => cellSays(cell, value))));
  // An empty table accounts for the page's empty state, so that state is not about another list.
  if (tables.some((table) => hasRow(table) || !hasRecords(table))) return "other columns";
  if (!emptyListNotice(roots, searched)) {
    const mayBeEmpty = contentLines(roots, (part) => part.matches(`${TABLES}, ${CONTROLS}`)).some(hintsAtEmpty);
    return !mayBeEmpty && !tables.every(holdsOnlyFigures) ? "other columns" : null;
  }
  // A record that is drawn as a card is there, whichever other list is empty.
  const lines = contentLines(roots, (part) => part.matches(`${TABLES}, h1, em, q, strong, b, mark, code`));
  return values.length && values.every((value) => lines.some((line) => plain(line) === value)) ? null : "empty";
}

/**
 * Returns the facts about the page that bear on a look at `within`. `places` and `lack` come from
 * `placesFor`. `columns` are those of the table in question, if any. `searched` says that a field was filled.
 */
function pageState(within, { places, lack }, searched, columns = Object.keys(within.row)) {
  const roots = (columns.length ? placesFor({ ...within, row: {} }).places : places).flatMap((one) => one.roots);
  const tables = columns.length ? tablesFor(columns, roots).filter((table) => hasColumns(table, columns)) : [];
  const filled = tables.filter(hasRecords);
  const listsNothing = columns.length > 0 && !filled.length;
  const lines = filled.length ? [] : contentLines([document]);
  const notices = listsNothing ? tables.flatMap(({ rows }) => rows.map(({ parts }) => textOf(parts[0]))) : [];
  const served = !activity.inputAt && filled.some(({ rows }) => activity.servedRows.has(rows.at(-1).parts[0]));
  const unfilled = columns.length ? tables.some(awaitsRows) : showsUnfilledList(roots);
  const waits = () => listsNothing || unfilled || showsSpinner() || showsShimmer() || lines.some((line) => SAYS_LOADING.test(line));
  return {
    url: location.href,
    status: documentStatus(),
    loaded: isLoaded() && !(awaitsRequest(Infinity) && waits()),
    blank: !filled.length && !lines.length && isBlank(),
    failures: served ? [] : [...activity.failures.values()],
    listsNothing,
    unfilled,
    outage: notices.find((text) => SAYS_UNREADY.test(text) && !/^no /i.test(text)) ?? outageNotice(lines, listsNothing),
    framed: (within.dialog || !!within.region) && select("iframe", roots).some(isVisible),
    otherPages: lack === "row" ? filled.map(signOfOtherPages).find(Boolean) : null,
    missingList: /table|column/.test(lack) ? missingListCause(within.row, roots, searched) : null,
  };
}

function isBlank() {
  return !textOf(document) && !queryAll(`${CONTROLS}, iframe, img, canvas`).length;
}

expose({
  answersToPage: () => ({ url: location.href, status: documentStatus(), failures: [...activity.failures.values()] }),
  stateOfPage(within) {
    const { places, lack } = placesFor(within);
    return { places: places.length, lack, page: pageState(within, { places, lack }, false) };
  },
});

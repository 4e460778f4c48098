// Looks for signs that a list goes on beyond the rows that were read. A sign only ever makes the step fail.

const SAYS_NEXT =
  /^((go to )?next( page)?|older|weiter|nächste( seite)?|(page )?suivante?|(página )?siguiente|próxim[ao]|seguinte|successiv[ao]|avanti|volgende|nästa|neste|næste|seuraava|następna|dalej|další|következő|sonraki|далее|следующая|впер[её]д|далі|التالي|הבא|次へ|次のページ|下一页|下一頁|다음|berikutnya|ถัดไป|tiếp)( ?>+)?$/u;
const SAYS_MORE =
  /(^|\s)(more|older|mehr|weitere|plus|más|mais|altri|altro|meer|fler|flere|lisää|więcej|více|több|fazla|ещё|еще|больше|більше|المزيد|עוד|lainnya|thêm)(\s|$)|もっと|さらに|更多|더 ?보기|เพิ่มเติม/u;
const MARKED_AS_MORE = /(^|[^a-z])(load|show|fetch)?[-_]?more([^a-z]|$)|next[-_]?page/i;
const NAMES_OTHER_ACTION = /export|download|print|save|add\b|new\b|create|delete|remove|refresh|reload|back|close|cancel|csv|pdf|excel|^\+/i;
const PAGE_KEYS = /^(p|pg|paged?|.*page([-_]?(no|num|number|index))?|offset|start|skip|from)$/i;
const SIZE_KEYS = /size|per[-_]?page|limit|length|count|rows/i;
const CURSOR_KEYS = /cursor|after|token|^next|max_id/i;

/** Returns the URL that the control loads, if its markup names one. */
function addressOf(control) {
  const address = ["hx-get", "data-hx-get", "data-url", "data-href", "href"]
    .map((name) => control.getAttribute(name))
    .find((one) => one && !/^(#(?!\/)|javascript:)/i.test(one));
  return address ? URL.parse(address, document.baseURI) : null;
}

/** Whether `url` is a later part of the list at `here`: it has a higher page number or offset, or another cursor. */
function isLaterPage(url, here, rowCount) {
  const split = ({ pathname, search, hash }) => {
    const [route, query = ""] = hash.startsWith("#/") ? hash.split("?") : [""];
    const [, path, page] = (pathname + route).match(/^(.*?)(?:\/(?:page|p)[-/]?(\d+))?\/?$/);
    return [path, new Map([...new URLSearchParams(`${search}&${query}`), ...(page ? [["page", page]] : [])])];
  };
  const [[path, own], [currentPath, current]] = [split(url), split(here)];
  const changed = [...own].filter(([key, value]) => value !== current.get(key));
  return changed.some(([key, value]) => {
    if (SIZE_KEYS.test(key)) return false;
    if (!/^\d+$/.test(value) || CURSOR_KEYS.test(key)) return CURSOR_KEYS.test(key) && !!value && !current.has(key) && path === currentPath;
    if (PAGE_KEYS.test(key)) return Number(value) > Number(current.get(key) ?? (/offset|skip|start/i.test(key) ? 0 : 1));
    const steps = current.has(key) ? [1, rowCount].map((step) => Number(current.get(key)) + step) : [2, rowCount];
    return path === currentPath && changed.length === 1 && steps.includes(Number(value));
  });
}

/** Whether the control stands alone just under the rows, as "Load more" does in any language. */
function standsAloneBelow(table, control, controls, rowCount) {
  const [box, last] = [rectOf(control), rectOf(table.rows.findLast((row) => !isNotice(row, table)).parts[0])];
  const shares = (other) => !holds(other, control) && !holds(control, other) && Math.abs(rectOf(other).top - box.top) < box.height;
  if (box.top < last.bottom - 2 || box.top > last.bottom + 80 || controls.some(shares)) return false;
  const list = rectOf(table.element);
  const centred = Math.abs(box.left + box.right - list.left - list.right) < 8;
  // A list that was cut off usually has a round number of rows.
  return centred || /\p{Nd}/u.test(textOf(control)) || (rowCount >= 10 && rowCount % 5 === 0);
}

/** Whether the control begins the second half of a box whose first half is disabled, as "Next" does on the first page. */
function pairsWithDeadControl(control, controls) {
  const inBox = (box) => controls.filter((other) => holds(box, other));
  const own = lineage(parentOf(control)).take(2).map(inBox).find((some) => some.length > 1) ?? [];
  const isBack = (other) => isSwitchedOff(other) && !NAMES_OTHER_ACTION.test(textOf(other).replace(/back/i, ""));
  return own.length <= 4 && own[own.length / 2] === control && own.slice(0, own.length / 2).every(isBack);
}

/** Whether the control's text is a position such as "3 of 3", in which both numbers are one of the `counts` that were read. */
function showsLastPosition(control, counts) {
  const text = withAsciiDigits(textOf(control));
  const numbers = (text.match(WHOLE_NUMBER) ?? []).map((digits) => Number(digits.replace(/\D/g, "")));
  const highest = Math.max(...numbers);
  return counts.includes(highest) && numbers.filter((number) => number === highest).length === 2;
}

/** Describes a list of page numbers under the rows that has a later page than the chosen one. */
function unreadPageChoices(table) {
  const countsUp = ({ options }) => [...options].every(({ text }, at) => withAsciiDigits(text).match(/\d+/)?.[0] === `${at + 1}`);
  return select("select", surroundingsOf(table))
    .filter((list) => list.selectedIndex < list.length - 1 && countsUp(list) && follows(table, list))
    .filter(outsideRows(table))
    .filter((list) => isVisible(list) && isNearList(table, list))
    .map((list) => `a choice of ${list.length} pages`);
}

/**
 * Describes what suggests that the list has unread rows. `page` pages with `rows` rows were read, the last from
 * `address`. `tried` is a control to leave out. With `wary`, a control of unknown purpose counts as well.
 */
function signsOfMore({ page, rows, address, tried, wary }, table = tableReading.grid.look(), shown = tableRead?.values.length) {
  if (!hasRecords(table)) return [];
  const controls = controlsAround(table);
  const here = new URL(address ?? location.href);
  const pager = numberedPager(table, page);
  const afterNumbers = pager && controlAfterNumbers(pager);
  const left = tried && elementOf(tried);
  const isCurrent = (control) => /^\p{Nd}+$/u.test(textOf(control)) && lineage(control).take(2).some(isMarkedCurrent);
  const comesBefore = (control, other) => other && control.compareDocumentPosition(other) & Node.DOCUMENT_POSITION_FOLLOWING;
  const isSign = (control) => {
    const url = addressOf(control);
    const names = namesOf(control).map(nameWithoutNumbers);
    const says = (pattern) => names.some((name) => pattern.test(name));
    const inPager = isInPager(table, control);
    if (control.matches("[rel~=next]")) return true;
    if (control.matches("[aria-haspopup]:not([aria-haspopup=false]), [data-toggle], [data-bs-toggle], [role=tab], [download]")) return false;
    if (!inPager && !isNearList(table, control)) return follows(table, control) && url?.pathname === here.pathname && PAGE_LINK.test(url.search) && isLaterPage(url, here, rows);
    const below = follows(table, control);
    if (url && (inPager || below || PAGE_LINK.test(url.search)) && isLaterPage(url, here, shown)) return true;
    if (says(SAYS_NEXT) || ((inPager || below) && FORWARD_GLYPHS.test(textOf(control)))) return !pager || !url;
    const backArrow = /(angle|chevron|arrow|caret)[-_]?left/i.test(control.previousElementSibling?.innerHTML);
    if (hasForwardIcon(control) && (inPager || backArrow)) return !pager || !url;
    const staysHere = !control.matches(LINKS_AWAY) || url?.pathname === location.pathname;
    const markup = ["class", "id", "onclick", "data-action", "data-testid", "wire:click"].map((name) => control.getAttribute(name)).join(" ");
    if (below && staysHere && (says(SAYS_MORE) || (wary && MARKED_AS_MORE.test(markup)))) return !says(/\b(actions|options|filters|info\w*|learn|read)\b/);
    if (!wary || !staysHere || says(NAMES_OTHER_ACTION) || (control.form?.method === "post" && control.type === "submit")) return false;
    if (below && !pager && pairsWithDeadControl(control, controls)) return true;
    if (!names.some(Boolean) || showsLastPosition(control, inPager ? [page, rows] : [page])) return false;
    if (pager) return control === afterNumbers && !url;
    if (inPager) return !url && !comesBefore(control, controls.find(isCurrent));
    return below && standsAloneBelow(table, control, controls, rows);
  };
  const isTried = (control) => left && (holds(control, left) || holds(left, control) || (describe(control) === describe(left) && control.href === left.href));
  const signs = controls.filter((control) => isSign(control) && !isSwitchedOff(control) && !isTried(control) && !isCurrent(control));
  return [...new Set([...signs.map(describe), ...unreadPageChoices(table), ...unfinishedLoading(table)])].slice(0, 5);
}

/** Describes what suggests that the table is one page of several, or returns undefined. */
function signOfOtherPages(table) {
  const rows = table.rows.filter((row) => !isNotice(row, table)).length;
  const position = countsBeside(table, rows, { page: 1, rows }).position ?? numberedPosition(table, 1);
  if (position) return position.more || position.at > 1 ? `"${position.words}"` : undefined;
  // Under a short list, a control of unknown purpose is unlikely to be a pager.
  return signsOfMore({ page: 1, rows, wary: rows >= 10 }, table, rows)[0];
}

/** Describes a loading indicator that still shows under the last record. */
function unfinishedLoading(table) {
  const last = table.rows.findLast((row) => !isNotice(row, table) && !isPlaceholder(row)).parts.at(-1);
  const isBelow = (element) => !holds(last, element) && rectOf(element).top >= rectOf(last).bottom - 2 && isNearList(table, element);
  const spinners = select(SPINNERS, surroundingsOf(table)).filter((one) => isBelow(one) && isVisible(one) && one.checkVisibility({ opacityProperty: true }));
  const notices = table.rows.slice(-2).filter((row) => isBelow(row.parts[0])).map(({ parts }) => textOf(parts[0]));
  return [...notices.filter((text) => SAYS_UNREADY.test(text) && text.length < 80).map((text) => `"${text}"`), ...spinners.map(() => "a loading indicator")];
}

expose({
  signsOfMore,
  /** Whether the page shows the text or the element by which the playbook knows the list's last page. */
  showsLastPage: (until) =>
    until.some((locator) =>
      locator.css || locator.role || locator.test_id ? explicitMatches(locator, [document]).length : occurrences(document, locator.name).length,
    ),
});

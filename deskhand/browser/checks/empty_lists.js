// Recognizes the notices by which a page with no table says that its list is empty, such as "No results".

const SAYS_EMPTY =
  /\b(no|0|zero)( [\p{L}-]+){0,3} (results?|records?|rows|items|entries|match(es|ing)?|data|found)\b|\bnothing (found|match|to (show|display))|(not|n't) (find|match) any/iu;
const ONLY_SAYS_EMPTY =
  /^(there are )?no( [\p{L}-]+){1,3} (found|yet|to (show|display))[.!]?$|^no (results|records)[.!]?$/iu;
const SAYS_IT_HAS_NONE =
  /^(there are no|you (have no|(do not|don['’]t) have any)|no)( [\p{L}-]+)? (?!thanks|\S*ss\b|permissions|rights|errors|notifications|comments)[\p{L}-]+s( yet| here)?[.!]?$|^nothing (here|to see here)( yet)?[.!]?$|^(the|this|your) list is empty[.!]?$/iu;
const SAYS_EMPTY_TRANSLATED = new RegExp(
  [
    "^(es (wurden|gibt) |noch )?keine?n? (.* )?(ergebnisse|treffer|einträge|daten|gefunden|vorhanden)",
    "^aucune? (.* )?(résultat|donnée|élément|enregistrement|trouvé|à afficher)",
    "^no (hay|se (han? )?encontr)|^(sin|sem) (resultados|datos|dados|regist)",
    "^(ningún|ninguna|nenhuma?) (.* )?(resultado|registro|encontrad)|^nessuna? (.* )?(risultat|dat[oi]|trovat)",
    "^geen (.* )?(resultaten|gegevens|gevonden)|^inga (.* )?(resultat|träffar|hittades)|^ingen (resultater|data)",
    "^brak (wyników|danych)|^(ничего|записей|результатов) не найдено|^нет (данных|записей|результатов)",
    "(sonuç|kayıt) bulunamadı|^لا توجد|(結果|データ)[がは](ありません|見つかりません)|^該当する.*ません",
    "^暂无|^没有(找到|数据|结果|记录)|(결과|데이터)가 없습니다",
  ].join("|"),
  "iu",
);
const EMPTY_STATE_NAMES =
  /(^|[-_ ])(empty(-?(state|list|message|results?))?|no[-_]?(results?|data|records|items|rows)|blank-?slate)($|[_ ]|-(?!cart|basket))/i;
// "0 Bestellungen", "共 0 条" and "Résultats : 0", each as a whole line.
const COUNT_LINE =
  /^(?:(?:\p{L}+ ?)?(?<before>\d+) ?(?<noun>\p{L}+(?: \p{L}+){0,2})|(?<label>\p{L}+(?: \p{L}+){0,2}) ?(?::|\() ?(?<after>\d+) ?\)?)[.。]?$/u;
// "Tasks: 130 / 130".
const COUNTS_SOME = /^[\p{L} :]*\d+ ?\/ ?[1-9]\d*$/u;
const COUNTS_NO_RECORDS =
  /^(s|ms|sec\w*|min\w*|h|hours?|days?|usd|eur|gbp|[kmg]b)\b|select|error|warning|notif|unread|comment|cart|balance/i;

/** Whether the line belongs to one item of a list, or to a control, and so is not about the whole list. */
function isOnCard(line, roots) {
  const found = roots.flatMap((root) => occurrences(root, line));
  return found.every(([node]) => closest(node, `${ITEMS}, ${PRESSABLE}`));
}

/**
 * Returns a line such as "0 orders" or "Orders (0)", if nothing else on the page is counted as more. A counter with a
 * label may count anything, so its label must be a heading.
 */
function zeroCount(lines, roots) {
  const counts = lines.flatMap((line) => {
    const { before, after, noun, label } = line.match(COUNT_LINE)?.groups ?? {};
    return (noun || label) && !COUNTS_NO_RECORDS.test(noun ?? label) ? [{ line, count: Number(before ?? after), label }] : [];
  });
  if (counts.some(({ count }) => count) || lines.some((line) => COUNTS_SOME.test(line))) return undefined;
  const headings = select("h1, h2", roots).filter(isVisible).map((heading) => plain(textOf(heading).split(/[:(]/)[0]));
  return counts.find(({ line, label }) => (!label || headings.includes(plain(label))) && !isOnCard(line, roots))?.line;
}

/** The text of an element that the page's markup calls an empty state. */
function emptyState(roots) {
  const named = (box) => ["class", "id", "data-testid"].some((name) => EMPTY_STATE_NAMES.test(box.getAttribute(name)));
  const candidates = ["empty", "result", "data", "records", "items", "rows", "slate"]
    .flatMap((word) => [`[class*=${word} i]`, `[id*=${word} i]`, `[data-testid*=${word} i]`])
    .join();
  return select(candidates, roots)
    .filter((box) => named(box) && isVisible(box) && !box.querySelector(`${FIELDS}, ${TABLES}`))
    .filter((box) => !closest(box, `${PAGE_MARGINS}, ${CELLS}, ${CONTROLS}, label`))
    .map((box) => textOf(box))
    .find((text) => /\p{L}/u.test(text) && text.length < 300 && !SAYS_UNREADY.test(text));
}

/**
 * Returns the text by which a page with no table says that it has no rows, or null. Such a text may be about
 * anything, so it does not count beside rows that could be the list.
 */
function emptyListNotice(roots, searched) {
  const lines = contentLines(roots, (part) => part.matches(TABLES) && hasHeaders(part));
  const counted = select(PAGERS, roots)
    .filter(isVisible)
    .map((pager) => textOf(pager))
    .find((text) => /^0 \p{L}/u.test(text));
  const asked =
    searched ||
    [...new URLSearchParams(location.search || location.hash.split("?")[1]).values()].some(Boolean);
  const says = (line) =>
    line.length < 200 &&
    (ONLY_SAYS_EMPTY.test(line) ||
      SAYS_EMPTY_TRANSLATED.test(line) ||
      (asked && SAYS_EMPTY.test(line)) ||
      (SAYS_IT_HAS_NONE.test(line) && !isOnCard(line, roots)));
  const stated = counted ?? lines.find(says) ?? emptyState(roots);
  const notice = stated ?? zeroCount(lines, roots);
  if (!notice || showsRepeatedRows(roots, !!stated)) return null;
  return partialPanes(roots).some((pane) => pane !== document.scrollingElement && !closest(pane, PAGE_MARGINS)) ? null : notice;
}

/** Whether a line might be an empty-list notice. Such a hint is never enough to prove an absence. */
function hintsAtEmpty(line) {
  return line.length < 120 && /^(no|none|nothing)\b|\b(no|any) .* yet\b|\b(empty|your first)\b/i.test(line);
}

function hasHeaders(table) {
  return !!table.querySelector("th, [role=columnheader]");
}

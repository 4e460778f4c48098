// Reads the counts that a page gives beside a list, such as "1–25 of 160" and "Page 2 of 7", in any language.
// A count is recognized by how its numbers relate to the rows that were read.

const WHOLE_NUMBER = /(?<![\d.,])\d+(?:,\d\d(?=,))*(?:[,.' \u00a0\u202f]\d{3}(?!\d))*(?![.,]?\d)/g;
const DATES_AND_TIMES = /\d{4}-\d\d-\d\d|\d\d?[-./]\d\d?\.\d{2,4}|\d\d?\/\d\d?\/\d{2,4}|\d\d?:\d\d/g;
const ONE_JOINING_WORD = /^(\/|[\p{L}\p{M}]{1,6}\.?|[\p{sc=Han}\p{sc=Hiragana}\p{sc=Katakana}\p{sc=Hangul}ー，、/ ]{1,7})$/u;
const STATED_TOTAL = /^((found |total:? )?[\d,]+ (results|records|entries)( found| in total)?|total:? [\d,]+ (items|rows))\.?$/i;
const NEAR_LIST_PX = 150;

/** Replaces the digits of other scripts with 0 to 9. */
function withAsciiDigits(text) {
  return text.replace(/[\p{Nd}--[0-9]]/gv, (digit) => {
    let zero = digit.codePointAt(0);
    while (/\p{Nd}/u.test(String.fromCodePoint(zero - 1))) zero--;
    return (digit.codePointAt(0) - zero) % 10;
  });
}

/** Whether the word names a month, so that "3 March 2027" is no count. */
function isMonthName(word) {
  const declared = /^[a-z]{2,3}(?=-|_|$)/i.exec(document.documentElement.lang) ?? [];
  const formats = [...declared, navigator.language, "en"].map((language) => new Intl.DateTimeFormat(language, { month: "long" }));
  const start = word.toLowerCase().replace(/\.$/, "");
  const months = formats.flatMap((format) => Array.from({ length: 12 }, (_, month) => format.format(new Date(2000, month, 15))));
  return start.length > 2 && months.some((month) => month.toLowerCase().startsWith(start));
}

/** Whether the element is in the list, or just above or below it. */
function isNearList(table, element) {
  const box = rectOf(element);
  const pane = paneOf(table);
  const isNear = ({ top, bottom }) => box.top < bottom + NEAR_LIST_PX && box.bottom > top - NEAR_LIST_PX;
  return !closest(element, `aside, ${CALENDARS}`) && [...table.elements, ...(pane === document.scrollingElement ? [] : [pane])].map(rectOf).some(isNear);
}

/** Returns the whole numbers around the rows, each as {value, element, before, after}, with the text on each side. */
function numbersAround(table) {
  const rows = new Set([...table.headers.flatMap((row) => row.parts), ...recordRowElements(table)]);
  const isPageButton = (node) => {
    const control = closest(node, "a, button, [role=button]");
    return control && !/\d\D+\d/.test(withAsciiDigits(control.textContent));
  };
  let text = "";
  const pieces = [];
  for (const [node, raw] of surroundingsOf(table).flatMap((root) => piecesOf(root, { skip: (part) => rows.has(part) }))) {
    pieces.push({ node, start: text.length });
    text += !node ? "\n" : raw.trim() && isPageButton(node) ? "¦" : withAsciiDigits(raw).replace(DATES_AND_TIMES, "¦");
  }
  const found = [...text.matchAll(WHOLE_NUMBER)];
  const gap = (at) => tidy(text.slice(at ? found[at - 1].index + found[at - 1][0].length : 0, found[at]?.index));
  let piece = 0;
  return found.map(({ 0: digits, index }, at) => {
    while (pieces[piece + 1]?.start <= index) piece++;
    const element = closest(pieces[piece].node, "*");
    return { value: Number(digits.replace(/\D/g, "")), digits, element, before: gap(at), after: gap(at + 1) };
  });
}

/** Whether the numbers stand in one short phrase. */
function isOnePhrase(...numbers) {
  const [first, ...rest] = numbers.map(({ element }) => rectOf(element));
  return rest.every(({ top, bottom }) => top < first.bottom && bottom > first.top);
}

/** Returns the position that a text such as "26–50 of 160" or "全160件中 26〜50件" gives, or null. */
function rangeIn(numbers, table, shown) {
  for (const [at, from] of numbers.entries()) {
    const to = numbers[at + 1];
    if (!to || from.value > to.value || !(/^[-–—~〜～]$/.test(from.after) || ONE_JOINING_WORD.test(from.after)) || from.after === "/") continue;
    const fitsRows = to.value - from.value + 1 === shown;
    const joins = (words) => /^[^¦]{1,24}$/.test(words) && /[\p{L}/]/u.test(words);
    const [next, previous] = [numbers[at + 2], numbers[at - 1]];
    const plainly = next && /^([-–—]|to)$/i.test(from.after) && (/^of$/i.test(to.after) || (to.after === "/" && closest(to.element, PAGERS)));
    const isTotal = (total, words) =>
      total?.value >= to.value && joins(words) && !isField(total.element) && isOnePhrase(from, to, total) && !(total.digits.length === 4 && isMonthName(words));
    const total = plainly ? next : fitsRows && isNearList(table, from.element) && (isTotal(next, to.after) ? next : isTotal(previous, from.before) && previous);
    if (!total) continue;
    // "1–25 of more than 25" and "1–25 of 25+" give no total.
    const exact = fitsRows && !total.after.startsWith("+") && ONE_JOINING_WORD.test(total === next ? to.after : from.before);
    const words = `${from.value}–${to.value} of ${total.value}`;
    const more = to.value < total.value && shown < total.value;
    return { position: { unit: "row", at: from.value, next: to.value + 1, more, past: from.value > total.value, words }, total: total.value, exact };
  }
  return null;
}

/**
 * Returns what the text beside the list says: {position, total, exact}, each if known. `shown` rows are on the
 * page, and `read` is {page, rows}: the number of this page, and the number of rows up to its end.
 */
function countsBeside(table, shown, read) {
  const numbers = numbersAround(table);
  const counts = rangeIn(numbers, table, shown) ?? {};
  if (counts.position) return counts;
  const currentNumber = memo(() => numberedPager(table, read.page)?.current.element);
  for (const [at, part] of numbers.entries()) {
    const whole = numbers[at + 1];
    if (!whole || !(ONE_JOINING_WORD.test(part.after) || part.after === "out of") || /^[\w ]{0,20}selected/i.test(whole.after)) continue;
    // In "1 2 Next 25, 50", the current page and a page size are no count.
    if (part.element === currentNumber() && part.element !== whole.element) continue;
    if (whole.digits.length === 4 && isMonthName(part.after)) continue;
    const english = /^(\/|(out )?of)$/i.test(part.after);
    // The chosen page size is followed by links to the others.
    if (!english && /^, ?¦/.test(whole.after)) continue;
    const saysPage = english && /\bpage$/i.test(part.before);
    const saysRows = english && (/\b(showing|displaying|viewing)$/i.test(part.before) || /^(results|records|entries)\b/i.test(whole.after));
    const near = part.value <= whole.value && isOnePhrase(part, whole) && !isField(whole.element) && isNearList(table, part.element);
    const placed = near && (follows(table, part.element) || !!closest(part.element, PAGERS) || isField(part.element));
    // Above the list, "2 of 9 orders" counts rows, and "Step 2 of 5" does not.
    const hasNoun = near && new RegExp(`${whole.digits}\\s*\\p{L}`, "u").test(withAsciiDigits(whole.element.textContent));
    const countsRows = [shown, read.rows].includes(part.value) && !isField(part.element);
    if (saysPage || (placed && !saysRows && part.value > 0 && (part.value === read.page || (!countsRows && closest(part.element, PAGERS) && !isField(part.element))))) {
      const [page, last] = [part.value, whole.value];
      const words = saysPage ? `${part.before.slice(-4)} ${page} of ${last}` : `page ${page} of ${last}`;
      counts.position ??= { unit: "page", at: page, next: page + 1, more: page < last, past: page > last, words };
    } else if (countsRows && (saysRows || placed || hasNoun)) counts.total ??= whole.value;
  }
  const stated = numbers.find((number) => number.value > read.rows && statesTotal(number, table));
  if (stated) counts.total ??= stated.value;
  return counts;
}

/** Whether the number stands in a line such as "160 results" or "Total 160 items". It can only show that rows are missing. */
function statesTotal({ element }, table) {
  if (element.textContent.length > 60 || closest(element, `${CONTROLS}, ${TABLES}, [class*=select], [class*=dropdown]`)) return false;
  return STATED_TOTAL.test(textOf(element)) && isNearList(table, element);
}

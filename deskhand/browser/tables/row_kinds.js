// Tells a table's records from its other rows: messages, headings, repeated headers, subtotals and totals.

const TOTAL_CLASSES = /(^|[-_ ])((sub|grand)?totals?|summary|calcs)($|[-_ ])/i;
const TOTAL_LABELS = /^((sub|grand)[- ]?)?totals?( *[:(]| for |$)|^sub-?total\b/i;
const AMOUNT = /^[^\p{L}\d]*(?:\p{L}{1,3}\.?\s|\p{Lu}{0,2}\p{Sc}\s?)?[-−]?(\d[\d\s.,']*)(?:\p{L}{1,3}\.?)?[^\p{L}\d]*$/u;

/** Whether a grid's row is a header or a footer. ARIA has no role for footers, so class names decide. */
function isHeaderOrFooterRow({ parts: [row] }, { element }) {
  const named = (at, pattern) =>
    [...at.classList].some((name) => pattern.test(name) && !/(^|-)(has|with|no)-/.test(name));
  if (!row.role) return false;
  if (named(row, /(header|footer)[-_]?row|row[-_]*footer|^(header|footer)$|-calcs$/i)) return true;
  const isFoot = (box) =>
    box !== element && named(box, /footer|(pinned|floating)-bottom/i) && holds(element, box);
  return lineage(parentOf(row)).take(3).some(isFoot);
}

/** Whether a row is a message, heading or pager across the table, a footer, or a repeated header. */
function isAcrossTable({ parts, cells }, { columns, element, inferred }) {
  const own = [...new Set(cells)].filter(Boolean);
  if (inferred === "cards" || inferred === "selected") return false;
  if (columns.length > 1 && own.every((cell) => cell.localName === "th" || isColumnHeader(cell))) return true;
  if (isHeaderOrFooterRow({ parts }, { element })) return true;
  if (own.length > 2) return false;
  const said = own.filter((cell) => cell.textContent.trim());
  const spans = (cell) => cells.filter((other) => other === cell).length;
  if (said.length === 1 && spans(said[0]) > Math.max(1, columns.length / 2)) return true;
  return (
    own.length === 1 && (columns.length > 1 ? !own[0].ariaColIndex : ONLY_SAYS_EMPTY.test(textOf(own[0])))
  );
}

/** Whether a row holds no record. */
function isNotice(row, table) {
  return isAcrossTable(row, table) || totalsOf(row.table).get(row.parts[0]) === "total";
}

function recordsOf(table) {
  return table.rows.filter((row) => !isNotice(row, table) && !isPlaceholder(row));
}

/** Throws IncompleteRead if the row may be a record, and may as well be something else. */
function requireKnownKind(row) {
  if (!row.doubtful && totalsOf(row.table).get(row.parts[0]) !== "doubtful") return;
  const text = shorten(row.parts.map((part) => textOf(part)).join(" "));
  throw new IncompleteRead(`it cannot be told whether "${text}" is a record. Select the records with \`css\` and \`cells\``);
}

/** Returns the number that a cell holds, whatever its separators and its unit, or null. */
function amountIn(cell) {
  const text = withAsciiDigits(cell?.textContent.trim() ?? "");
  const digits = text.match(AMOUNT)?.[1].trim();
  if (!digits) return null;
  const [, whole, fraction] = digits.match(/^(.*?)(?:[.,](\d{1,2}|\d{4,}))?$/s);
  return Number(`${whole.replace(/\D/g, "")}.${fraction ?? 0}`) * (/^\D*[-−(]/.test(text) ? -1 : 1);
}

function isBold(cell) {
  const [node] = piecesOf(cell).find(([node, text]) => node && text.trim()) ?? [];
  return !!node && getComputedStyle(parentOf(node)).fontWeight >= 600;
}

/**
 * Says whether a row is a "total", or is "doubtful". A total has figures and at most one label, and differs from
 * `record`, an ordinary row. `addsUp(at)` gives the number of rows above whose sum is the figure in that column.
 */
function totalKind(row, record, addsUp, isLast) {
  const { cells, parts } = row;
  const said = (cell) => cell?.textContent.trim() ?? "";
  const filled = [...new Set(cells)].filter(said);
  const labels = filled.filter((cell) => amountIn(cell) === null && /[\p{L}\d]/u.test(said(cell)));
  const figures = cells.flatMap((cell, at) => (amountIn(cell) === null ? [] : [at]));
  const acts = (one) => one.parts.some((part) => part.querySelector(CONTROLS));
  if (labels.length > 1 || !figures.length || (acts(row) && acts(record))) return null;
  const [label] = labels;
  const first = record.cells.findIndex(said);
  const spans = first >= 0 && cells[first] === cells[first + 1] && record.cells[first] !== record.cells[first + 1];
  const gaps = record.cells.some((cell, at) => said(cell) && !said(cells[at]));
  const bold = filled.some((cell) => isBold(cell) && said(record.cells[cells.indexOf(cell)]) && !isBold(record.cells[cells.indexOf(cell)]));
  const marked = TOTAL_CLASSES.test(parts[0].className) && !TOTAL_CLASSES.test(record.parts[0].className);
  const named = marked || TOTAL_LABELS.test(said(label));
  const added = Math.max(...figures.map(addsUp));
  if (spans) return bold || named || added || !label || /right|end/.test(getComputedStyle(label).textAlign) ? "total" : "doubtful";
  // A row that begins with a figure, as the records do, has its own number or date.
  if (figures.includes(first) && !addsUp(first)) return null;
  if (named) return added || gaps || bold ? "total" : null;
  // A label such as "I-3" under "I-2" is a record's own, whatever its amount happens to be.
  const pattern = (cell) => said(cell).replace(/\p{Nd}+/gu, "0");
  if (label && pattern(label).includes("0") && pattern(label) === pattern(record.cells[cells.indexOf(label)])) return null;
  if (gaps && added && bold) return "total";
  // A report may leave out a value that is the same as in the row above.
  if (gaps && added && !said(cells[first])) return added > 1 && isLast ? "total" : "doubtful";
  if (gaps) return isLast && (bold || added > 1) ? "doubtful" : null;
  const summed = Math.min(...figures.map(addsUp));
  if (bold && isLast && filled.every(isBold)) return summed > 2 ? "total" : "doubtful";
  // Small whole numbers often add up by chance.
  const unlikely = isLast && summed > 2 && figures.some((at) => Math.abs(amountIn(cells[at])) > 20);
  return (bold && summed > 1) || unlikely ? "doubtful" : null;
}

/** Maps the element of each row that is a "total", or is "doubtful", to that word. */
function totalsOf(table) {
  if (table.totals) return table.totals;
  const totals = (table.totals = new Map());
  if (table.columns.length < 2 || /cards|selected/.test(table.inferred)) return totals;
  const records = [];
  const sums = table.columns.map(() => [0]);
  const sumOfFirst = (count, at) => {
    for (const own = sums[at]; own.length <= count; ) own.push(own.at(-1) + (amountIn(records[own.length - 1].cells[at]) ?? 0));
    return sums[at][count];
  };
  // Most rows are built like the record before them, and need no closer look.
  const build = ({ parts: [part], cells }) =>
    `${TOTAL_CLASSES.test(part.className)} ${part.getAttribute("style")?.includes("font")} ${cells.map((cell, at) =>
      cell === cells[at - 1] ? "<" : cell?.firstChild ? cell.localName + (cell.firstElementChild?.localName ?? "") + (cell.firstChild.data?.trim() === "") : "",
    )}`;
  const rows = table.rows.map((row) => (isAcrossTable(row, table) ? null : row));
  const last = rows.findLast(Boolean);
  let [start, usual] = [0, null];
  for (const row of rows) {
    const own = row && build(row);
    const record = records.at(-1);
    const addsUp = (at) => {
      const amount = at < sums.length && amountIn(row.cells[at]);
      const fits = (from) => Math.abs(sumOfFirst(records.length, at) - sumOfFirst(from, at) - amount) < 0.005;
      return amount ? records.length - ([0, start].find(fits) ?? records.length) : 0;
    };
    const differs = row && record && (own !== usual || row === last || row.parts[0].className !== record.parts[0].className);
    const kind = differs && totalKind(row, record, addsUp, row === last);
    if (kind) totals.set(row.parts[0], kind);
    if (kind || !row) start = records.length;
    else (records.push(row), (usual = own));
  }
  return totals;
}

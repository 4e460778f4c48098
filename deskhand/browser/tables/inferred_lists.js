// Reads lists that have no table markup as tables: grids of plain boxes, cards, and rows given by selectors.

/** For a cell that begins with its own label, as in "Status: Open", the text of that label. */
const labelsInCells = new WeakMap();
const DEEPEST_HEADING = 10;

function inferredTable(inferred, names, rows, headers = []) {
  const outer = [...headers, rows[0], rows.at(-1)].filter(Boolean).map(({ parts }) => parentOf(parts[0]));
  const element = commonAncestor(outer);
  const columns = names.map((name) => (Array.isArray(name) ? name : [name]));
  return withOwnRows({ element, elements: [element], columns, headers, rows, footers: [], declared: true, inferred });
}

/** Returns, for each name, the visible elements whose own text is that name, or begins with it and a colon. */
function labelsNamed(names, roots) {
  const wanted = names.map(plainName);
  const found = names.map(() => new Set());
  for (const element of select("body *", roots))
    for (const node of element.childNodes) {
      if (node.nodeType !== Node.TEXT_NODE || node.length > 300 || !/\S/.test(node.data)) continue;
      const at = wanted.indexOf(plainName(node.data.split(/[:：]/)[0]));
      if (at >= 0 && isVisible(element) && !closest(element, `${PAGE_MARGINS}, select`)) found[at].add(element);
    }
  return found.map((labels) => [...labels]);
}

function boxesIn(element) {
  return [...element.children].filter(isVisible);
}

function isLevel(one, other) {
  return rectOf(one).top < rectOf(other).bottom - 1 && rectOf(other).top < rectOf(one).bottom - 1;
}

/** Returns the boxes around `label` that may be a column's heading: each has other texts beside it, innermost first. */
function headingBoxes(label) {
  // A heading may have a badge or a sort mark after its name, on the same line.
  const isHeading = (box) => {
    const nodes = piecesOf(box).filter(([node, text]) => node && text.trim()).map(([node]) => node);
    return textOf(box) === textOf(label) || (holds(label, nodes[0]) && !/[:：]/.test(textOf(box)) && nodes.every((node) => isLevel(parentOf(node), label)));
  };
  const boxes = [];
  for (const at of lineage(label).take(DEEPEST_HEADING)) {
    if (!parentOf(at) || !isHeading(at)) break;
    if (boxesIn(parentOf(at)).some((other) => other !== at && isLevel(at, other) && textOf(other))) boxes.push(at);
  }
  return closest(label, TABLES) ? [] : boxes;
}

/** Returns the names of a column of plain boxes. No markup sets a badge apart, so the heading's first text is a name too. */
function boxColumnNames(box) {
  const [, first] = piecesOf(box, { skip: isField }).find(([node, text]) => node && tidy(text)) ?? [];
  return [...new Set([...columnNames(box), ...(first ? [tidy(first)] : [])])];
}

/** Returns the grid of plain boxes in which `own` is a heading, or null. */
function boxGridAt(own) {
  const head = parentOf(own);
  const heads = boxesIn(head).filter((box) => isLevel(box, own));
  const places = heads.map(rectOf);
  const isUnder = (box, { left, right }) => Math.min(rectOf(box).right, right) - Math.max(rectOf(box).left, left) > Math.min(rectOf(box).width, right - left) / 2;
  const cellsOf = (boxes) => places.map((place) => boxes.find((box) => isUnder(box, place)));
  // A header may end in blank boxes that only fill its width.
  const named = heads.findLastIndex((box) => textOf(box)) + 1;
  const isFull = (boxes) => boxes.length >= named && boxes.every((box, at) => (places[at] ? isUnder(box, places[at]) : !below.length && !textOf(box)));
  const rows = [];
  const addRows = (element) => {
    const boxes = boxesIn(element);
    const sideBySide = boxes.length > 1 && boxes.every((box, at) => !at || rectOf(box).left !== rectOf(boxes[at - 1]).left);
    if (!sideBySide) return boxes.forEach(addRows);
    const cells = cellsOf(boxes);
    rows.push({ parts: [element], cells, full: isFull(boxes), doubtful: boxes.some((box) => !cells.includes(box) && cellText(box)) });
  };
  const below = boxesIn(head).filter((box) => rectOf(box).top >= rectOf(own).bottom - 1);
  if (below.length) {
    // In a CSS grid, the cells of all rows are siblings.
    const lines = [];
    for (const box of below) lines.length && isLevel(box, lines.at(-1)[0]) ? lines.at(-1).push(box) : lines.push([box]);
    rows.push(...lines.map((parts) => ({ parts, cells: cellsOf(parts), full: isFull(parts) })));
  } else {
    const top = lineage(head).take(4).find((at) => at.nextElementSibling);
    for (let next = top?.nextElementSibling; next && !next.matches(HEADINGS); next = next.nextElementSibling) addRows(next);
  }
  // A pager or a toolbar beside the rows is built in another way than they are.
  const kindOf = ({ parts: [part] }) => `${part.localName} ${part.classList[0]}`;
  const kinds = new Set(rows.filter(({ full }) => full).slice(0, 2).map(kindOf));
  const isControls = ({ parts }) => !parts.some((part) => textOf(part, { skip: (inner) => inner.matches(PRESSABLE) }));
  const kept = rows.filter((row) => row.full || (kinds.has(kindOf(row)) && !isControls(row)));
  const header = { parts: below.length ? heads : [head], cells: heads };
  return kinds.size ? inferredTable("grid", heads.map(boxColumnNames), kept, [header]) : null;
}

/** Returns the element that holds the value for a card's label, or undefined if that is not clear. */
function cardValue(label, name, card) {
  const isBare = (element) => plainName(textOf(element)) === plainName(name);
  const top = lineage(label).find((at) => !isBare(at) || parentOf(at) === card || !isBare(parentOf(at)));
  const hasOwnText = [...parentOf(top).childNodes].some((node) => node.nodeType === Node.TEXT_NODE && /[^\s:]/.test(node.data));
  const next = top.nextElementSibling;
  if (top.localName === "dt") return next?.localName === "dd" && next.nextElementSibling?.localName !== "dd" ? next : undefined;
  // A label whose value is empty stands alone in its box.
  const alone = isBare(top) && (top !== label || /[:：]$/.test(textOf(top))) && !getComputedStyle(top).display.startsWith("inline") && (!next || /[:：]/.test(textOf(next)) || top !== label);
  if (isBare(top) && !hasOwnText && !alone) return next ?? undefined;
  const cell = isBare(top) && !alone ? parentOf(top) : top;
  const text = textOf(cell);
  const prefix = isBare(top) ? textOf(top) : text.split(/[:：]/)[0];
  if (!text.startsWith(prefix) || /\p{L}[:：](\s|$)/u.test(text.slice(prefix.length + 1))) return undefined;
  labelsInCells.set(cell, prefix);
  return cell;
}

/** Returns the list of cards that repeat the labels, or null. The column Title may be each card's heading. */
function cardsWith(names, labels) {
  const commonest = labels.reduce((most, own) => (own.length > most.length ? own : most));
  const counts = new Map();
  for (const label of commonest) for (const at of lineage(label)) counts.set(at, (counts.get(at) ?? 0) + 1);
  const isCard = (box) => box.matches(`${ITEMS}, .card, [class$=-card]`) && labels.every((own) => !own.length || own.some((label) => holds(box, label)));
  const cardOf = (label) => {
    const chain = [...lineage(label)].filter((at) => counts.get(at) === 1 && !at.matches("html, body"));
    return chain.slice(1).find(isCard) ?? (commonest.length > 1 && chain.length > 1 ? chain.at(-1) : null);
  };
  const kindOf = (card) => `${card.localName} ${card.classList[0]}`;
  const labelled = commonest.map(cardOf).filter((card) => card && !card.matches("tr, [role=row], form, fieldset"));
  // A filter or a summary beside the list may have the same label, but is built in another way.
  const [main = [], ...rest] = [...Map.groupBy(labelled, kindOf).values()].sort((a, b) => b.length - a.length);
  if (!main.length || (main.length === 1 && rest.length)) return null;
  const parents = new Set(main.map(parentOf));
  const known = new Set(labelled);
  const isOne = (box) => known.has(box) || (kindOf(box) === kindOf(main[0]) && !counts.has(box) && textOf(box, { skip: (part) => part.matches(PRESSABLE) }));
  const cards = [...parents].flatMap((parent) => boxesIn(parent).filter(isOne));
  const all = new Set(cards);
  const byCard = labels.map((own) => Map.groupBy(own, (label) => lineage(label).find((at) => all.has(at))));
  const rows = cards.map((card) => {
    const own = byCard.map((groups) => groups.get(card) ?? []);
    const cells = names.map((name, at) =>
      own[at].length ? cardValue(own[at][0], name, card) : !labels[at].length && plainName(name) === "title" ? card.querySelector(HEADINGS) : undefined,
    );
    const unclear = own.some((found, at) => found.length > 1 || (found.length && !cells[at]));
    return { parts: [card], cells, doubtful: unclear || !cells.some(Boolean) };
  });
  return names.every((_, at) => rows.some(({ cells }) => cells[at])) ? inferredTable("cards", names, rows) : null;
}

/** Returns the grids of plain boxes, or else the list of cards, that have the named columns. */
function inferredLists(names, roots) {
  const labels = labelsNamed(names, roots);
  const repeatsHeader = (grid) => grid.rows.some(({ cells }) => names.some((name) => cells.some((cell) => cell && plainName(textOf(cell)) === plainName(name))));
  const fits = (grid) => grid && hasColumns(grid, names) && !repeatsHeader(grid);
  const gridAt = (label) => headingBoxes(label).values().map(boxGridAt).find(fits);
  const grids = labels.every((own) => own.length) && labels[0].length < 5 ? labels[0].map(gridAt).filter(Boolean) : [];
  const cards = grids.length ? null : cardsWith(names, labels);
  return (cards ? [cards] : grids).filter((list) => !isMereForm(list, names));
}

/** Whether the named cells are only fields, in a single row or in forms that search. What is typed there is no record. */
function isMereForm(list, names) {
  const cells = list.rows.flatMap((row) => names.flatMap((name) => columnsNamed(list, name).map((at) => row.cells[at]))).filter(Boolean);
  const fields = cells.map((cell) => [cell, ...cell.querySelectorAll(FIELDS)].find(isField));
  return fields.every(Boolean) && (list.rows.length === 1 || fields.some((field) => field.form?.getAttribute("method")?.toLowerCase() === "get"));
}

/** Returns the table whose rows are the elements that fit `css`. `cells` maps each column to a selector in a row. */
function selectedRows(css, cells, roots) {
  const cellOf = (row, selector) => {
    const found = selector === ":scope" ? [row] : queryAll(selector, row).filter((cell) => cell.checkVisibility());
    if (found.length > 1) throw new IncompleteRead(`"${selector}" fits ${found.length} elements of the row "${shorten(textOf(row))}"`);
    return found[0];
  };
  const rows = select(css, roots)
    .filter(isVisible)
    .map((row) => ({ parts: [row], cells: Object.values(cells).map((selector) => cellOf(row, selector)) }));
  const fits = rows.length && Object.keys(cells).every((_, at) => rows.some((row) => row.cells[at]));
  return fits ? [inferredTable("selected", Object.keys(cells), rows)] : [];
}

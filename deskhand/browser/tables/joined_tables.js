// Joins the table elements that a person sees as one table: a header above its rows, and fixed columns.

const SAME_PLACE_PX = 3;
const TOUCHING_PX = 8;

function rectOf(element) {
  return element.getBoundingClientRect();
}

function commonAncestor(nodes) {
  return lineage(nodes[0]).find((at) => nodes.every((node) => holds(at, node)));
}

/** Whether `head` has no rows because it is the header of `body`, or a copy of that header that stays in view. */
function isHeaderOf(head, body, isNeighbour) {
  if (head === body || head.rows.length || !head.columns.length || head.elements.length > 1) return false;
  const width = body.declared ? body.columns.length : Math.max(...body.headers.concat(body.rows.slice(0, 9)).map(({ cells }) => cells.length));
  // A header may end in a blank cell above the scroll bar.
  if (head.columns.length !== width && !(head.columns.length === width + 1 && !head.columns.at(-1).length)) return false;
  const [above, below] = [rectOf(head.element), rectOf(body.element)];
  const aligned = Math.abs(above.left - below.left) < SAME_PLACE_PX;
  if (!body.declared) return isNeighbour || (aligned && head.declared && below.top < above.bottom + 20 && below.bottom > above.top);
  if (body.headers.every(({ parts }) => !textOf(parts[0]))) return isNeighbour;
  const floats = (aligned && above.top < below.bottom - SAME_PLACE_PX && above.bottom > below.top + SAME_PLACE_PX) || /sticky|float|fixed|clone/i.test(head.element.className);
  return floats && body.rows.length > 0 && `${head.columns.map(([name]) => name)}` === `${body.columns.map(([name]) => name)}`;
}

function joinHeader(head, body) {
  const rows = body.declared ? body.rows : [...body.headers, ...body.rows];
  const { headers, columns, declared } = head;
  return { ...body, headers, columns, declared, rows, elements: [...head.elements, ...body.elements] };
}

/** Says whether the rows of `side` are drawn "over" those of `main`, or "beside" them. Otherwise returns null. */
function placeOfColumns(main, side) {
  const count = main.rows.length;
  if (!main.declared || !side.declared || count !== side.rows.length || holds(main.element, side.element)) return null;
  const ends = (table) => (count ? [table.rows[0], table.rows.at(-1)] : [table.headers[0]]).map(({ parts }) => rectOf(parts[0]));
  const [own, other] = [ends(main), ends(side)];
  if (own.some(({ top }, at) => Math.abs(top - other[at].top) > SAME_PLACE_PX)) return null;
  // A dialog's table may happen to lie over the page's.
  const shared = commonAncestor([main.element, side.element]);
  const isClose = ({ element }) => lineage(element).take(7).some((at) => at === shared);
  if (!isClose(main) || !isClose(side) || closest(main.element, DIALOGS) !== closest(side.element, DIALOGS)) return null;
  const gap = Math.max(own[0].left, other[0].left) - Math.min(own[0].right, other[0].right);
  const repeats = side.columns.some(([name]) => name && columnsNamed(main, name).length);
  if (gap < -SAME_PLACE_PX) return repeats || main.columns.length === side.columns.length ? "over" : "beside";
  return gap < TOUCHING_PX && !repeats && main.elements.length > 1 ? "beside" : null;
}

/** Adds the columns of `side` to `main`. Of a column that is drawn twice, the copy on top is kept. */
function joinColumns(main, side, place) {
  const whole = place === "over" && main.columns.length === side.columns.length;
  const shows = (cell) => !!cell && (!!textOf(cell) || queryAll(CONTROLS, cell).some(isVisible));
  const leftOf = (table, at) => table.headers.at(-1).cells[at]?.getBoundingClientRect().left;
  const twinOf = ([name], at) =>
    name ? (columnsNamed(main, name)[0] ?? -1) : main.columns.findIndex((own, other) => !own.length && Math.abs(leftOf(main, other) - leftOf(side, at)) < SAME_PLACE_PX);
  const moves = [];
  side.columns.forEach((names, from) => {
    if (!names.length && !side.rows.slice(0, 5).some(({ cells }) => shows(cells[from]))) return;
    const twin = whole ? from : place === "over" ? twinOf(names, from) : -1;
    const to = twin < 0 ? main.columns.length : twin;
    main.columns[to] = names;
    moves.push([from, to]);
  });
  for (const kind of ["headers", "rows"])
    main[kind].forEach((row, at) => {
      const other = side[kind][at];
      if (!other) return;
      for (const [from, to] of moves) row.cells[to] = other.cells[from];
      row.parts.push(...other.parts);
      if (place === "over") row.roots = [...new Set(row.cells)].filter(Boolean);
    });
  main.elements.push(...side.elements);
}

/** Returns the tables that a person sees, given one table for each element in the order of the document. */
function joinedTables(pieces) {
  if (pieces.length < 2) return pieces;
  const stacked = [...pieces];
  const bare = new Set(pieces.filter(({ rows }) => !rows.length));
  pieces.forEach((body, at) => {
    const fits = (head) => isHeaderOf(head, body, head === pieces[at - 1] && !holds(head.element, body.element));
    const head = stacked[at] && bare.values().find(fits);
    if (!head) return;
    bare.delete(head);
    bare.delete(body);
    stacked[at] = joinHeader(head, body);
    stacked[pieces.indexOf(head)] = null;
  });
  const tables = [];
  for (const table of stacked.filter(Boolean)) {
    // The footer of each part may be a table too, and lies between the parts.
    const main = tables.slice(-4).find((other) => placeOfColumns(other, table));
    if (main) joinColumns(main, table, placeOfColumns(main, table));
    else tables.push(table);
  }
  return tables;
}

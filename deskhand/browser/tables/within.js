// Finds the row, dialog or region that `in_row`, `in_dialog` and `in` limit a step to.

const REGIONS = `section, fieldset, form, nav, aside, main, article, table, details, ${DIALOGS}, [role], [aria-label]`;
const HEADINGS =
  "h1, h2, h3, h4, h5, h6, [role=heading], legend, caption, .card-header, .card-title, .panel-heading";

const ITEMS = "li, tr, article, [role=listitem], [role=row], [role=article]";

/** Whether the box is one item of a list, or one card of several. */
function isItem(box) {
  if (box.matches(ITEMS)) return true;
  const inner = `td, th, [role=cell], [role=gridcell], .col, [class^=col-], ${CONTROLS}`;
  if (box.matches(inner) || getComputedStyle(box).display.startsWith("inline")) return false;
  const alike = (other) => other?.localName === box.localName && other.classList[0] === box.classList[0];
  return (
    [box.previousElementSibling, box.nextElementSibling].some(alike) ||
    [...box.classList].some((name) => /(^|[-_])(item|card|row)$/i.test(name))
  );
}

/** Returns the elements that show the name and then a remark in brackets, which is an element of its own. */
function namedBeforeRemark(name, roots) {
  return select("td, th, li, li *, td *", roots).filter((element) => {
    const [first, remark] = [element.firstChild, element.firstElementChild];
    if (element.childElementCount !== 1 || first === remark || plainName(first.textContent) !== plainName(name)) return false;
    const rest = tidy(element.textContent.slice(first.textContent.length));
    return /^\([^()]*\)$/.test(rest) && rest === tidy(remark.textContent) && isVisible(element);
  });
}

/** Returns the visible elements whose text is the name and then remarks in brackets, such as "etl (7 Slots)". */
function titlesWithRemarks(name, roots) {
  const wanted = plain(name);
  const fits = (text) => text.startsWith(wanted) && /^( ?\([^()]*\))+$/.test(text.slice(wanted.length));
  const around = ([node]) => lineage(parentOf(node)).take(3).find((at) => at.matches && fits(plain(textOf(at))));
  return [...new Set(roots.flatMap((root) => occurrences(root, name, { skip: isField })).map(around))].filter(Boolean);
}

/**
 * Returns the nearest list item or card around each text that equals the name. With none, it returns the item of the
 * only title that adds remarks to the name. The name must then be a text node of its own, since the brackets may
 * otherwise belong to another record's name, as in "Report (copy)".
 */
function itemsNamed(name, roots) {
  const [, texts] = searchesFor("any", name, roots);
  const whole = texts().filter((text) => plainName(textOf(text)) === plainName(name));
  const items = itemsAround([...whole, ...namedBeforeRemark(name, roots)], name, roots);
  if (items.length) return items;
  const titles = titlesWithRemarks(name, roots);
  const [first] = titles.length === 1 ? piecesOf(titles[0]).find(([node, text]) => node && text.trim()) : [];
  // An element around the name may be a search's highlight of a part of a longer name.
  const isApart = first && parentOf(first) === titles[0] && plain(first.textContent) === plain(name);
  return isApart ? itemsAround(titles, name, roots) : [];
}

function itemsAround(texts, name, roots) {
  const items = texts
    .filter((text) => !closest(text, "nav"))
    .map((text) =>
      lineage(text).find((at) => at === document.body || (at === text ? at.matches(ITEMS) : isItem(at))),
    )
    .filter((item) => item && item !== document.body && roots.some((root) => holds(root, item)));
  // An item with only its name is a tab or menu entry, and must not be taken for a region that is still loading.
  const hasMore = (item) =>
    plainName(textOf(item)) !== plainName(name) ||
    queryAll(CONTROLS, item).some((control) => plainName(textOf(control)) !== plainName(name));
  return [...new Set(items)].filter(hasMore);
}

/** The regions with this name, each as a list of elements: a named box, a heading and what follows it, or an item. */
function regionsNamed(name, roots) {
  const fits = (text) => plainName(text) === plainName(name);
  const within = (selector) => roots.flatMap((root) => queryAll(selector, root));
  const boxes = within(REGIONS).filter(
    (box) => !box.matches(CONTROLS) && headingOf(box).some(fits) && isVisible(box),
  );
  if (boxes.length) return innermost(boxes).map((box) => [box]);
  const headings = innermost(
    within(HEADINGS).filter((heading) => fits(captionOf(heading)) && isVisible(heading)),
  );
  if (!headings.length) return itemsNamed(name, roots).map((item) => [item]);
  return headings.map((heading) => {
    let top = heading;
    const isHeader = (box) =>
      box.matches("header, [class*=header], [class*=heading]") && box.nextElementSibling;
    while (
      parentOf(top) !== document.body &&
      parentOf(top) &&
      (!top.nextElementSibling || isHeader(parentOf(top)))
    )
      top = parentOf(top);
    const peers = /^h\d$/.test(heading.localName)
      ? [1, 2, 3, 4, 5, 6]
          .slice(0, heading.localName[1])
          .map((level) => `h${level}`)
          .join()
      : heading.localName === "div"
        ? ".card-header"
        : heading.localName;
    const region = [top];
    for (let next = top.nextElementSibling; next && !next.matches(peers); next = next.nextElementSibling)
      region.push(next);
    return region;
  });
}

/**
 * Narrows the `matching` rows to those that have the values of `in_row` in the same case, if any do. The first column
 * names the record, so a row with exactly that name rules out its namesakes, even if its other values differ.
 * `orAnyCase` keeps those namesakes if no row is left. `textsOf(row, column)` returns a row's texts in a column.
 */
function preferringCase(matching, all, { row, orAnyCase }, textsOf) {
  const [key, ...others] = Object.keys(row);
  const isExact = (one, name) => textsOf(one, name).some((text) => tidy(foldMarks(text)) === tidy(foldMarks(row[name])));
  const named = matching.filter((one) => isExact(one, key));
  if (!named.length) return !orAnyCase && matching.length && all.some((one) => isExact(one, key)) ? [] : matching;
  const exact = named.filter((one) => others.every((name) => isExact(one, name)));
  return exact.length ? exact : named;
}

/**
 * Returns the `places` that a step is limited to, each as {roots}, with {table, cells} for a row. If there
 * are none, `lack` says what is missing: a dialog, region, table, column or row.
 */
function placesFor({ row, dialog, region, orAnyCase }) {
  let groups = dialog ? openDialogs().map((box) => [box]) : [[document]];
  if (!groups.length) return { places: [], lack: "dialog" };
  const outer = groups.flat();
  if (region) groups = regionsNamed(region, outer);
  if (!groups.length) {
    const titles = titlesWithRemarks(region, outer).filter((title) => itemsAround([title], region, outer).length);
    return { places: [], lack: "region", near: [...titles, ...select(HEADINGS, outer).filter(isVisible)].map(captionOf) };
  }
  const wanted = Object.entries(row);
  if (!wanted.length) return { places: groups.map((roots) => ({ roots })) };

  const names = Object.keys(row);
  const tables = tablesFor(names, groups.flat());
  const fitting = tables.filter((table) => hasColumns(table, names));
  const rowsWhere = (fits) =>
    fitting.flatMap((table) => {
      const tests = wanted.map(([name, value]) => [columnsNamed(table, name), plain(value)]);
      return table.rows.filter(({ cells }) => tests.every(([columns, value]) => columns.some((at) => fits(cells[at], value))));
    });
  const whole = rowsWhere(cellSays);
  const matching = whole.length ? whole : rowsWhere((cell, value) => cellSays(cell, value) || firstLineIs(cell, value));
  // A total or a heading is chosen only by its label, and only if no record fits.
  const records = matching.filter((one) => !isNotice(one, one.table));
  const byLabel = wanted.some(([, value]) => !AMOUNT.test(value));
  const textsOf = ({ table, cells }, name) =>
    columnsNamed(table, name).flatMap((at) => (cells[at] ? [cellText(cells[at]), textOf(cells[at]), firstLineOf(cells[at])] : []));
  const all = fitting.flatMap((table) => table.rows);
  const chosen = preferringCase(records.length || !byLabel ? records : matching, all, { row, orAnyCase }, textsOf);
  const places = chosen.map(({ roots, parts, table, cells }) => ({ roots: roots ?? parts, table, cells }));
  if (places.length) return { places };
  // One card may be a record's own page, which says nothing about other records.
  const isList = ({ inferred, rows }) => !inferred || (rows.length > 1 && !rows.some(({ doubtful }) => doubtful));
  if (fitting.some(isList)) {
    const [longer] = rowsWhere((cell, value) => !!cell && !!value && plain(cell.textContent).search(wordsPattern(value)) >= 0);
    return { places, lack: "row", near: longer ? [describePlace(longer)] : [] };
  }
  const lists = tables.filter((table) => isListing(table) && !table.inferred);
  return {
    places,
    lack: lists.length ? "column" : "table",
    near: lists.flatMap(({ columns }) => columns.map((names) => names[0] ?? "")),
  };
}

/** Whether the cell's first line is the value. A record's name often has details or actions below it. */
function firstLineIs(cell, value) {
  return !!value && !!cell?.firstElementChild && plain(firstLineOf(cell)) === value;
}

function firstLineOf(cell) {
  return cell.innerText?.trim().split("\n")[0] ?? "";
}

function describePlace({ roots, cells, name }) {
  if (name) return name;
  return cells
    ? `row ${describeRow([...new Set(cells)].filter(Boolean))}`
    : shorten(roots.map((root) => textOf(root)).join(" "));
}

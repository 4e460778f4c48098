// Describes the element at which an author points, and scrolls the box that it is in.

const LONGEST_POINTED_TEXT = 120;

/** The `in_row` of the table row that has the element, or null. A cell that is among `words` is preferred. */
function pointedRowKey(element, words) {
  for (const table of tablesIn(openModal() ?? document).filter(({ declared, columns }) => declared && columns.length)) {
    const row = table.rows.find(({ parts }) => parts.some((part) => part !== element && holds(part, element)));
    if (!row) continue;
    const columns = snapshotColumns(table);
    return shownRowKey(columns, columns.map((_, at) => snapshotText(cellText(row.cells[at]))), row, words.map(plain));
  }
  return null;
}

/** Returns `{control}` for a control or its label. For anything else, returns its `text` and its `row`. */
function pointedAt(ref, words) {
  const hit = elementOf(ref);
  if (!hit) return { text: "", row: null };
  const controls = new Set(shownElements());
  const control = controls.has(hit.control) ? hit.control : lineage(hit).find((each) => controls.has(each));
  const row = pointedRowKey(control ?? hit, words);
  if (control) return { control: shownControl(control, row) };
  const text = hit.matches("html, body") ? "" : tidy(textOf(hit));
  return { text: text.length > LONGEST_POINTED_TEXT ? "" : text, row };
}

/** Scrolls the nearest box around the element that can move that way, as a wheel would, but moves no mouse. */
function scrollAround(ref, right, down) {
  const scrolls = (box) => box instanceof Element && /auto|scroll/.test(getComputedStyle(box).overflow);
  const around = elementOf(ref) ? lineage(elementOf(ref)).filter(scrolls) : [];
  return [...around, document.scrollingElement].some((box) => {
    const [scrollLeft, scrollTop] = [box.scrollLeft, box.scrollTop];
    box.scrollBy({ left: right, top: down, behavior: "instant" });
    return box.scrollLeft !== scrollLeft || box.scrollTop !== scrollTop;
  });
}

expose({ pointedAt, scrollAround });

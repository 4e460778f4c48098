// Tables of rows, and the pager that goes with a long one.

import { h, redraw } from "../dom.js";
import { labelOf } from "../faults.js";
import { padded, placesOf } from "../format.js";
import { turn } from "./common.js";

/** Each of `rows` is a `<tr>`. Each of `columns` is a title, or a `<th>`. */
export function table(spec, label, columns, rows) {
  const titles = columns.map((column) => (column instanceof Node ? column : h("th", column)));
  return h(`table${spec}`, { "aria-label": label }, h("thead", h("tr", titles)), h("tbody", rows));
}

/**
 * The titles and cells for a playbook's params. A column of numbers is aligned right, with the most decimal
 * places that `numbersOf(name)` has. `show` draws a value.
 */
export function paramColumns(params, numbersOf, show) {
  const columns = Object.entries(params).map(([name, param]) => {
    const isNumber = param.type === "number";
    return { name, param, kind: isNumber ? ".number" : "", places: isNumber ? placesOf(numbersOf(name)) : 0 };
  });
  return {
    titles: () => columns.map(({ name, param, kind }) => h(`th${kind}`, labelOf(name, param))),
    cells: (values) =>
      columns.map(({ name, kind, places }) =>
        h(`td${kind}`, name in values && show(padded(values[name], places))),
      ),
  };
}

/** The content of a `.pager` for `total` rows that are shown `size` at a time. `go` takes the new offset. */
export function pages(offset, size, total, go) {
  const [first, last] = [offset + 1, Math.min(offset + size, total)].map((each) => each.toLocaleString());
  return (
    (offset > 0 || total > size) && [
      h("span.muted", `Rows ${first} to ${last} of ${total.toLocaleString()}`),
      turn("Previous", offset > 0 && (() => go(Math.max(offset - size, 0)))),
      turn("Next", offset + size < total && (() => go(offset + size))),
    ]
  );
}

/** Draws `items` a page at a time with `draw`, and a pager below if there is more than one page. */
export function paged(items, size, draw) {
  const [content, pager] = [h(""), h(".pager")];
  const go = (offset) => {
    redraw(content, offset, () => draw(items.slice(offset, offset + size)));
    redraw(pager, offset, () => pages(offset, size, items.length, go));
  };
  go(0);
  return [content, pager];
}

// The card that shows a run's data: a table for each list, and text for anything else.

import { runPath } from "../api.js";
import { h } from "../dom.js";
import { isDecimal, plural, text, titled } from "../format.js";
import { card, downloads, facts, scroller } from "./common.js";
import { paged, table } from "./tables.js";

const PAGE = 500;
const LONGEST_TEXT = 5000;
const UPLOAD_FOLDER = /^uploads\/[0-9a-f]{64}\//;

const isRecord = (value) => value !== null && typeof value === "object";

export function shown(value) {
  const whole = [value ?? ""]
    .flat()
    .map((each) => text(each).replace(UPLOAD_FOLDER, ""))
    .join("\n");
  if (!whole) return h("span.muted", "empty");
  return h("bdi.prose", whole.length > LONGEST_TEXT ? `${whole.slice(0, LONGEST_TEXT)}…` : whole);
}

/** `codes` are the names that hold what a form sends for an option. Such a value is easily misread. */
export function dataCard(id, data, codes = []) {
  const entries = Object.entries(data).filter(([name]) => !codes.includes(name));
  const plain = entries.filter(([, value]) => !Array.isArray(value));
  const coded = Object.entries(data).filter(([name]) => codes.includes(name));
  const listed = (some) => facts(some.map(([name, value]) => [titled(name), shown(value)]));
  return (
    entries.length + coded.length > 0 &&
    card(
      "Data",
      plain.length > 0 && listed(plain),
      entries.filter(([, value]) => Array.isArray(value)).map(([name, items]) => list(id, name, items)),
      coded.length > 0 &&
        h(
          "details",
          h("summary", "The site's own codes for what was chosen"),
          h("p.small.muted", "The site uses these internally. They may differ from the numbers that it shows."),
          listed(coded),
        ),
    )
  );
}

/** The lists that a loop has gathered are joined into one, as they are in the download. */
function list(id, name, items) {
  const records = items.flat(Infinity).map((item) => (isRecord(item) ? item : { [name]: item }));
  const columns = [...new Set(records.flatMap(Object.keys))];
  const hasNumbers = (column) => records.every((record) => !record[column] || isDecimal(record[column]));
  const kinds = new Map(columns.map((column) => [column, hasNumbers(column) ? ".number" : ""]));
  const titles = () => columns.map((column) => h(`th${kinds.get(column)}`, column));
  const row = (record) =>
    h(
      "tr",
      columns.map((column) =>
        h(`td${kinds.get(column)}`, Object.hasOwn(record, column) && shown(record[column])),
      ),
    );
  return [
    h("h3", titled(name), h("span.muted.small", ` ${plural(records.length, "row")}`)),
    records.length > 0 && [
      paged(records, PAGE, (some) => scroller(name, table(".data", name, titles(), some.map(row)))),
      h(".actions", downloads(runPath(id, "data", encodeURIComponent(name)), titled(name))),
    ],
  ];
}

// The card that shows a run's data: a table for each list, and text for anything else.

import { runPath } from "../api.js";
import { h } from "../dom.js";
import { plural, text, titled } from "../format.js";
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

export function dataCard(id, data) {
  const entries = Object.entries(data);
  const plain = entries.filter(([, value]) => !Array.isArray(value));
  return (
    entries.length > 0 &&
    card(
      "Data",
      plain.length > 0 && facts(plain.map(([name, value]) => [titled(name), shown(value)])),
      entries.filter(([, value]) => Array.isArray(value)).map(([name, items]) => list(id, name, items)),
    )
  );
}

/** The lists that a loop has gathered are joined into one, as they are in the download. */
function list(id, name, items) {
  const records = items.flat(Infinity).map((item) => (isRecord(item) ? item : { [name]: item }));
  const columns = [...new Set(records.flatMap(Object.keys))];
  const row = (record) =>
    h(
      "tr",
      columns.map((column) => h("td", Object.hasOwn(record, column) && shown(record[column]))),
    );
  return [
    h("h3", titled(name), h("span.muted.small", ` ${plural(records.length, "row")}`)),
    records.length > 0 && [
      paged(records, PAGE, (some) => scroller(name, table(".data", name, columns, some.map(row)))),
      h(".actions", downloads(runPath(id, "data", encodeURIComponent(name)), titled(name))),
    ],
  ];
}

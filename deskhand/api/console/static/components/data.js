// The card that shows a run's data: a table for a list of objects, and text for anything else.

import { h } from "../dom.js";
import { plural, text } from "../format.js";
import { card, facts, scroller } from "./common.js";

const MOST_ROWS = 200;
const MOST_COLUMNS = 30;
const LONGEST_TEXT = 5000;

const isRecord = (value) => value !== null && typeof value === "object" && !Array.isArray(value);
const isTable = (value) => Array.isArray(value) && value.length > 0 && value.every(isRecord);

export function shown(value) {
  const whole = text(value) ?? "";
  if (!whole) return h("span.muted", "empty");
  return h("bdi.prose", whole.length > LONGEST_TEXT ? `${whole.slice(0, LONGEST_TEXT)}…` : whole);
}

export function dataCard(data) {
  const entries = Object.entries(data);
  const plain = entries.filter(([, value]) => !isTable(value));
  return (
    entries.length > 0 &&
    card(
      "Data",
      plain.length > 0 && facts(plain.map(([name, value]) => [name, shown(value)])),
      entries.filter(([, value]) => isTable(value)).map(([name, rows]) => table(name, rows)),
    )
  );
}

function table(name, all) {
  const rows = all.slice(0, MOST_ROWS);
  const every = [...new Set(rows.flatMap(Object.keys))];
  const columns = every.slice(0, MOST_COLUMNS);
  const cut = all.length > rows.length || every.length > columns.length;
  const body = rows.map((row) =>
    h(
      "tr",
      columns.map((column) => h("td", Object.hasOwn(row, column) && shown(row[column]))),
    ),
  );
  return [
    h(
      "h3",
      name,
      h(
        "span.muted.small",
        ` ${plural(all.length, "row")}`,
        cut && ". The JSON has more than is shown here.",
      ),
    ),
    scroller(
      name,
      h(
        "table.data",
        h(
          "thead",
          h(
            "tr",
            columns.map((column) => h("th", column)),
          ),
        ),
        h("tbody", body),
      ),
    ),
  ];
}

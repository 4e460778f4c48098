// Shows a write for a person to judge: its state, method, URL and fields.

import { h } from "../dom.js";
import { inWords, plural, stepName } from "../format.js";
import { facts, pill } from "./common.js";

export const WRITE_STATES = {
  confirmed: ["Confirmed", "good"],
  answered: ["Answered", "info"],
  rejected: ["Rejected", "bad"],
  blocked: ["Not sent", "neutral"],
  unknown: ["Unknown", "review"],
};

/** Shows a write's method and URL. With `short`, only the URL's path is shown. */
export function requestLine({ method, url, operation }, { short = false } = {}) {
  const place = short ? url.replace(/^\w+:\/\/[^/]*|\?.*/g, "") : url;
  return h("span.request", h("b", method), `\u00a0${place}`, operation && ` (${operation})`);
}

export function fieldsOf(write) {
  const shown = (value) => h("", value === "" ? h("span.muted", "empty") : h("bdi", value));
  return facts(
    Object.entries(write.fields ?? {}).map(([name, values]) => [h("bdi", name), values.map(shown)]),
  );
}

/** A write's fields for someone who knows the site's pages, and not what they send. */
export const explainedFields = (write) => [
  h(
    "p.small.muted",
    "These are the site's internal names and values. For a choice, it may get a code of its own, and not the text or number that it shows.",
  ),
  fieldsOf(write),
];

export function writeSummary(write, { open = false } = {}) {
  const count = Object.keys(write.fields ?? {}).length;
  const remarks = [
    `Step ${stepName(write.step)}`,
    write.by && `By ${write.by}`,
    write.http_status && `HTTP ${write.http_status}`,
    write.retried_after_401 && "Sent again after a 401",
    write.note && inWords(write.note),
  ];
  return h(
    ".write",
    h(
      "header",
      pill(...WRITE_STATES[write.state]),
      h("span.small.muted", remarks.filter(Boolean).join(" · ")),
    ),
    requestLine(write),
    count > 0 && h("details", { open }, h("summary", plural(count, "field")), explainedFields(write)),
  );
}

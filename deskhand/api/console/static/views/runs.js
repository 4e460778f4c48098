// The Runs view: the list of runs. Its filters and page are in the URL, so that it can be linked to.

import { get, poll } from "../api.js";
import { h, redraw, redrawList } from "../dom.js";
import { brief, duration, inWords, money, pairs } from "../format.js";
import { icon } from "../icons.js";
import { keepFilters } from "../memory.js";
import {
  batchLink,
  denierOf,
  empty,
  hasEnded,
  heading,
  jobOf,
  once,
  PATHS,
  pill,
  runLink,
  runPill,
  select,
  STATUSES,
  time,
  turn,
} from "../components/common.js";

const PAGE = 25;
const TYPING_MS = 250;
const FILTERS = ["q", "status", "site", "playbook", "path", "hours"];
const PERIODS = [
  ["1", "Last hour"],
  ["24", "Last 24 hours"],
  ["168", "Last 7 days"],
  ["720", "Last 30 days"],
];

export async function runs({ query, signal }) {
  const [rows, nothing, pager] = [h("tbody"), h(""), h("nav.pager", { "aria-label": "Pages" })];
  const columns = [
    h("th", "Status"),
    h("th", "Job"),
    h("th.wide", "Playbook"),
    h("th.minor", "Path"),
    h("th.number.wide", "Cost"),
    h("th.number", "Took"),
    h("th.number", "Started"),
  ];
  const table = h("table.list.runs", { "aria-label": "Runs" }, h("thead", h("tr", columns)), rows);

  async function load() {
    const asked = `${query}`;
    const { runs: found, next } = await get(`runs?${search(query)}`, signal);
    if (asked !== `${query}`) return;
    redrawList(rows, found, (run) => run.run_id, row);
    table.hidden = !found.length;
    redraw(
      nothing,
      found.length ? null : query.size > 0,
      (filtered) => filtered !== null && nothingFound(filtered),
    );
    const cursors = query.getAll("cursor");
    redraw(
      pager,
      [cursors, next],
      () =>
        (cursors.length > 0 || next) && [
          h("span.muted", `Page ${cursors.length + 1}`),
          turn("Newer", cursors.length > 0 && (() => turnTo(cursors.slice(0, -1)))),
          turn("Older", next && (() => turnTo([...cursors, next]))),
        ],
    );
  }

  function moveTo(cursors) {
    query.delete("cursor");
    for (const cursor of cursors) query.append("cursor", cursor);
    keepFilters("runs", query);
    return load();
  }

  const turnTo = (cursors) => moveTo(cursors).then(() => scrollTo(0, 0));

  function narrow(name, value) {
    if (signal.aborted) return;
    value ? query.set(name, value) : query.delete(name);
    once(h(""), () => moveTo([]));
  }

  function filter(name, label, any, options) {
    const chosen = query.get(name);
    const known = !chosen || options.some(([value]) => value === chosen);
    const onchange = ({ target }) => narrow(name, target.value);
    return select([["", any], ...options, ...(known ? [] : [[chosen, chosen]])], chosen, {
      "aria-label": label,
      onchange,
    });
  }

  const [{ playbooks }] = await Promise.all([get("playbooks", signal), load()]);
  keepFilters("runs", query);
  poll(signal, 2, load);
  const named = (names) => [...new Set(names)].map((name) => [name, name]);
  const filters = [
    filter(
      "status",
      "Status",
      "Any status",
      Object.entries(STATUSES).map(([status, [label]]) => [status, label]),
    ),
    filter("site", "Site", "Any site", named(playbooks.map((each) => each.site))),
    filter("playbook", "Playbook", "Any playbook", named(playbooks.map((each) => each.name))),
    filter("path", "Path", "Any path", Object.entries(PATHS)),
    filter("hours", "Started", "Any time", PERIODS),
  ];
  return [
    heading(
      "Runs",
      "Every job, newest first.",
      h("a.button.primary", { href: "#/playbooks" }, icon("plus"), "New run"),
    ),
    h(
      ".filters",
      finder(query.get("q"), (words) => narrow("q", words)),
      filters,
    ),
    h(".card.flush", table, nothing),
    pager,
  ];
}

function search(query) {
  const asked = new URLSearchParams(
    [...query].filter(([name]) => FILTERS.includes(name) && name !== "hours"),
  );
  const hours = Number(query.get("hours"));
  if (hours > 0 && hours < 1e6) asked.set("since", new Date(Date.now() - hours * 3600000).toISOString());
  if (query.has("cursor")) asked.set("cursor", query.getAll("cursor").at(-1));
  asked.set("limit", PAGE);
  return asked;
}

/** Searches as the person types, and at once on Enter. */
function finder(words, find) {
  let timer;
  const now = () => (clearTimeout(timer), find(input.value.trim()));
  const input = h("input", {
    type: "search",
    value: words,
    maxlength: 300,
    placeholder: "Find by any value or id",
    "aria-label": "Find a run",
    oninput: () => (clearTimeout(timer), (timer = setTimeout(now, TYPING_MS))),
  });
  return h("form", { role: "search", onsubmit: (event) => (event.preventDefault(), now()) }, input);
}

function nothingFound(filtered) {
  return filtered
    ? empty("runs", "No run fits these filters", h("a.button", { href: "#/runs" }, "Clear the filters"))
    : empty(
        "runs",
        "No runs yet",
        h("p", "Fill in a playbook's form for one job, or give it an Excel or CSV sheet with a job in each row."),
        h(
          ".actions",
          h("a.button", { href: "#/playbooks" }, "Run one job"),
          h("a.button", { href: "#/playbooks?sheet" }, "Run a sheet"),
        ),
      );
}

function troubleOf(run) {
  if (run.waiting?.write) return "It needs an approval.";
  // A batch's own summary counts only the rows that its latest try started.
  if (run.batch) return "Open it to see how its rows stand.";
  return denierOf(run) ? `Denied by ${denierOf(run)}.` : run.summary;
}

function row(run) {
  const none = () => h("span.muted", "–");
  const trouble = ["failed", "needs_review", "waiting"].includes(run.status) && troubleOf(run);
  return h(
    "tr",
    h("td.state", runPill(run)),
    h(
      "td.job",
      h(
        "a.cover.whole",
        { href: (run.batch ? batchLink : runLink)(run.run_id) },
        h("bdi", brief(jobOf(run))),
        !run.directive && h("span.muted", ` ${brief(pairs(run.params))}`),
      ),
      h(
        ".whole.small.muted",
        h("bdi.mono", run.run_id),
        trouble && ` · ${brief(inWords(trouble), 120)}`,
        run.outcome && ` · ${run.outcome.replaceAll("_", " ")}`,
      ),
    ),
    h("td.wide", h(".origin.clip.muted", run.playbook ?? run.site)),
    h(
      "td.minor.path",
      run.path === "playbook" ? h("span.muted", PATHS.playbook) : pill(PATHS[run.path], "outline"),
    ),
    h("td.number.wide", run.usage.cost ? money(run.usage.cost) : none()),
    h("td.number.minor", hasEnded(run) ? duration(run.duration_ms) : none()),
    h("td.number.when.muted", time(run.started_at)),
  );
}

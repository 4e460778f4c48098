// The Batches view, which lists the batches, and the view of one batch with its rows.

import { get, poll, runPath, session } from "../api.js";
import {
  back,
  banner,
  batchLink,
  downloads,
  empty,
  hasEnded,
  heading,
  pill,
  playbookLink,
  runLink,
  scroller,
  statusPill,
  temporalLink,
  time,
  turn,
} from "../components/common.js";
import { shown } from "../components/data.js";
import { stopButton, stopNotice } from "../components/stopping.js";
import { pages, paramColumns, table } from "../components/tables.js";
import { h, redraw, redrawList } from "../dom.js";
import { labelOf, rowFault } from "../faults.js";
import { inWords, padded, placesOf, plural, sum, titled } from "../format.js";
import { icon } from "../icons.js";

const PAGE = 100;
/** Each state of a row: its label, tone and icon, and what it means for the site. */
const STATES = {
  waiting: ["Waiting", "warn", "person", "A person must decide, in the inbox"],
  needs_review: ["Needs review", "review", "warning", "A write may have landed. A person must look"],
  partly_done: ["Partly done", "bad", "warning", "A write went out, and then the row failed"],
  running: ["Running", "info", "spin", "Under way"],
  done: ["Done", "good", "check", "The job was done"],
  previewed: ["Would be sent", "info", "eye", "It came to its first write. Nothing was sent"],
  ended_early: ["Ended early", "neutral", "stop", "The playbook ended it. Nothing was written"],
  failed: ["Failed", "bad", "cross", "Nothing was written"],
  denied: ["Denied", "neutral", "person", "A person said no. Nothing was written"],
  not_run: ["Not started", "neutral", "clock", "Nothing was sent"],
  left_out: ["Left out", "neutral", "cross", "Nothing was sent"],
  duplicate: ["Duplicate", "neutral", "copy", "The same as a row above, and not sent"],
};
const statePill = (state) => pill(...STATES[state].slice(0, 3));
const isDry = (id) => id.endsWith("-preview");
const batchPill = (status) => statusPill(status, true);
/** A batch whose started rows all succeeded is still not done if others were left out. */
const statusOf = ({ status }, unsent) => (status === "succeeded" && unsent > 0 ? "failed" : status);

/** "48 of 50 rows done, 1 failed, 1 left out", from the count of rows in each state. */
function standing({ rows, dry_run: dry }) {
  const good = dry ? "previewed" : "done";
  const total = Object.values(rows).reduce((all, each) => all + each, 0);
  const words = (state) => STATES[state][0].toLowerCase();
  const others = Object.keys(STATES).filter((state) => state !== good && rows[state]);
  return [
    `${(rows[good] ?? 0).toLocaleString()} of ${plural(total, "row")} ${words(good)}`,
    ...others.map((state) => `${rows[state].toLocaleString()} ${words(state)}`),
  ].join(", ");
}

export async function batches({ query, signal }) {
  const [list, pager] = [h(".card.flush"), h("nav.pager", { "aria-label": "Pages" })];
  const cursors = query.getAll("cursor");
  const asked = new URLSearchParams({ limit: 25, ...(cursors.length && { cursor: cursors.at(-1) }) });
  const moveTo = (all) => () =>
    (location.hash = `#/batches?${new URLSearchParams(all.map((each) => ["cursor", each]))}`);
  const row = (each) =>
    h(
      "tr",
      h("td.state", batchPill(statusOf(each, each.rows?.left_out ?? each.rows?.not_run))),
      h(
        "td.job",
        h(
          "a.cover.whole",
          { href: batchLink(each.run_id) },
          h("bdi", each.name && each.name !== "rows" ? each.name : each.run_id),
          each.dry_run && h("span.muted", " Dry run"),
        ),
        h(".whole.small.muted", titled(each.playbook ?? "batch"), each.rows && ` · ${standing(each)}`),
      ),
      h("td.minor.number.muted", each.started_by),
      h("td.number.when.muted", time(each.started_at)),
    );

  async function load() {
    const { runs, next } = await get(`batches?${asked}`, signal);
    const columns = ["Status", "Batch", h("th.minor.number", "By"), h("th.number", "Started")];
    redraw(list, runs, () =>
      runs.length
        ? table(".list", "Batches", columns, runs.map(row))
        : empty("sheet", "No batches yet", h("p", "A batch runs a playbook for each row of a sheet.")),
    );
    redraw(
      pager,
      next,
      () =>
        (next || cursors.length > 0) && [
          turn("Newer", cursors.length > 0 && moveTo(cursors.slice(0, -1))),
          turn("Older", next && moveTo([...cursors, next])),
        ],
    );
  }

  await load();
  poll(signal, 3, load);
  const start = h("a.button.primary", { href: "#/playbooks?sheet" }, icon("plus"), "Run a sheet");
  return [heading("Batches", "Sheets that were run, newest first.", start), list, pager];
}

export async function batch({ id, signal }) {
  const path = `batches/${encodeURIComponent(id)}`;
  const [state, about, actions] = [h("span", { role: "status" }), h("p.about.muted"), h(".actions")];
  const [verdict, tally, pager, body] = [h(""), h(".card.flush"), h(".pager"), h("tbody")];
  const [rowsTitle, bar] = [h(".titled"), h("progress", { "aria-label": "Rows that have ended" })];
  let [shownState, offset, stopAsked, isSettled] = [null, 0, false, false];
  const show = (wanted, from = 0) => (([shownState, offset] = [wanted, from]), load());

  async function load() {
    const asked = () =>
      `${new URLSearchParams({ offset, limit: PAGE, ...(shownState && { state: shownState }) })}`;
    const query = asked();
    const now = await get(`${path}?${query}`, signal);
    if (query === asked()) draw(now);
    return now;
  }

  function draw({ batch: run, name, playbook, params, tallies, rows }) {
    const count = (...states) => states.reduce((all, each) => all + (tallies[each]?.rows ?? 0), 0);
    const [total, ended] = [count(...Object.keys(STATES)), hasEnded(run)];
    const stopping = !ended && (stopAsked || Boolean(run.data.halted?.startsWith("It was stopped")));
    const again = (ended && isDry(id)) || (ended && count("failed", "denied", "not_run", "left_out") > 0);
    isSettled = ended && !count("waiting", "running", "needs_review");
    Object.assign(bar, { hidden: ended, max: total, value: total - count("waiting", "running", "not_run") });
    redraw(state, statusOf(run, count("left_out", "not_run")), batchPill);
    redraw(about, run.started_at, () => [
      h("bdi", name),
      run.started_at && h("span", "· started ", time(run.started_at)),
    ]);
    redraw(actions, [ended, stopping, again], () => [
      !ended && stopButton(id, stopping, () => ((stopAsked = true), load()), "batch"),
      again &&
        h(
          "a.button.primary",
          { href: `${playbookLink(playbook)}?${new URLSearchParams({ sheet: id })}` },
          icon("again"),
          isDry(id) ? "Run for real…" : "Run the rest again…",
        ),
      downloads(`${path}/results`, "Results"),
      temporalLink("a.button", "Temporal UI", "workflows", id),
    ]);
    redraw(verdict, [ended, stopping, tallies, run.data.halted], () =>
      stopping ? stopNotice(stopAsked ? { by: session.name } : null) : summary(run, count, total),
    );
    redraw(tally, tallies, () => tallyTable(params, tallies, show));
    redraw(rowsTitle, shownState, () => [
      h("h2", shownState ? `Rows: ${STATES[shownState][0]}` : "Rows"),
      shownState && h("button.button", { onclick: () => show(null) }, "Show all rows"),
    ]);
    const values = valueColumns(params, tallies);
    redrawList(
      body,
      rows,
      (each) => `${each.row}`,
      (each) => line(params, values, each),
    );
    const listed = shownState ? count(shownState) : total;
    redraw(pager, [offset, listed], () => pages(offset, PAGE, listed, (from) => show(shownState, from)));
  }

  let first;
  try {
    first = await load();
  } catch (error) {
    // The rows of a batch from an older release, or of one that has expired, are not stored.
    if (error.code !== "not_found") throw error;
    const run = await get(runPath(id), signal);
    return [
      back("#/batches", "Batches"),
      heading(`Batch: ${titled(run.playbook ?? id)}`),
      banner("neutral", "sheet", h("p", inWords(run.summary)), h("p", error.message)),
    ];
  }
  poll(signal, 2, () => isSettled || load());
  const names = valueColumns(first.params, first.tallies).titles();
  const rows = table(".data", "Rows", ["Row", "State", ...names, "Note"], []);
  rows.tBodies[0].replaceWith(body);
  const title = h("h1", { tabindex: -1 }, `${isDry(id) ? "Dry run" : "Batch"}: ${titled(first.playbook)}`);
  return [
    back("#/batches", "Batches"),
    h("header.heading", h("", h(".titled", title, state), about), actions),
    h(
      ".stack.batch",
      verdict,
      bar,
      tally,
      h("section.card", rowsTitle, scroller("The batch's rows", rows), pager),
    ),
  ];
}

function summary(run, count, total) {
  const dry = isDry(run.run_id);
  const [good, open] = [count(dry ? "previewed" : "done"), count("waiting", "needs_review")];
  const isWhole = good === total;
  const [tone, glyph] = open
    ? ["warn", "person"]
    : !hasEnded(run)
      ? ["info", "spin"]
      : dry
        ? ["info", "eye"]
        : isWhole
          ? ["good", "check"]
          : ["warn", "warning"];
  const share = `${good.toLocaleString()} of ${plural(total, "row")}`;
  return banner(
    tone,
    glyph,
    h(
      "p",
      h(
        "strong",
        dry ? `A dry run: nothing was sent. ${share} would be sent` : `${share} done`,
        hasEnded(run) ? "." : " so far.",
      ),
      run.data.halted && ` ${run.data.halted}`,
      open > 0 && [
        " ",
        h("a", { href: "#/inbox" }, `${plural(open, "row")} cannot go on without a person`),
        ".",
      ],
    ),
  );
}

/** A sum has as many decimal places as any of its rows, so the sums give the places for the rows of every page. */
const sumsOf = (tallies, name) => Object.values(tallies).map((each) => each.totals[name]);
const valueColumns = (params, tallies) => paramColumns(params, (name) => sumsOf(tallies, name), shown);

function tallyTable(params, tallies, show) {
  const total = (state, name) => sum([padded(tallies[state].totals[name], placesOf(sumsOf(tallies, name)))]);
  const numbers = Object.keys(params).filter((name) => params[name].type === "number");
  const row = (state) =>
    h(
      "tr",
      h("td.state", statePill(state)),
      h("td.job.muted", STATES[state][3]),
      numbers.map((name) =>
        h("td.number", name in tallies[state].totals ? total(state, name) : "–"),
      ),
      h(
        "td.number",
        h(
          "button.button",
          {
            onclick: () => show(state),
            "aria-label": `${plural(tallies[state].rows, "row")}: ${STATES[state][0]}`,
          },
          plural(tallies[state].rows, "row"),
        ),
      ),
    );
  const totals = numbers.map((name) => h("th.number", `${labelOf(name, params[name])} in all`));
  const columns = ["State", "Meaning", ...totals, h("th.number", "Show")];
  return table(
    ".list",
    "How the rows stand",
    columns,
    Object.keys(STATES)
      .filter((state) => tallies[state])
      .map(row),
  );
}

function line(params, columns, { row, state, values, run_id: id, note, ran_before: before }) {
  return h(
    "tr",
    h("td", id ? h("a", { href: runLink(id), "aria-label": `Open row ${row}` }, `Row ${row}`) : `Row ${row}`),
    h("td", statePill(state)),
    columns.cells(values),
    h(
      "td.note",
      before && "In an earlier try: ",
      state === "left_out" ? rowFault(note, params) : inWords(note),
    ),
  );
}

// The form that runs a playbook for each row of a sheet. It shows what would become of every row first.

import { can, post } from "../api.js";
import { fill, h } from "../dom.js";
import { labelOf, plainly, rowFault, whatDiffers } from "../faults.js";
import { plural, relative, sum, text } from "../format.js";
import { icon } from "../icons.js";
import { draftOf } from "../memory.js";
import {
  banner,
  batchLink,
  button,
  confirmed,
  field,
  notice,
  once,
  pill,
  runLink,
  scroller,
  select,
  STATUSES,
} from "./common.js";
import { shown } from "./data.js";
import { paramField } from "./params.js";
import { showFaults } from "./submit.js";
import { paged, paramColumns, table } from "./tables.js";

const PAGE = 100;
const MAY_WAIT = "Rows may wait in the inbox for an approval. ";
const KINDS = {
  bad: ["Bad", "bad", "cross"],
  repeat: ["Done elsewhere", "warn", "warning"],
  alike: ["Nearly the same", "warn", "warning"],
  duplicate: ["Duplicate", "warn", "copy"],
  ran: ["Ran before", "neutral"],
  ready: ["Ready", "good"],
};

function kindOf(row) {
  if (row.fault) return "bad";
  if (row.same_as_row) return "duplicate";
  return row.ran_as ? "ran" : row.repeats ? "repeat" : row.like_row ? "alike" : "ready";
}

/** The rows that need attention come first, unless they would bury the few that will be sent. */
function inOrder(of, total) {
  const others = ["bad", "repeat", "alike", "duplicate"].flatMap(of);
  const isRest = of("ran").length > 0 || of("ready").length < total / 2;
  return [...(isRest ? [...of("ready"), ...others] : [...others, ...of("ready")]), ...of("ran")];
}

/** `again` is the id of an earlier batch, whose rows are taken until a file is chosen. */
export function sheetForm(playbook, again) {
  const draft = draftOf(`sheet ${playbook.name}`);
  const [report, fault] = [h(".stack"), h("p.fault.prose", { role: "alert" })];
  const source = again ? earlierRows(again, chosenFile(playbook, new Map())) : chosenFile(playbook, draft);
  const form = h("form.card.form", { novalidate: true }, source.element, fault);
  let latest = 0;

  async function check() {
    const mine = ++latest;
    showFaults(form, fault, null);
    fill(report, h("p.pending.muted", { role: "status" }, icon("spin"), "Checking every row…"));
    try {
      const asked = await source.read();
      const request = asked && { ...asked, body: { playbook: playbook.name, ...asked.body } };
      const checked = request && (await post("batches/check", request.body, request.headers));
      if (mine === latest) fill(report, checked && checkedSheet(playbook, request, checked, report, draft));
    } catch (error) {
      if (mine !== latest) return;
      fill(report);
      showFaults(form, fault, error, { focus: false });
    }
  }

  form.addEventListener("change", check);
  form.addEventListener("submit", (event) => (event.preventDefault(), check()));
  if (!can("run")) return h(".card", h("p.barred", "Running a sheet needs a key with the run role."));
  check();
  return h(".stack", form, report);
}

function earlierRows(id, file) {
  const note = h(
    "p",
    "These are the rows of ",
    h("a", { href: batchLink(id) }, "an earlier batch"),
    ", checked anew. If you have corrected its sheet, choose that instead.",
  );
  const [picker, ...options] = file.element;
  async function read() {
    const chosen = await file.read();
    note.hidden = Boolean(chosen);
    for (const each of options) each.hidden = !chosen;
    return chosen ?? { body: { again: id } };
  }
  return { element: [note, picker, options], read };
}

function chosenFile(playbook, draft) {
  const params = Object.entries(playbook.params);
  const changed = () => picker.dispatchEvent(new Event("change", { bubbles: true }));
  // A browser reports no change when the same file is chosen again, although it may have been corrected.
  const picker = h("input", {
    type: "file",
    accept: ".csv,.tsv,.txt,.xlsx,.xls,.ods",
    onclick: () => (picker.value = ""),
    oncancel: changed,
  });
  if (draft.has("files")) picker.files = draft.get("files");
  const columns = params.map(([name, { required }], at) => [
    at > 0 && ", ",
    h("code", name),
    !required && " (optional)",
  ]);
  const ondrop = (event) => {
    event.preventDefault();
    if (!event.dataTransfer.files.length) return;
    picker.files = event.dataTransfer.files;
    changed();
  };
  const constants = params.map(([name, param]) => [
    name,
    paramField(name, { ...param, required: false, default: null }, null, { draft: new Map() }),
  ]);
  const [key, sheet] = [h("input", { maxlength: 200 }), h("input", { maxlength: 300 })];
  const identical = h("input", { type: "checkbox" });
  const uploaded = new WeakMap();

  async function read() {
    const [chosen] = picker.files;
    if (!chosen) return null;
    draft.set("files", picker.files);
    if (!uploaded.has(chosen))
      uploaded.set(
        chosen,
        (await post(`uploads?${new URLSearchParams({ name: chosen.name })}`, chosen)).file,
      );
    const values = await Promise.all(constants.map(async ([name, each]) => [name, await each.read()]));
    const body = {
      file: uploaded.get(chosen),
      sheet: sheet.value.trim() || undefined,
      send_identical: identical.checked,
      params: Object.fromEntries(
        values.filter(([, value]) => value.length).map(([name, value]) => [name, text(value)]),
      ),
    };
    // A header can hold only ASCII.
    const name = key.value.trim().replace(/[^ -~]+/g, encodeURIComponent);
    return { body, headers: name ? { "Idempotency-Key": name } : {} };
  }

  const element = [
    h(
      ".drop",
      { ondrop, ondragover: (event) => event.preventDefault() },
      field("Sheet", picker, ["Choose or drop a CSV or Excel file with the columns ", columns, "."]),
    ),
    h(
      "details",
      h("summary", "The same for every row"),
      h(
        ".pair",
        constants.map(([, each]) => each.element),
      ),
    ),
    h(
      "details",
      h("summary", "More options"),
      h(
        ".pair",
        field("Batch name", key, "By default the file's name. Under one name, a row is sent only once."),
        field("Worksheet", sheet, "If the workbook has several that fit."),
        h("label.tick", identical, "Send identical rows, each of them"),
      ),
    ),
  ];
  return { element, read };
}

/** Shows what would become of each row, with the buttons that start the batch. */
function checkedSheet(playbook, request, checked, place, draft) {
  const kinds = Map.groupBy(checked.rows, kindOf);
  const of = (kind) => kinds.get(kind) ?? [];
  const [skipBad, sendRepeats, sendAlike, confirmGone] = [0, 1, 2, 3].map(() => h("input", { type: "checkbox" }));
  const parallel = select(
    [1, 2, 4, 8].map((count) => [count, count === 1 ? "One by one" : `${count} at a time`]),
    1,
    { "aria-label": "How many rows run at once" },
  );
  const fault = h("p.fault.prose", { role: "alert" });
  const gone = Object.entries(checked.gone);
  const doubted = (ticked) => [
    ...(sendRepeats.checked === ticked ? of("repeat") : []),
    ...(sendAlike.checked === ticked ? of("alike") : []),
  ];
  const toSend = () => [...of("ready"), ...doubted(true)];
  const totals = h("p", { role: "status" });
  const showTotals = () =>
    fill(
      totals,
      h("strong", `${plural(toSend().length, "row")} will be sent. `),
      toSend().length > 0 && [totalsOf(playbook, toSend()), playbook.may_need_approval && MAY_WAIT],
    );
  for (const box of [sendRepeats, sendAlike]) box.addEventListener("change", showTotals);
  for (const box of [skipBad, sendRepeats, sendAlike, confirmGone])
    box.addEventListener("change", () => fill(fault));

  async function start(dry) {
    fill(fault);
    const sending = toSend();
    const unticked = [of("bad").length > 0 && skipBad, gone.length > 0 && !dry && confirmGone].find(
      (box) => box && !box.checked,
    );
    if (unticked) return (fill(fault, "First correct the sheet, or tick the box above."), unticked.focus());
    if (!sending.length) return fill(fault, "There is no row to send.");
    if (
      !dry &&
      !(await confirmed(
        `Run ${plural(sending.length, "row")} for real?`,
        consequence(playbook, sending, checked),
        "Run them",
      ))
    )
      return;
    // The screen may be old: a colleague may have run some of these rows since.
    const now = await post("batches/check", request.body, request.headers);
    if (gist(now) !== gist(checked)) {
      const changed = notice(
        "warn",
        h(
          "p",
          { role: "alert", tabindex: -1 },
          "Some rows have run since they were checked. Nothing was sent now. Look again.",
        ),
      );
      return fill(place, changed, checkedSheet(playbook, request, now, place, draft))
        .querySelector("p")
        .focus();
    }
    const left = [...of("bad"), ...doubted(false)].map((each) => each.row);
    const options = {
      leave_out: left,
      dry_run: dry,
      confirm: confirmGone.checked,
      parallel: Number(parallel.value),
    };
    const started = await post("batches", { ...request.body, ...options }, request.headers);
    if (!dry) draft.clear();
    location.hash = batchLink(started.batch_id);
  }

  const actions = h(".actions");
  const press = (dry) => () =>
    once(
      actions,
      () => start(dry),
      (error) => fill(fault, plainly(error.message)),
    );
  const counts = Object.keys(KINDS)
    .filter((kind) => kinds.has(kind))
    .map((kind) =>
      pill(`${of(kind).length.toLocaleString()} ${KINDS[kind][0].toLowerCase()}`, ...KINDS[kind].slice(1)),
    );
  const warning = (tone, box, words, choice, more) =>
    notice(tone, h("p", words), more, h("label.tick", box, choice));
  if (checked.is_running)
    return banner(
      "info",
      "spin",
      h("p", "This batch is running. ", h("a", { href: batchLink(checked.batch_id) }, "See its progress")),
    );
  return h(
    "section.card",
    h(
      ".titled",
      { role: "status" },
      h("h2", h("bdi", checked.name), ` has ${plural(checked.rows.length, "row")}`),
      counts,
    ),
    of("bad").length > 0 &&
      warning(
        "bad",
        skipBad,
        `${plural(of("bad").length, "row")} cannot be sent. Correct the sheet and choose it again, or go on with the others.`,
        "Leave out the bad rows",
      ),
    of("repeat").length > 0 &&
      warning(
        "warn",
        sendRepeats,
        `For ${plural(of("repeat").length, "row")}, a recent run had the same ${identifying(playbook)}. They are left out.`,
        "Send them too, although the job may be done twice",
      ),
    of("alike").length > 0 &&
      warning(
        "warn",
        sendAlike,
        `For ${plural(of("alike").length, "row")}, another row of this sheet has the same ${identifying(playbook)}. They are left out.`,
        "They are other jobs: send them too",
      ),
    gone.length > 0 &&
      warning(
        "warn",
        confirmGone,
        `A sheet of this name was run before, and ${plural(gone.length, "row")} that it sent cannot be found in this one. If a new row is an edit of one of them, its job would be done twice.`,
        "The new rows are other jobs",
        h(
          "details",
          h("summary", "The rows that were sent"),
          h(
            "ul",
            gone.slice(0, PAGE).map(([id, words]) => h("li", h("a", { href: runLink(id) }, words))),
          ),
        ),
      ),
    rowsTable(playbook.params, inOrder(of, checked.rows.length)),
    showTotals(),
    fill(
      actions,
      button(".primary", "Run…", press(false), { glyph: "play" }),
      playbook.writes && button("", "Dry run", press(true), { glyph: "eye" }),
      parallel,
    ),
    fault,
  );
}

const gist = (checked) => JSON.stringify([checked.is_running, checked.gone, checked.rows.map(kindOf)]);

/** The params by which the server tells that two jobs are the same. */
function identifying({ params }) {
  const required = Object.keys(params).filter((name) => params[name].required);
  return new Intl.ListFormat("en").format(required.map((name) => labelOf(name, params[name]))) || "values";
}

const totalsOf = (playbook, rows) =>
  Object.entries(playbook.params)
    .filter(([, param]) => param.type === "number")
    .map(([name, param]) => `${labelOf(name, param)} adds up to ${sum(rows.map((row) => row.values[name]))}. `);

function consequence(playbook, sending, checked) {
  const others = checked.rows.length - sending.length;
  return [
    `${playbook.description || playbook.name}, once for each row. `,
    totalsOf(playbook, sending),
    others > 0 && `${plural(others, "row")} will not be sent. `,
    playbook.may_need_approval && MAY_WAIT,
  ];
}

function rowsTable(params, rows) {
  const good = rows.filter((row) => !row.fault);
  const values = paramColumns(params, (name) => good.map((row) => row.values[name]), shown);
  const columns = () => ["Row", "Check", ...values.titles(), "Note"];
  const line = (row) =>
    h(
      "tr",
      h("td", `${row.row}`),
      h("td", pill(...KINDS[kindOf(row)])),
      values.cells(row.values),
      h("td.note", noteOf(row, params)),
    );
  return paged(rows, PAGE, (some) =>
    scroller("Checked rows", table(".data", "Checked rows", columns(), some.map(line))),
  );
}

function noteOf(row, params) {
  const { fault, same_as_row: same, ran_as: ran, failed_as: failed, denied_by: denier, repeats } = row;
  const link = (id, words) => h("a", { href: runLink(id) }, words);
  if (fault) return rowFault(fault, params);
  if (same) return `The same as row ${same}, so it is not sent.`;
  if (ran) return link(ran, "It is not sent again");
  if (repeats) {
    const differs = whatDiffers(repeats.differs, params);
    return [
      link(repeats.run_id, `${STATUSES[repeats.status][0]}, started ${relative(repeats.started_at)}`),
      differs && `. There, ${differs}.`,
    ];
  }
  if (row.like_row) return `Like row ${row.like_row}. There, ${whatDiffers(row.differs, params)}.`;
  return failed && link(failed, `${denier ? `${denier} denied it` : "It failed"} before. It is tried again`);
}

// The view with a playbook's form, which runs the playbook now or adds a schedule for it.

import { can, get, runPath } from "../api.js";
import { h } from "../dom.js";
import { brief, pairs, titled } from "../format.js";
import { icon } from "../icons.js";
import { draftOf, listLink } from "../memory.js";
import { paramField } from "../components/params.js";
import {
  back,
  card,
  facts,
  heading,
  jobOf,
  playbookLink,
  runLink,
  runPill,
  time,
  withCode,
} from "../components/common.js";
import { scheduleControls } from "../components/schedule_form.js";
import { sheetForm } from "../components/sheet.js";
import { runControls } from "../components/submit.js";

export async function playbookForm({ id, query, signal }) {
  const [playbook, { runs }, like] = await Promise.all([
    get(`playbooks/${id.split("/").map(encodeURIComponent).join("/")}`, signal),
    get(`runs?${new URLSearchParams({ playbook: id, limit: 5 })}`, signal),
    query.has("like") ? get(runPath(query.get("like"), "job"), signal) : null,
  ]);
  const mode = ["sheet", "schedule"].find((each) => query.has(each));
  const tab = (label, its) =>
    h(
      "a",
      { href: playbookLink(id) + (its ? `?${its}` : ""), "aria-current": its === mode && "page" },
      label,
    );
  return [
    back(listLink("playbooks"), "Playbooks"),
    heading(
      titled(playbook.name),
      playbook.description,
      can("author") &&
        h("a.button", { href: `#/workbench?${new URLSearchParams({ playbook: playbook.name })}` }, icon("pencil"), "Edit"),
    ),
    h(
      "nav.tabs",
      { "aria-label": "How to run it" },
      tab("Run now"),
      Object.keys(playbook.params).length > 0 && tab("From a sheet", "sheet"),
      tab("On a schedule", "schedule"),
    ),
    mode === "sheet"
      ? sheetForm(playbook, query.get("sheet"))
      : h(
          ".columns",
          paramsForm(playbook, like?.params ?? {}, mode === "schedule"),
          h(".stack", about(playbook), runs.length > 0 && recent(playbook, runs)),
        ),
  ];
}

function paramsForm(playbook, params, scheduled) {
  const [given, draft] = [new Map(Object.entries(params)), draftOf(`playbook ${playbook.name}`)];
  const fields = Object.entries(playbook.params).map(([name, param]) => [
    name,
    paramField(name, param, given.get(name), { scheduled, draft }),
  ]);
  const job = async () => {
    const values = await Promise.all(fields.map(async ([name, { read }]) => [name, await read()]));
    return {
      playbook: playbook.name,
      params: Object.fromEntries(values.filter(([, value]) => value !== "")),
    };
  };
  // The server reports every fault at once, where the browser would stop at the first.
  const form = h(
    "form.card.form",
    { novalidate: true },
    fields.map(([, { element }]) => element),
    !fields.length && h("p.muted", "This playbook takes no params."),
  );
  form.append(...(scheduled ? scheduleControls : nowControls)(form, playbook, job, draft));
  return form;
}

function nowControls(form, playbook, job, draft) {
  const recording = h("input", { type: "checkbox" });
  const fields = async () => ({ ...(await job()), ...(recording.checked && { recording: true }) });
  const options = h("label.tick", recording, "Record each step");
  const { name, writes, params } = playbook;
  return [runControls(form, name.split("/").at(-1), fields, { draft, options, writes, params })];
}

function about(playbook) {
  const wording = (directive) => h("li", withCode(directive, /\$\{([^}]*)\}/));
  return card(
    "Playbook",
    facts([
      ["Name", playbook.name],
      [
        "Writes",
        playbook.writes ? "Yes. A dry run stops at the first one, and shows it." : "None. It only reads.",
      ],
    ]),
    playbook.directives.length > 0 && [
      h("h3", "Also runs for"),
      h("ul.wordings", playbook.directives.map(wording)),
    ],
  );
}

function recent(playbook, runs) {
  const row = (run) =>
    h(
      "li",
      runPill(run),
      h(
        "a.whole",
        { href: runLink(run.run_id) },
        h("bdi", brief(run.directive || pairs(run.params) || jobOf(run), 80)),
      ),
      h("span.small.muted", time(run.started_at)),
    );
  return card(
    "Recent runs",
    h("ul.files", runs.map(row)),
    h("a.small", { href: `#/runs?${new URLSearchParams({ playbook: playbook.name })}` }, "All of its runs"),
  );
}

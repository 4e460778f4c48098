// The view of one run: its open question, timeline, writes, data and files.

import { filePath, get, poll, quietly, runPath, session } from "../api.js";
import { dataCard, shown } from "../components/data.js";
import { decision, questionOf } from "../components/decision.js";
import { labelOf } from "../faults.js";
import { fill, h, redraw } from "../dom.js";
import { duration, inWords, moment, money, plural, stepName } from "../format.js";
import { icon } from "../icons.js";
import {
  back,
  banner,
  batchLink,
  card,
  copyButton,
  denierOf,
  facts,
  fileRow,
  hasEnded,
  isPicture,
  jobOf,
  PATHS,
  playbookLink,
  runPill,
  screenshot,
  temporalLink,
  time,
} from "../components/common.js";
import { VERDICTS } from "../components/aftermath.js";
import { stopButton, stopNotice } from "../components/stopping.js";
import { recorder } from "../components/recording.js";
import { runScreen } from "../components/run_screen.js";
import { outcome } from "../components/outcome.js";
import { listLink } from "../memory.js";
import { batch } from "./batches.js";
import { changes } from "./repairs.js";
import { addEntry, follow } from "../components/timeline.js";
import { writeSummary } from "../components/writes.js";

export async function run({ id, signal }) {
  const title = h("h1", { tabindex: -1 });
  const [state, about, actions] = [h("span", { role: "status" }), h("p.about.muted"), h(".actions")];
  const [asking, verdict, figures, data] = [h(""), h(""), h("dl.figures.card.flush"), h("")];
  const [details, writes, files] = [h(""), h(""), h("")];
  const [events, pending] = [h("ol.timeline"), h("")];
  const recording = recorder(id, events, signal);
  const screen = runScreen(id, signal);
  const settled = h("", { role: "status" });
  /** The question that is on the screen, and the one that was there before it. */
  let [question, earlier, stopAsked] = [null, null, false];
  let [job, now, stream, streamEnded, loading, stale] = [null, null, null, false, false, false];

  function listen() {
    stream?.abort();
    [stream, streamEnded] = [new AbortController(), false];
    fill(events);
    follow(id, AbortSignal.any([signal, stream.signal]), (event) => {
      addEntry(events, id, event);
      streamEnded = event.type === "result";
      quietly(refresh);
    });
  }

  /** A burst of events makes two requests: one at once, and one for all that came meanwhile. */
  async function refresh() {
    stale = true;
    if (loading) return;
    loading = true;
    try {
      while (stale) {
        stale = false;
        const [before, ended] = [now, streamEnded];
        [now, job] = await Promise.all([
          get(runPath(id), signal),
          job ?? get(runPath(id, "job"), signal).catch(() => null),
        ]);
        // A run that was resolved, or whose key was used again, goes on after its last event.
        if (ended && (!hasEnded(now) || (hasEnded(before) && before.duration_ms !== now.duration_ms)))
          listen();
        await ask(questionOf(now));
        draw(now);
        if (job?.recording) await quietly(recording.refresh);
      }
    } finally {
      loading = false;
    }
  }

  async function ask(wanted) {
    if (wanted === (question?.id ?? null)) return;
    const asked = wanted && (await get(runPath(id, "question"), signal));
    if (asked) now = asked.run;
    if (questionOf(now) === question?.id) return;
    // The focus must not pass to the next question's button.
    if (asking.contains(document.activeElement)) title.focus();
    earlier = question ?? earlier;
    question = questionOf(now) && decision(asked, () => quietly(refresh));
    fill(
      asking,
      question && h(`section.card.ask.${now.status}`, h("h2.unseen", "Decision"), question.element),
    );
  }

  function draw(run) {
    const stop = run.decisions.findLast((each) => each.verdict === "stopped") ?? job?.stop;
    const stopping = !hasEnded(run) && Boolean(stop || stopAsked);
    const stopped = () => ((stopAsked = true), draw(now), refresh());
    screen.update(run);
    redraw(title, jobOf(run), (words) => h("bdi", words));
    redraw(state, run.status, () => runPill(run));
    redraw(about, run.started_at, () => [
      h("bdi.mono", id),
      copyButton("Copy the run's id", id),
      run.started_at && h("span", "Started ", time(run.started_at)),
    ]);
    redraw(actions, [hasEnded(run), run.status === "needs_review", !job, stopping], () =>
      controls(run, job, !hasEnded(run) && stopButton(id, stopping, stopped)),
    );
    const told = earlier?.outcome({ ...run, summary: "" });
    // The banner of a denied run says it all, so this one is then left only for a screen reader.
    const isSaidBelow = Boolean(told && !told.lost && denierOf(run));
    settled.classList.toggle("unseen", isSaidBelow);
    redraw(settled, told, () => told && (isSaidBelow ? told.words : banner(told.tone, told.glyph, told.words)));
    redraw(verdict, [run.status, run.summary, !job, stopping, stop], () =>
      stopping ? stopNotice(stop ?? { by: session.name }) : outcome(run, job?.dry_run),
    );
    redraw(figures, measures(run), (all) =>
      all.map(([label, value, note]) =>
        h("", h("dt", label), h("dd", value, note && h("span.small.muted", note))),
      ),
    );
    redraw(
      pending,
      [run.status, run.summary],
      () =>
        ["queued", "running"].includes(run.status) &&
        h("p.pending.muted", icon("spin"), inWords(run.summary) || "Working…"),
    );
    redraw(data, [run.data, job?.option_codes], ([all, codes]) => dataCard(id, all, codes));
    redraw(
      writes,
      [run.writes, run.status === "previewed"],
      ([all]) =>
        all.length > 0 &&
        card(
          "Writes",
          all.map((write) => writeSummary(write, { open: run.status === "previewed" })),
        ),
    );
    redraw(files, run.files, (all) => all.length > 0 && filesCard(id, all));
    redraw(details, [job, run.decisions, run.repairs], () => detailCards(run, job));
  }

  await refresh();
  if (job?.batch) return batch({ id, signal });
  listen();
  poll(signal, 3, () => (!hasEnded(now) || now.status === "needs_review") && refresh());
  return [
    job?.row_of ? back(batchLink(job.row_of), "Its batch") : back(listLink("runs"), "Runs"),
    h("header.heading", h("", h(".titled", title, state), about), actions),
    h(
      ".stack",
      settled,
      asking,
      screen.element,
      verdict,
      figures,
      h(
        ".columns",
        h(".stack", card("Timeline", events, pending), data),
        h(".stack", writes, details, files, recording.card),
      ),
    ),
  ];
}

function controls(run, job, stop) {
  const again = job?.playbook && !job.row_of && hasEnded(run) && run.status !== "needs_review";
  return [
    stop,
    again &&
      h(
        "a.button",
        { href: `${playbookLink(job.playbook)}?${new URLSearchParams({ like: run.run_id })}` },
        icon("again"),
        run.status === "previewed" ? "Run for real…" : "Run again…",
      ),
    h("a.button", { href: runPath(run.run_id), download: `${run.run_id}.json` }, icon("download"), "JSON"),
    temporalLink("a.button", "Temporal UI", "workflows", run.run_id),
  ];
}

function measures(run) {
  const sent = run.writes.filter((write) => write.state !== "blocked").length;
  const { model_calls: calls, total_tokens: tokens, cost } = run.usage;
  const elapsed = hasEnded(run)
    ? ["Took", duration(run.duration_ms)]
    : ["So far", duration(Math.max(Date.now() - new Date(run.started_at ?? Date.now()), 0))];
  return [
    elapsed,
    ["Steps", run.actions.length.toLocaleString()],
    [
      "Writes sent",
      sent.toLocaleString(),
      run.writes.length > sent && `${run.writes.length - sent} held back`,
    ],
    ["Path", PATHS[run.path]],
    calls > 0 && [
      "Model cost",
      cost ? money(cost) : "Unpriced",
      `${plural(calls, "call")}, ${plural(tokens, "token")}`,
    ],
  ].filter(Boolean);
}

function detailCards(run, job) {
  const params = Object.entries(job?.params ?? {});
  const decisions = run.decisions.map((each) => [
    each.step ? `Step ${stepName(each.step)}` : "The run",
    [`${each.by} ${VERDICTS[each.verdict]}, `, time(each.at)],
  ]);
  return (
    job &&
    card(
      "Job",
      facts([
        ["Playbook", job.playbook && h("a", { href: playbookLink(job.playbook) }, job.playbook)],
        ["Site", job.site_url],
        ["Started by", job.started_by],
        ["Scope", !job.playbook && job.scope],
        ["Model", run.usage.model_calls > 0 && job.model],
        ["Schedule", job.schedule && h("a", { href: "#/schedules" }, job.schedule)],
        ["Due", job.scheduled_for && moment(job.scheduled_for)],
        ["Outcome", run.outcome?.replaceAll("_", " ")],
      ]),
      params.length > 0 && [
        h("h3", "Params"),
        facts(params.map(([name, value]) => [labelOf(name, { label: job.labels[name] }), shown(value)])),
      ],
      run.repairs.length > 0 && [h("h3", h("a", { href: "#/repairs" }, "Repairs")), changes(run.repairs)],
      decisions.length > 0 && [h("h3", "Decisions"), facts(decisions)],
    )
  );
}

function filesCard(id, files) {
  const last = files.map((file) => file.name).findLast(isPicture);
  return card(
    "Files",
    last && screenshot(id, last, last),
    h(
      "ul.files",
      files.map(({ name, size }) => fileRow(filePath(id, name), name, size)),
    ),
  );
}

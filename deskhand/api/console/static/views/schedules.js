// The Schedules view: lists the schedules, and pauses, resumes, triggers and removes them.

import { call, get, poll, post } from "../api.js";
import { h, redraw, redrawList } from "../dom.js";
import { brief, cronInWords, moment, pairs, plural } from "../format.js";
import { icon } from "../icons.js";
import {
  button,
  confirmed,
  empty,
  facts,
  guarded,
  heading,
  jobOf,
  notice,
  pill,
  runLink,
  statusPill,
  temporalLink,
  time,
  toast,
} from "../components/common.js";

export async function schedules({ signal }) {
  const [list, warning, nothing] = [h(".stack"), h(""), h("")];

  async function load() {
    const { schedules: all, has_worker: served } = await get("schedules", signal);
    redrawList(
      list,
      all,
      (each) => each.name,
      (each) => scheduleCard(each, load),
    );
    redraw(
      warning,
      !served && all.length > 0,
      (alone) =>
        alone && notice("warn", "No worker is polling Temporal, so a scheduled run waits until one is."),
    );
    redraw(
      nothing,
      !all.length,
      (none) =>
        none &&
        h(
          ".card",
          empty("calendar", "No schedules yet", h("p", "Press “New schedule” to repeat a job at set times.")),
        ),
    );
  }

  await load();
  poll(signal, 10, load);
  return [
    heading(
      "Schedules",
      "Jobs that start by themselves, each one run at a time.",
      h("a.button.primary", { href: "#/playbooks?schedule" }, icon("plus"), "New schedule"),
    ),
    h(".stack", warning, list, nothing),
  ];
}

function scheduleCard(schedule, reload) {
  const {
    name,
    paused,
    recent: [last],
    next_times: [next],
  } = schedule;
  const path = `schedules/${encodeURIComponent(name)}`;
  const action = (label, glyph, work) =>
    button("", label, work, { glyph, role: "run", name: `${label}: ${name}` });
  const toggle = async () => {
    await post(`${path}/${paused ? "resume" : "pause"}`);
    toast(`${name} is ${paused ? "resumed" : "paused"}.`);
    await reload();
  };
  const trigger = async () => {
    if (await confirmed(`Run ${name} now?`, "This is one more run, beside those that are due.", "Run now")) {
      location.hash = runLink((await post(`${path}/trigger`)).run_id);
    }
  };
  const remove = async () => {
    if (
      !(await confirmed(
        `Remove ${name}?`,
        "Its runs are kept, and one that is under way goes on.",
        "Remove",
        "danger",
      ))
    )
      return;
    await call("DELETE", path);
    toast(`${name} is removed.`);
    await reload();
  };
  const leftOut = [
    schedule.skipped && `${schedule.skipped} left out for an overlap`,
    schedule.missed && `${schedule.missed} missed in an outage`,
  ];
  const below = (...content) => h(".small.muted", content);
  return h(
    "article.card.schedule",
    h(
      "header",
      h(
        "",
        h(
          ".titled",
          h("h2", name),
          paused ? pill("Paused", "neutral", "pause") : pill("Active", "good"),
          schedule.dry_run && pill("Dry run", "outline"),
        ),
        h(
          "p.muted.whole",
          h("bdi", brief(jobOf(schedule))),
          " ",
          pairs(schedule.params) && `(${brief(pairs(schedule.params))})`,
        ),
      ),
      h(
        ".actions",
        action("Run now", "play", trigger),
        guarded(action(paused ? "Resume" : "Pause", paused ? "again" : "pause", toggle)),
        action("Remove", "cross", remove),
        temporalLink("a.button", "Temporal UI", "schedules", name),
      ),
    ),
    facts([
      [
        "When",
        [
          cronInWords(schedule.cron) ?? h("span.mono", schedule.cron),
          below(cronInWords(schedule.cron) && [h("span.mono", schedule.cron), " · "], schedule.timezone),
        ],
      ],
      [
        "Next",
        next
          ? [time(next), below(moment(next, schedule.timezone))]
          : h("span.muted", schedule.note ?? "Paused"),
      ],
      [
        "Last run",
        last
          ? h(
              "a.last",
              { href: runLink(last.run_id) },
              schedule.last_status && statusPill(schedule.last_status),
              time(last.scheduled_for),
            )
          : h("span.muted", "None yet"),
      ],
      ["So far", [plural(schedule.started, "run"), below(leftOut.filter(Boolean).join(", "))]],
    ]),
  );
}

// The part of a playbook's form that says when a schedule runs, and adds the schedule.

import { can, post } from "../api.js";
import { fill, h } from "../dom.js";
import { labelOf } from "../faults.js";
import { brief, cronInWords, moment, text, titled } from "../format.js";
import { icon } from "../icons.js";
import { drafted } from "../memory.js";
import { confirmed, field, select, toast } from "./common.js";
import { suggestions } from "./params.js";
import { clearFaults, explainFaults, onSubmit } from "./submit.js";

const REPEATS = [
  ["daily", "Every day"],
  ["weekdays", "Every weekday"],
  ["weekly", "Every week"],
  ["monthly", "Every month"],
  ["cron", "By a cron expression"],
];
const WEEKDAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/** A later day would be skipped in the months that lack it. */
const LAST_DAY = 28;
const CRONS = ["0 * * * *", "*/15 * * * *", "30 8 * * MON-FRI", "0 7 1,15 * *"];

/** "Monday refund" gives "Monday-refund". The result is empty if the words have no Latin letter or digit. */
const nameFrom = (words) =>
  words
    .normalize("NFKD")
    .replace(/\p{M}/gu, "")
    .replace(/[^\w.-]+/g, "-")
    .replace(/^[^A-Za-z0-9]+|-+$/g, "")
    .slice(0, 80);

export function scheduleControls(form, playbook, job, draft) {
  const when = timetable(draft);
  const name = drafted(draft, "schedule name", h("input", { maxlength: 80, autocomplete: "off" }));
  const here = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const zone = drafted(draft, "schedule zone", h("input", { required: true, value: here, autocomplete: "off" }));
  const chosenName = () =>
    nameFrom(name.value) ||
    nameFrom(`${playbook.name.split("/").at(-1)} ${cronInWords(when.cron()) ?? ""}`.toLowerCase());
  const nameHint = h("span");
  const explain = () => fill(nameHint, "It will be named ", h("code", chosenName()), ".");
  form.addEventListener("input", explain);
  explain();
  const fault = onSubmit(form, draft, async () => {
    const body = { name: chosenName(), cron: when.cron(), timezone: zone.value.trim(), ...(await job()) };
    if (playbook.writes && !(await confirmedSchedule(playbook, body))) return null;
    await post("schedules", body);
    toast("The schedule is added.");
    return "#/schedules";
  });
  const disabled = !can("run");
  return [
    when.element,
    h(
      ".pair",
      explainFaults(field("Time zone", zone), "fields.timezone"),
      explainFaults(field("Schedule name", name, nameHint, { optional: true }), "fields.name"),
    ),
    suggestions(
      zone,
      Intl.supportedValuesOf("timeZone").map((each) => [each]),
    ),
    h(
      ".submit",
      h(
        ".actions",
        h("button.button.primary", { disabled }, icon("calendar"), "Add schedule"),
        disabled && h("p.barred", "This needs a key with the run role."),
      ),
      fault,
    ),
  ];
}

/** Returns `{element, cron}`, where `cron()` is the expression for what is chosen now. */
function timetable(draft) {
  const days = Array.from({ length: LAST_DAY }, (_, at) => [`${at + 1}`, `${at + 1}`]);
  const controls = {
    repeat: select(REPEATS, "weekly"),
    weekday: select(WEEKDAYS.map((day) => [day.slice(0, 3).toUpperCase(), day])),
    day: select(days),
    at: h("input", { type: "time", required: true, value: "09:00" }),
    typed: h("input.mono", { required: true, placeholder: CRONS[2], autocomplete: "off" }),
  };
  for (const [key, control] of Object.entries(controls)) drafted(draft, `schedule ${key}`, control);
  const { repeat, weekday, day, at, typed } = controls;
  const inWords = h("span");
  const fields = {
    weekly: field("On", weekday),
    monthly: field("Day of the month", day),
    cron: explainFaults(field("Cron", typed, inWords), "fields.cron"),
  };
  const timeField = explainFaults(field("At", at), "fields.cron", () => "Give a time of day.");

  function cron() {
    if (repeat.value === "cron") return typed.value.trim();
    const [hour, minute] = at.value.split(":").map(Number);
    const dates = { weekdays: "* * MON-FRI", weekly: `* * ${weekday.value}`, monthly: `${day.value} * *` };
    return at.value && `${minute} ${hour} ${dates[repeat.value] ?? "* * *"}`;
  }

  // Only the fields that apply are in the form, so that a fault is never put beside one that is not shown.
  const rest = h(".contents");
  const show = () => clearFaults(fill(rest, fields[repeat.value], repeat.value !== "cron" && timeField));
  const explain = () => fill(inWords, cronInWords(typed.value) ?? "Minute, hour, day, month and weekday");
  repeat.addEventListener("input", show);
  typed.addEventListener("input", explain);
  show();
  explain();
  const examples = suggestions(
    typed,
    CRONS.map((each) => [each, cronInWords(each)]),
  );
  return { element: h(".pair", field("Repeat", repeat), rest, examples), cron };
}

async function confirmedSchedule(playbook, body) {
  const { next_times: times, timezone } = await post("schedules/check", body);
  const values = Object.entries(body.params).map(
    ([name, value]) => `${labelOf(name, playbook.params[name])}: ${brief(text(value), 80)}`,
  );
  const moves = values.some((each) => each.includes("${date."));
  const story = [
    h("strong.line", `${cronInWords(body.cron) ?? `At the times “${body.cron}”`} (${timezone})`),
    `“${titled(playbook.name)}” may change the site each time, until the schedule is paused or removed. `,
    values.length > 0 && `It uses the same values every time${moves ? ", but for the dates that move" : ""}:`,
    values.map((each) => h("bdi.line", each)),
    h("strong.line", times.length ? "The next times" : "The next time is shown once the schedule is added."),
    times.map((each) => h("span.line", moment(each, timezone))),
  ];
  return confirmed("Repeat this job on a schedule?", story, "Add the schedule");
}

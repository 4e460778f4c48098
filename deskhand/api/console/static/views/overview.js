// The Overview view: each playbook's recent weeks as plots, with the failing playbooks at the top.

import { get, poll } from "../api.js";
import { empty, heading, notice, once, pill, playbookLink, select } from "../components/common.js";
import { plot } from "../components/plots.js";
import { h, redraw } from "../dom.js";
import { duration, money, plural, titled } from "../format.js";
import { keepFilters } from "../memory.js";

const PERIODS = [
  ["7", "Last 7 days"],
  ["28", "Last 4 weeks"],
  ["84", "Last 12 weeks"],
];
const LEGEND = [
  ["good", "Succeeded"],
  ["bad", "Failed or in doubt"],
  ["neutral", "Stopped or denied"],
  ["warn", "Healed"],
  ["review", "Handed to the agent"],
];

export async function overview({ query, signal }) {
  const list = h(".stack");
  const period = () => query.get("days") ?? "28";

  async function load() {
    const [days, timezone] = [period(), Intl.DateTimeFormat().resolvedOptions().timeZone];
    const now = await get(`overview?${new URLSearchParams({ days, timezone })}`, signal);
    if (days !== period()) return;
    redraw(list, now, ({ playbooks }) =>
      playbooks.length
        ? playbooks.map((each) => trendCard(each, now.days.map(dayName)))
        : h(".card", empty("plot", "No run has ended in this time")),
    );
  }

  const onchange = ({ target }) => {
    query.set("days", target.value);
    keepFilters("overview", query);
    once(h(""), load);
  };
  await load();
  poll(signal, 30, load);
  return [
    heading(
      "Overview",
      "How each playbook has been doing, without its dry runs.",
      select(PERIODS, period(), { "aria-label": "Period", onchange }),
    ),
    h(
      "ul.legend.small.muted",
      LEGEND.map(([tone, label]) => h(`li.${tone}`, label)),
    ),
    list,
  ];
}

const dayName = (iso) =>
  new Date(`${iso}T12:00`).toLocaleDateString(undefined, { day: "numeric", month: "short" });

function trendCard({ playbook, total, days, failing }, names) {
  const runsLink = (more) =>
    `#/runs?${new URLSearchParams({ ...(playbook ? { playbook } : { path: "agent" }), ...more })}`;
  const byDay = (name, summary, format, partsOf, told) =>
    plot(
      name,
      summary,
      days.map((day, at) => ({ title: `${names[at]}: ${told(day)}`, parts: partsOf(day) })),
      format,
      [names[0], names.at(-1)],
    );
  const count = (value) => value.toLocaleString();
  const helped = (day) => `${count(day.healed)} healed, ${plural(day.handoffs, "handoff")}`;
  const took = (day) => (day.median_ms === null ? "No success" : duration(day.median_ms));
  return h(
    "article.card.trend",
    h(
      "header",
      h(
        ".titled",
        h(
          "h2",
          playbook
            ? [
                h("a", { href: playbookLink(playbook) }, titled(playbook)),
                h("span.muted", ` ${playbook.split("/")[0]}`),
              ]
            : "Jobs that the agent did",
        ),
        failing && pill(isNew(failing) ? "Has begun to fail" : "Failing", "bad", "warning"),
      ),
      h("a", { href: runsLink() }, "Its runs"),
    ),
    failing &&
      notice(
        "bad",
        h(
          "p",
          trouble(failing),
          " ",
          h(
            "a",
            {
              href: runsLink(
                failing.code === "write_in_doubt" ? { status: "needs_review" } : { status: "failed" },
              ),
            },
            "See the failures",
          ),
        ),
      ),
    h(
      ".plots",
      byDay(
        "Runs",
        `${plural(total.runs, "run")} · ${successRate(total)}`,
        count,
        (day) => [
          ["good", day.succeeded],
          ["bad", day.failed],
          ["neutral", day.runs - day.succeeded - day.failed],
        ],
        (day) => `${plural(day.runs, "run")}, ${day.succeeded} succeeded, ${day.failed} failed`,
      ),
      byDay(
        "Heals and handoffs",
        helped(total),
        count,
        (day) => [
          ["warn", day.healed],
          ["review", day.handoffs],
        ],
        helped,
      ),
      byDay("Median time", took(total), duration, (day) => [["info", day.median_ms ?? 0]], took),
      total.cost > 0 &&
        byDay(
          "Model cost",
          money(total.cost),
          money,
          (day) => [["info", day.cost]],
          (day) => money(day.cost),
        ),
    ),
  );
}

/** 100% means that none failed, and 0% that none succeeded. */
function successRate({ succeeded, failed }) {
  if (!succeeded && !failed) return "all stopped or denied";
  const rate = Math.round((100 * succeeded) / (succeeded + failed));
  return `${succeeded && failed ? Math.min(Math.max(rate, 1), 99) : rate}% succeeded`;
}

const isNew = ({ failed, latest, failed_before: earlier, before }) =>
  before > 0 && earlier / before < failed / latest / 2;

function trouble({ failed, latest, failed_before: earlier, before, code }) {
  const against = before
    ? `, against ${earlier.toLocaleString()} of the ${before.toLocaleString()} before`
    : "";
  const cause = code ? ` The most frequent cause: ${code.replaceAll("_", " ")}.` : "";
  return `${failed} of its last ${plural(latest, "run")} failed${against}.${cause}`;
}

// Reads a run's event stream, and draws each event as a row of the run's timeline.

import { quietly, runPath, send } from "../api.js";
import { h } from "../dom.js";
import { duration, inWords, money, stepName } from "../format.js";
import { icon } from "../icons.js";
import { VERDICTS } from "./aftermath.js";
import { denierOf, isPicture, screenshot, STATUSES, unseen } from "./common.js";
import { requestLine, WRITE_STATES } from "./writes.js";

const KINDS = {
  started: ["play", "neutral"],
  step: ["check", "good"],
  action: ["agent", "info"],
  healed: ["repair", "warn"],
  handoff: ["agent", "info"],
  handback: ["playbook", "info"],
  outage: ["warning", "warn"],
  wait: ["person", "warn"],
  resumed: ["person", "neutral"],
  stop: ["person", "neutral"],
  review: ["warning", "review"],
  result: ["dot", "neutral"],
};
const HEADLINES = { started: "Started", handoff: "Handed to the agent" };
/** The server's remarks on a step that would mislead once the run has gone on. */
const REMARKS = new Map([["not done yet", "Looked before making the change: it was not there already."]]);
const RETRY_MS = 3000;

/** Calls `onEvent` once for each event. A hidden tab disconnects: a browser has only six connections. */
export function follow(id, signal, onEvent) {
  let [last, ended, attempt] = [0, false, null];
  const connect = async () => {
    attempt?.abort();
    if (ended || signal.aborted || document.hidden) return;
    const mine = (attempt = new AbortController());
    await quietly(async () => {
      for await (const event of events(
        await send("GET", `${runPath(id, "stream")}?after=${last}`, { signal: mine.signal }),
      )) {
        [last, ended] = [event.id, event.type === "result"];
        onEvent(event);
      }
    });
    setTimeout(() => attempt === mine && connect(), RETRY_MS);
  };
  document.addEventListener("visibilitychange", connect, { signal });
  signal.addEventListener("abort", connect);
  connect();
}

/** EventSource would drop a type of event that is not named here. Each event's data is one line of JSON. */
async function* events(response) {
  const reader = response.body?.pipeThrough(new TextDecoderStream()).getReader();
  let rest = "";
  while (reader) {
    const { value } = await reader.read().catch(() => ({}));
    if (value === undefined) return;
    const lines = (rest + value).split("\n");
    rest = lines.pop();
    for (const line of lines) if (line.startsWith("data:")) yield JSON.parse(line.slice(5));
  }
}

/** Adds an event's row. A step's event arrives after those of its writes, but is shown before them. */
export function addEntry(list, id, event) {
  const itsOwn = (row) =>
    row?.dataset.writeOf &&
    [event.step, event.step.replace(/\.agent\.\d+$/, "")].includes(row.dataset.writeOf);
  let next = null;
  for (let row = list.lastChild; isStep(event) && itsOwn(row); row = row.previousSibling) next = row;
  list.insertBefore(entry(id, event), next);
}

const isStep = (event) => ["step", "action"].includes(event.type);

function entry(id, event) {
  const remark =
    event.type === "handoff" ? event.summary : isStep(event) && event.outcome !== "ok" && event.outcome;
  const failed = isStep(event) && event.outcome?.startsWith("failed");
  const [glyph, tone] = failed
    ? ["cross", "bad"]
    : remark && event.type === "step"
      ? KINDS.result
      : lookOf(event);
  const pictures = (event.files ?? []).filter(isPicture);
  return h(
    "li",
    { "data-step": isStep(event) && event.step, "data-write-of": event.write?.step },
    h(`span.mark.${tone}`, icon(glyph), failed && unseen("Failed: ")),
    h(
      ".what",
      h("p", words(event)),
      remark &&
        h(
          `p.small.prose.${failed ? "wrong" : "muted"}`,
          REMARKS.get(remark) ?? inWords(remark.replace(/^failed: /, "")),
        ),
    ),
    h(
      ".shots",
      pictures.map((name) => screenshot(id, name, event.summary)),
    ),
    h(
      "span.took.small.muted",
      event.duration_ms > 0 && h("", duration(event.duration_ms)),
      event.cost > 0 && h("", money(event.cost)),
    ),
  );
}

function lookOf({ type, result, write }) {
  if (result && denierOf(result)) return KINDS.stop;
  if (result) return STATUSES[result.status].slice(1).reverse();
  return write ? ["send", WRITE_STATES[write.state][1]] : (KINDS[type] ?? KINDS.result);
}

function words(event) {
  const { type, step, write, waiting, result, decision, summary } = event;
  if (HEADLINES[type]) return h("strong", HEADLINES[type]);
  if (result) return h("strong", denierOf(result) ? "Denied" : STATUSES[result.status][0]);
  if (write)
    return [
      requestLine(write, { short: true }),
      h(
        "span.small.muted.state",
        WRITE_STATES[write.state][0],
        write.http_status && `, HTTP ${write.http_status}`,
      ),
    ];
  if (waiting)
    return waiting.write
      ? ["Asked for approval of ", requestLine(waiting.write, { short: true })]
      : `Asked: ${waiting.question}`;
  if (decision) return `${decision.by} ${VERDICTS[decision.verdict]}`;
  return [
    isStep(event) && h("span.step-number", stepName(step)),
    h("bdi", isStep(event) ? summary : inWords(summary)),
  ];
}

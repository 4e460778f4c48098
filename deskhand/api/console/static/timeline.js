// A run's events, as they come.

import { quietly, runPath, send } from "./api.js";
import { h } from "./dom.js";
import { duration, money } from "./format.js";
import { icon } from "./icons.js";
import { screenshot, STATUSES, unseen } from "./parts.js";
import { requestLine } from "./writes.js";

const KINDS = {
  started: ["play", "neutral"],
  step: ["check", "good"],
  action: ["agent", "info"],
  write: ["send", "info"],
  healed: ["repair", "warn"],
  handoff: ["agent", "info"],
  handback: ["playbook", "info"],
  wait: ["person", "warn"],
  resumed: ["person", "neutral"],
  review: ["warning", "review"],
  result: ["dot", "neutral"],
};
const RETRY_MS = 3000;

/** Calls `tell` with each event once. A hidden tab lets go of its connection: a browser has only six. */
export function follow(id, signal, tell) {
  let [last, ended, attempt] = [0, false, null];
  const connect = async () => {
    attempt?.abort();
    if (ended || signal.aborted || document.hidden) return;
    const mine = (attempt = new AbortController());
    await quietly(async () => {
      for await (const event of events(await send("GET", `${runPath(id, "stream")}?after=${last}`, { signal: mine.signal }))) {
        [last, ended] = [event.id, event.type === "result"];
        tell(event);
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

export function entry(id, event) {
  const failed = event.outcome?.startsWith("failed");
  const [label, tone, glyph] = event.result ? STATUSES[event.result.status] : [];
  const look = glyph ? [glyph, tone] : failed ? ["cross", "bad"] : (KINDS[event.type] ?? KINDS.result);
  const outcome = !event.result && !event.write && event.outcome !== "ok" && event.outcome?.replace(/^failed: /, "");
  const step = ["step", "action"].includes(event.type) && event.step;
  const pictures = (event.files ?? []).filter((name) => /\.(png|jpe?g)$/i.test(name));
  return h(
    "li",
    { "data-step": step },
    h(`span.mark.${look[1]}`, icon(look[0]), failed && unseen("Failed: ")),
    h(
      ".what",
      h("p", step && h("span.step-number", step), label ? h("strong", label) : words(event)),
      outcome && h(`p.small.prose.${failed ? "wrong" : "muted"}`, outcome),
    ),
    h(".shots", pictures.map((name) => screenshot(id, name, event.summary))),
    h("span.took.small.muted", event.cost > 0 && `${money(event.cost)} · `, event.duration_ms > 0 && duration(event.duration_ms)),
  );
}

function words({ write, waiting, summary }) {
  if (write) return [requestLine(write), h("span.small.muted", ` ${write.state}`, write.http_status && `, HTTP ${write.http_status}`)];
  if (waiting?.write) return ["Waits for approval of ", requestLine(waiting.write)];
  return h("bdi", summary);
}

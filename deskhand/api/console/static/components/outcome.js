// The banner that says how a run ended, and what it left undone.

import { h } from "../dom.js";
import { inWords, plural, stepName } from "../format.js";
import { banner, denierOf, hasEnded, sentBy } from "./common.js";

const NAMED = 10;
const PASS = /^([^[]+)\[(\d+)(?:-(\d+))?\]/;
const spaced = (word) => word.replaceAll("_", " ");

export function outcome(run, isDry) {
  if (!hasEnded(run) || run.status === "needs_review") return null;
  const [tone, glyph, headline, more] = ending(run);
  const notes = [
    isDry && run.status !== "previewed" && "This was a dry run, which came to no write.",
    ...(denierOf(run) && !sentBy(run).length ? [] : leftUndone(run)),
    run.status === "succeeded" && !run.verified && "No check has confirmed this.",
  ];
  return banner(
    tone,
    glyph,
    h("p.prose", h("strong", headline), more && ` ${inWords(more)}`),
    h(
      "ul.notes",
      notes.filter(Boolean).map((note) => h("li", inWords(note))),
    ),
    run.status === "failed" &&
      run.error &&
      !denierOf(run) &&
      h("details", h("summary", "Error code"), h("code", run.error.code)),
  );
}

export function whatWasWritten(run) {
  const { length } = sentBy(run);
  return length ? `${plural(length, "write")} went out.` : "Nothing was written.";
}

function ending(run) {
  const [sent, written] = [sentBy(run), whatWasWritten(run)];
  const account = run.summary.split(/ (?:Skipped|Never tried): step/)[0];
  if (run.status === "previewed")
    return [
      "info",
      "eye",
      "A dry run: nothing was sent.",
      "It stopped at its first write, which is under Writes.",
    ];
  if (run.status === "stopped") return ["neutral", "stop", `Stopped. ${written}`, run.error?.message];
  if (run.status === "failed") {
    const denier = denierOf(run);
    if (denier && !sent.length) return ["neutral", "person", `Denied by ${denier}.`, written];
    const cause = denier
      ? `Denied by ${denier}.`
      : (run.error?.message.split(/\n(?:Screenshot: |A model could take over)/)[0] ?? account);
    return ["bad", "warning", `${sent.length ? "Partly done" : "Failed"}. ${written}`, cause];
  }
  if (run.outcome) {
    const how = `Ended${run.not_tried.length ? " early," : ""} as “${spaced(run.outcome)}”.`;
    return ["neutral", sent.length ? "check" : "stop", how, written];
  }
  if (run.skipped.length) return ["warn", "warning", `Done, with ${run.skipped.length} skipped.`, written];
  return [run.verified ? "good" : "neutral", "check", "", account];
}

function leftUndone(run) {
  const skipped = run.skipped.map(
    ({ step, why }) => `Skipped: step ${step} ${why.replace(/ended as \w+$/, spaced)}.`,
  );
  const steps = run.not_tried.filter((key) => !key.includes("[")).map(stepName);
  const cut = (items) => [
    ...items.slice(0, NAMED),
    ...(items[NAMED] ? [`and ${items.length - NAMED} more`] : []),
  ];
  return [
    loopNote(run),
    ...cut(skipped),
    steps.length > 0 && `Never tried: step${steps.length > 1 ? "s" : ""} ${cut(steps).join(", ")}.`,
  ];
}

/** How far the outermost loop came, if the run ended inside it. */
function loopNote(run) {
  const rest = run.not_tried.findLast((key) => /^[^[]+\[[\d-]+\]$/.test(key))?.match(PASS);
  const current = (run.error?.details.step ?? run.not_tried[0])?.match(PASS);
  if (!rest && !current) return null;
  const item = rest ? Number(rest[2]) - 1 : Number(current[2]);
  const total = rest ? Number(rest[3] ?? rest[2]) : item;
  const span = (from, to) => (from === to ? `Item ${from} was` : `Items ${from} to ${to} were`);
  return [
    `The list was left at item ${item} of ${total}.`,
    item > 1 && `${span(1, item - 1)} gone through.`,
    item < total && `${span(item + 1, total)} never tried.`,
  ]
    .filter(Boolean)
    .join(" ");
}

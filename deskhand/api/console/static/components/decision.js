// The controls with which a person approves, denies, answers or reviews a run.
// Each reply names the question that was on the screen, so the server refuses a reply that comes too late.

import { announce, can, post, runPath, session } from "../api.js";
import { fill, h } from "../dom.js";
import { button, confirmed, field, once, screenshot, time } from "./common.js";
import { fieldsOf, requestLine, writeSummary } from "./writes.js";

/** Returns an id for the run's open question, or null if it has none. */
export function questionOf(run) {
  return run.waiting?.expires_at ?? (run.status === "needs_review" ? `review ${run.decisions.length}` : null);
}

/** Draws the run's open question. `decided` is called with a sentence that says what was decided. */
export function decision(run, decided) {
  const fault = h("p.fault", { role: "alert" });
  const send = (verb, body, said) =>
    once(
      element,
      async () => {
        fill(fault);
        await post(runPath(run.run_id, verb), body);
        announce("decided");
        decided(said);
      },
      (error) => fill(fault, error.message),
    );
  const { waiting } = run;
  const { story, controls } = (!waiting ? review : waiting.kind === "approval" ? approval : question)(
    run,
    send,
  );
  const place = waiting ? waiting.screenshot : run.error?.details.screenshot;
  const picture =
    place &&
    screenshot(
      run.run_id,
      place.split("/").at(-1),
      waiting ? "the page before the write" : "the page as it was",
    );
  const expiry =
    waiting && h("span.small.muted", `Step ${waiting.step} · expires `, time(waiting.expires_at));
  const element = h(
    ".decision",
    h(".story", story, h(".actions", barred(waiting) ?? controls, expiry), fault),
    picture,
  );
  return element;
}

function barred(waiting) {
  const by = waiting?.by ?? [];
  if (!can("approve")) return h("p.barred", "Deciding needs a key with the approve role.");
  const named = !by.length || by.some((name) => name.toLowerCase() === session.name.toLowerCase());
  return named ? null : h("p.barred", `Only ${by.join(" or ")} may decide.`);
}

function approval({ waiting }, send) {
  const body = { asked: waiting.expires_at };
  const { write } = waiting;
  return {
    story: write
      ? [h("h3", "Send this write?"), h(".write", requestLine(write), fieldsOf(write))]
      : h("h3.prose", waiting.question),
    controls: [
      button(".primary", "Approve", () => send("approve", body, "You approved it."), { glyph: "check" }),
      button("", "Deny", () => send("deny", body, "You denied it."), { glyph: "cross" }),
    ],
  };
}

function question({ waiting }, send) {
  const value = h("input", {
    type: waiting.secret ? "password" : "text",
    required: true,
    autocomplete: "off",
  });
  const onsubmit = (event) => {
    event.preventDefault();
    send("answer", { value: value.value, asked: waiting.expires_at }, "You answered.");
  };
  const hint = waiting.secret && "It is sealed, and appears in no record.";
  return {
    story: h("h3.prose", waiting.question),
    controls: h(
      "form.answer",
      { onsubmit },
      field("Answer", value, hint),
      h("button.button.primary", "Send answer"),
    ),
  };
}

function review(run, send) {
  const doubted = run.writes
    .map((write, index) => ({ write, number: index + 1 }))
    .filter(({ write }) => write.state === "unknown");
  const resolve = (verdict, said) => send("resolve", { ...verdict, number: run.decisions.length }, said);
  const abandon = async () => {
    const consequence = "The run ends as failed. It sends nothing more, and whatever has landed stays.";
    if (await confirmed("Abandon this run?", consequence, "Abandon it", "danger")) {
      await resolve({ abandon: true }, "You abandoned the run.");
    }
  };
  const { list, controls } = (doubted.length > 1 ? severalVerdicts : oneVerdict)(doubted, resolve);
  // The error message is written for a terminal. Only its middle part, the cause of the doubt, is shown here.
  const why = run.error.message.split(/\n(?:Write \d+, s|S)ent by step /)[0].split("\n").slice(1).join("\n");
  return {
    story: [
      h("h3", doubted.length > 1 ? "Which of these writes landed?" : "Did this write land?"),
      h(
        "p.muted",
        "Deskhand cannot tell, and will not send anything again by itself. Look for each change in the site.",
      ),
      list,
      why && h("details", h("summary", "Why it is in doubt"), h("p.prose.small", why)),
    ],
    controls: [...controls, button("", "Abandon", abandon, { glyph: "cross" })],
  };
}

const GO_ON = ["Is the change in the site?", "The run goes on after this write, and does not send it again.", "Yes, go on"];
const SEND_AGAIN = [
  "Send the write again?",
  "If the first one did land, the change will be made twice.",
  "Send it again",
  "danger",
];

function oneVerdict(doubted, resolve) {
  const verdict = (landed) => async () => {
    if (await confirmed(...(landed ? GO_ON : SEND_AGAIN))) {
      await resolve({ landed }, `You found that it ${landed ? "landed" : "did not land"}.`);
    }
  };
  return {
    list: doubted.map(({ write }) => writeSummary(write, { open: true })),
    controls: [
      button("", "It landed", verdict(true), { glyph: "check" }),
      button("", "It did not land", verdict(false), { glyph: "again" }),
    ],
  };
}

function severalVerdicts(doubted, resolve) {
  const choices = doubted.map(() =>
    h(
      "select",
      { required: true },
      h("option", { value: "" }, "Choose…"),
      h("option", { value: "yes" }, "It landed"),
      h("option", { value: "no" }, "It did not land"),
    ),
  );
  const submit = async () => {
    if (!choices.every((choice) => choice.reportValidity())) return;
    const writes = Object.fromEntries(doubted.map(({ number }, at) => [number, choices[at].value === "yes"]));
    const missing = Object.values(writes).filter((landed) => !landed).length;
    const consequence = missing
      ? `${missing} of them may be sent again. If one did land, its change will be made twice.`
      : "The run goes on after these writes, and does not send them again.";
    if (await confirmed("Give these verdicts?", consequence, "Give them", missing ? "danger" : undefined)) {
      await resolve({ writes }, "You gave a verdict on each write.");
    }
  };
  return {
    list: doubted.map(({ write, number }, at) =>
      writeSummary(write, { open: true, control: field(`Write ${number}`, choices[at]) }),
    ),
    controls: [button("", "Give the verdicts", submit, { glyph: "check" })],
  };
}

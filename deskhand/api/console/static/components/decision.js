// The controls with which a person approves, denies, answers or reviews a run.
// Each reply names the question that was on the screen, so the server refuses a reply that comes too late.

import { announce, can, post, runPath, session } from "../api.js";
import { fill, h } from "../dom.js";
import { inWords, stepName, titled } from "../format.js";
import { shapeOf } from "../patterns.js";
import { aftermath } from "./aftermath.js";
import {
  button,
  confirmed,
  facts,
  field,
  guarded,
  once,
  outsideLink,
  screenshot,
  select,
  time,
} from "./common.js";
import { intervention } from "./intervention.js";
import { shown } from "./data.js";
import { explainedFields, fieldsOf, requestLine } from "./writes.js";

const TESTS = { is: "is", is_not: "is not", above: "is above", below: "is below" };

/** Returns an id for the run's open question, or null if it has none. */
export function questionOf(run) {
  return run.waiting?.expires_at ?? (run.status === "needs_review" ? `review ${run.decisions.length}` : null);
}

/**
 * Draws the question that `GET /runs/ID/question` gave. `replied` is called when the server has taken or refused
 * a reply. Returns `{element, id, outcome}`, where `outcome(run)` is the question's `aftermath`.
 */
export function decision(asked, replied) {
  const { run } = asked;
  const { waiting } = run;
  const fault = h("p.fault", { role: "alert" });
  let mine = null;
  const reply = async (verb, body, label) => {
    fill(fault);
    mine = { label };
    try {
      await post(runPath(run.run_id, verb), body);
      mine.taken = true;
    } catch (error) {
      if (error.status !== 409) throw error;
      Object.assign(mine, { taken: false, why: error.message });
    }
    announce("decided");
    await replied();
    // Where the question has closed, its aftermath says more, and a fault would move the cards below.
    if (!element.inert) fill(fault, mine.why);
  };
  const send = (...given) =>
    once(
      element,
      () => reply(...given),
      (error) =>
        fill(
          fault,
          error.message.replace(/It must fit the pattern .*/s, (whole) => shapeOf(waiting) ?? whole),
        ),
    );
  const draw = !waiting ? review : { approval, answer: question, intervention }[waiting.kind];
  const { story, controls } = draw(asked, send);
  const place = waiting ? waiting.screenshot : run.error?.details.screenshot;
  const picture =
    place &&
    screenshot(
      run.run_id,
      place.split("/").at(-1),
      waiting?.kind === "approval" ? "the page before the write" : "the page as it was",
    );
  const expiry =
    waiting && h("span.small.muted", `Step ${stepName(waiting.step)} · expires `, time(waiting.expires_at));
  const element = h(
    ".decision",
    h(".story", story, h(".actions", barred(waiting) ?? controls, expiry), fault),
    picture,
  );
  return { element, id: questionOf(run), outcome: (now) => aftermath(run, now, mine) };
}

function barred(waiting) {
  const by = waiting?.by ?? [];
  if (!can("approve")) return h("p.barred", "Deciding needs a key with the approve role.");
  const named = !by.length || by.some((name) => name.toLowerCase() === session.name.toLowerCase());
  return named ? null : h("p.barred", `Only ${by.join(" or ")} may decide.`);
}

const startedBy = (job) => job?.started_by ?? (job?.schedule && `The schedule ${job.schedule}`);

/** The option "Order 12125" of the field "Order" reads as "12125". */
function withoutLabel({ label, text, is_option: isOption }) {
  const rest = isOption && text.startsWith(`${label} `) && text.slice(label.length + 1);
  return rest && /^[#\p{Nd}]/u.test(rest) ? rest : text;
}

/** The values as the form's labels name them, with the raw request folded below. */
function formOf(write, form, control) {
  const entered = form?.entered ?? [];
  const remark = (...words) => h("span.small.muted", " (", words, ")");
  const value = (each) => [
    shown(withoutLabel(each)),
    each.sent_as && remark("sent as ", h("bdi", each.sent_as), ", the site's own code for it"),
    !each.field && remark("entered, but not found in the request below"),
  ];
  return h(
    ".write",
    entered.length ? facts(entered.map((each) => [h("bdi", each.label), value(each)])) : fieldsOf(write),
    h(
      "details",
      { open: entered.some((each) => !each.field) },
      h("summary", "Everything that is sent to the site"),
      requestLine(write),
      entered.length > 0 && explainedFields(write),
    ),
    control,
  );
}

function approval({ run: { waiting }, job, forms, rule }, send) {
  const body = { asked: waiting.expires_at };
  const { write } = waiting;
  const why = rule
    ? `Approval is needed when ${titled(rule.subject)} ${TESTS[rule.test]} ${rule.operand}.`
    : job?.playbook
      ? "This step always needs approval."
      : "The agent needs approval for this change.";
  const pressed = forms.waiting?.button;
  return {
    story: [
      h("h3.prose", write ? "Approve this change?" : waiting.question),
      write &&
        h(
          "p.muted",
          `If you approve, Deskhand ${pressed ? `presses “${pressed}” with` : "sends"} these values.`,
        ),
      write && formOf(write, forms.waiting),
      facts([
        ["Why it asks", why],
        ["Started by", startedBy(job)],
      ]),
    ],
    controls: [
      guarded(button(".primary", "Approve", () => send("approve", body, "Approve"), { glyph: "check" })),
      guarded(button("", "Deny", () => send("deny", body, "Deny"), { glyph: "cross" })),
    ],
  };
}

function question({ run: { waiting }, job }, send) {
  const value = waiting.choices
    ? select([["", "Choose…"], ...waiting.choices.map((each) => [each, each])], "", { required: true })
    : h("input", { type: waiting.secret ? "password" : "text", required: true, autocomplete: "off" });
  const body = { asked: waiting.expires_at };
  const onsubmit = (event) => {
    event.preventDefault();
    if (!value.value.trim()) return ((value.value = ""), value.reportValidity());
    // A password may begin or end with a space.
    send("answer", { ...body, value: waiting.secret ? value.value : value.value.trim() }, "Send answer");
  };
  const decline = async () => {
    const consequence = "The run ends as failed. It sends nothing more, and whatever has landed stays.";
    if (await confirmed("Decline to answer?", consequence, "Decline", "danger"))
      await send("deny", body, "Decline");
  };
  const hint = [shapeOf(waiting), waiting.secret && " It is sealed, and appears in no record."];
  return {
    story: [h("h3.prose", waiting.question), facts([["Started by", startedBy(job)]])],
    controls: h(
      "form.answer",
      { onsubmit },
      field("Answer", value, hint),
      h("button.button.primary", "Send answer"),
      button("", "Decline…", decline),
    ),
  };
}

function review({ run, job, forms }, send) {
  const doubted = run.writes
    .map((write, index) => ({ write, number: index + 1 }))
    .filter(({ write }) => write.state === "unknown");
  const entry = ({ write, number }, control) =>
    formOf(write, forms[number], [
      outsideLink("a.outside", "Look for it in the site", forms[number]?.look_at),
      control,
    ]);
  const resolve = (verdict, label) => send("resolve", { ...verdict, number: run.decisions.length }, label);
  const abandon = async () => {
    const consequence = "The run ends as failed. It sends nothing more, and whatever has landed stays.";
    if (await confirmed("Abandon this run?", consequence, "Abandon it", "danger")) {
      await resolve({ abandon: true }, "Abandon");
    }
  };
  const { list, controls } = (doubted.length > 1 ? severalVerdicts : oneVerdict)(doubted, entry, resolve);
  // The error message is written for a terminal. Only its middle part, the cause of the doubt, is shown here.
  const told = run.error?.message ?? "";
  const why = told
    .split(/\n(?:Write \d+, s|S)ent by step /)[0]
    .split("\n")
    .slice(1)
    .join("\n");
  return {
    story: [
      h("h3", doubted.length > 1 ? "Which of these writes landed?" : "Did this write land?"),
      h(
        "p.muted",
        "Deskhand cannot tell, and will not send anything again by itself. Look for each change in the site.",
      ),
      list,
      facts([["Started by", startedBy(job)]]),
      why && h("details", h("summary", "Why it is in doubt"), h("p.prose.small", inWords(why))),
    ],
    controls: [...controls, button("", "Abandon", abandon, { glyph: "cross" })],
  };
}

const GO_ON = [
  "Is the change in the site?",
  "The run goes on after this write, and does not send it again.",
  "Yes, go on",
];
const SEND_AGAIN = [
  "Send the write again?",
  "If the first one did land, the change will be made twice.",
  "Send it again",
  "danger",
];

function oneVerdict(doubted, entry, resolve) {
  const verdict = (landed) => async () => {
    if (await confirmed(...(landed ? GO_ON : SEND_AGAIN))) {
      await resolve({ landed }, landed ? "It landed" : "It did not land");
    }
  };
  return {
    list: doubted.map((each) => entry(each)),
    controls: [
      button("", "It landed", verdict(true), { glyph: "check" }),
      button("", "It did not land", verdict(false), { glyph: "again" }),
    ],
  };
}

function severalVerdicts(doubted, entry, resolve) {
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
      await resolve({ writes }, "Give the verdicts");
    }
  };
  return {
    list: doubted.map((each, at) => entry(each, field(`Write ${each.number}`, choices[at]))),
    controls: [button("", "Give the verdicts", submit, { glyph: "check" })],
  };
}

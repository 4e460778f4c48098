// Draws what a workbench session answers: its steps' outcomes, its requests, and the page's controls.

import { h } from "../dom.js";
import { plural } from "../format.js";
import { icon } from "../icons.js";
import { button, guarded, notice, pill, scroller } from "./common.js";
import { fieldsOf, requestLine } from "./writes.js";

const STATES = {
  sent: ["Sent", "good"],
  kept: ["Kept, not sent", "info"],
  blocked: ["Blocked", "neutral"],
  reads: ["Only reads", "outline"],
  noise: ["Noise", "outline"],
};
const VERDICTS = { holds: "holds", fails: "does not hold", broken: "cannot work" };
const LONGEST_VALUE = 2000;

/** A button for a command. With a reason against it, it is disabled. */
function commandButton(spec, label, work, whyNot) {
  const element = button(spec, label, work);
  return whyNot ? Object.assign(element, { disabled: true, title: whyNot }) : element;
}

export function outcome(reply) {
  const step = ({ step: number, action, error, value }) =>
    h(
      `li.${error ? "bad" : "good"}`,
      icon(error ? "cross" : "check"),
      h(
        "",
        h("bdi", `${number}. ${action}`),
        value != null && h("p.prose.mono.small", JSON.stringify(value).slice(0, LONGEST_VALUE)),
        error && h("p.prose.small", error.message),
      ),
    );
  const isRefusal = reply.error && !reply.steps.some(({ error }) => error?.message === reply.error.message);
  return [
    reply.steps.length > 0 && h("ul.outcomes", reply.steps.map(step)),
    isRefusal && notice("bad", h("p.prose", reply.error.message)),
    reply.done_when && h("p", `done_when ${VERDICTS[reply.done_when] ?? "cannot tell"}.`),
    reply.notes.map((note) => h("p.prose.small.muted", note)),
  ];
}

export const printed = (label, text) => h("details", h("summary", label), scroller(label, h("pre.mono.small", text)));

/** `give(line)` gives a command, and `rights` has the reasons for which this key may not send or save. */
export function heldCard(held, give, rights) {
  const { why_not_send: noSend, why_not_save: noSave } = rights;
  const decide = (spec, label, line, whyNot) => guarded(commandButton(spec, label, () => give(line), whyNot));
  return h(
    "section.card.write.held",
    h("h2", { tabindex: -1 }, `Request ${held.number} is held, and has not been sent`),
    requestLine(held),
    Object.keys(held.fields).length > 0 && fieldsOf(held),
    h(
      ".actions",
      decide(".primary", "Keep without sending", "keep"),
      decide("", "Drop", "drop"),
      decide("", "It only reads", "reads", noSend ?? noSave),
      decide("", "It is noise", "noise", noSave),
      decide(".danger", "Send it", "send", noSend),
    ),
    h("p.small.muted", "A write that you keep or send is listed in may_write. Sending changes the real site. ", noSend),
  );
}

export function requestList(requests, give, rights) {
  const { why_not_send: noSend, why_not_save: noSave } = rights;
  const item = (request) => {
    const { number, state, times, note, http_status: status } = request;
    const remarks = [
      `Request ${number}`,
      request.by_action ? `set off by step ${request.step}` : "sent by the page itself",
      times > 1 && `${times} times`,
      status && `HTTP ${status}`,
      note,
    ];
    const count = Object.keys(request.fields).length;
    const needsRule = state === "blocked" && !note;
    return h(
      ".write",
      h("header", pill(...STATES[state]), h("span.small.muted", remarks.filter(Boolean).join(" · "))),
      requestLine(request),
      count > 0 && h("details", h("summary", plural(count, "field")), fieldsOf(request)),
      needsRule && [
        h("p.small.muted", "Its rule for site.yaml: ", h("code", request.rule)),
        h(
          ".actions",
          commandButton("", "It only reads", () => give(`reads ${number}`), noSend ?? noSave),
          commandButton("", "It is noise", () => give(`noise ${number}`), noSave),
          commandButton("", "Hold it next time", () => give(`hold ${number}`)),
        ),
      ],
    );
  };
  return requests.length > 0 && h("section.card", h("h2", "Requests"), requests.toReversed().map(item));
}

/** The page's controls as steps, which is the keyboard's way to what a click on the picture gives. */
export function controlFinder(choose) {
  const finder = h("input", { type: "search", "aria-label": "Find a control", placeholder: "Find a control" });
  const list = h("select.mono", { size: 7, "aria-label": "The page's controls" });
  let steps = [];
  const draw = () => {
    const words = finder.value.trim().toLowerCase();
    const found = steps.filter(({ step, detail }) => `${step} ${detail}`.toLowerCase().includes(words));
    list.replaceChildren(
      ...found.map(({ step, detail }) => h("option", { value: step }, detail ? `${step}  # ${detail}` : step)),
    );
  };
  const chooseOnEnter = (event) => {
    const step = list.value || list.options[0]?.value;
    if (event.key === "Enter" && step) (event.preventDefault(), choose(step));
  };
  finder.addEventListener("input", draw);
  list.addEventListener("click", () => list.value && choose(list.value));
  for (const each of [finder, list]) each.addEventListener("keydown", chooseOnEnter);
  const show = (page) => {
    const ofTables = (page?.tables ?? []).flatMap((table) => [{ step: table.step, detail: "" }, ...table.controls]);
    steps = [...(page?.controls ?? []), ...ofTables];
    finder.value = "";
    draw();
  };
  return { element: h(".finder", finder, list), show };
}

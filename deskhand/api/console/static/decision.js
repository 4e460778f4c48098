// What a run wants from a person, with the means to give it. Each reply names the question that was on the
// screen, so the server refuses one that comes too late.

import { announce, can, post, runPath, session } from "./api.js";
import { fill, h } from "./dom.js";
import { button, confirmed, field, once, screenshot, time } from "./parts.js";
import { fieldsOf, requestLine, writeSummary } from "./writes.js";

/** What tells one question of a run from its next, or null where it has none. */
export function questionOf(run) {
  return run.waiting?.expires_at ?? (run.status === "needs_review" ? `review ${run.decisions.length}` : null);
}

/** `decided` gets what was decided, in words. */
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
  const doubted = run.writes.filter((write) => write.state === "unknown");
  const verdict = (landed, title, consequence, verb, tone) => async () => {
    if (await confirmed(title, consequence, verb, tone)) {
      await send(
        "resolve",
        { landed, number: run.decisions.length },
        `You found that it ${landed ? "landed" : "did not land"}.`,
      );
    }
  };
  // The message is written for a terminal. Its middle says why, and the rest is said here in other ways.
  const why = run.error.message.split("\nSent by step ")[0].split("\n").slice(1).join("\n");
  return {
    story: [
      h("h3", "Did this write land?"),
      h(
        "p.muted",
        "Deskhand cannot tell, and will not send it again by itself. Look for the change in the site.",
      ),
      doubted.map((write) => writeSummary(write, { open: true })),
      why && h("details", h("summary", "Why it is in doubt"), h("p.prose.small", why)),
    ],
    controls: [
      button(
        "",
        "It landed",
        verdict(
          true,
          "Is the change in the site?",
          "The run goes on after this write, and does not send it again.",
          "Yes, go on",
        ),
        { glyph: "check" },
      ),
      button(
        "",
        "It did not land",
        verdict(
          false,
          "Send the write again?",
          "If the first one did land, the change will be made twice.",
          "Send it again",
          "danger",
        ),
        { glyph: "again" },
      ),
    ],
  };
}

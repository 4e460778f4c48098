// Submits the forms that start a run or add a schedule, and shows the server's errors in them.

import { ApiError, can, get, post, runPath } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { confirmed, once, runLink, STATUSES, time, toast } from "./common.js";

const UNANSWERED =
  "Deskhand does not answer, so the run may have started. Press Run again: this form never starts a second one.";

/**
 * Calls `work` on submit, and goes to the address that it returns, if any. An API error is shown at the field
 * that it names, or in the returned element.
 */
export function onSubmit(form, work) {
  const fault = h("p.fault.prose", { role: "alert" });
  let done = false;
  const refused = (error) => {
    const place = [...form.querySelectorAll("[data-param]")].find(
      (each) => each.dataset.param === error.details.param,
    );
    const control = place?.querySelector("input, select, textarea");
    fill(
      place?.querySelector(".fault") ?? fault,
      error.message.replace(/^Param "[^"]*" of \S+: /, ""),
    );
    if (control) control.ariaInvalid = "true";
    control?.focus();
  };
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (done) return;
    for (const each of form.querySelectorAll(".fault")) fill(each);
    for (const each of form.querySelectorAll("[aria-invalid]")) each.ariaInvalid = null;
    const submit = async () => {
      const next = await work(event.submitter);
      done = Boolean(next);
      if (next) location.hash = next;
    };
    once(form, submit, refused);
  });
  return fault;
}

/**
 * The buttons of a form that starts a run. The form has one idempotency key for its life, so neither a second
 * click nor a second try after a lost answer makes a second run. A job that repeats a recent one must be
 * confirmed, which covers a second try from another form.
 */
export function runControls(form, stem, fields, { options = [], writes = true } = {}) {
  const random = [...crypto.getRandomValues(new Uint8Array(5))].map((byte) =>
    byte.toString(16).padStart(2, "0"),
  );
  const key = [
    stem.replace(/[^\w-]/g, "_").slice(0, 80),
    new Date().toISOString().slice(0, 10).replaceAll("-", ""),
    random.join(""),
  ].join("-");
  let unanswered = false;
  const found = async () => {
    if (!(await get(runPath(key)).catch(() => null))) return null;
    toast("The answer was lost, but the run had started. This is that run.");
    return runLink(key);
  };
  const fault = onSubmit(form, async (pressed) => {
    const first = unanswered && (await found());
    if (first) return first;
    const body = { ...(await fields()), dry_run: pressed?.name === "dry" };
    const { repeats } = await post("runs/check", body);
    if (repeats?.run_id === key) return runLink(key);
    if (repeats && writes && !body.dry_run && !(await confirmedRepeat(repeats))) return null;
    try {
      return runLink((await post("runs?rerun=false", body, { "Idempotency-Key": key })).run_id);
    } catch (error) {
      if (error.code === "key_conflict") return (await found()) ?? Promise.reject(error);
      if (body.dry_run || (error.status > 0 && error.status < 500)) throw error;
      unanswered = true;
      return (await found()) ?? Promise.reject(new ApiError(error.status, { message: UNANSWERED }));
    }
  });
  const disabled = !can("run");
  const buttons = [
    h("button.button.primary", { disabled }, icon("play"), "Run"),
    writes && h("button.button", { name: "dry", disabled }, icon("eye"), "Dry run"),
  ];
  return h(
    ".submit",
    options,
    h(".actions", buttons, disabled && h("p.barred", "Starting a run needs a key with the run role.")),
    fault,
  );
}

function confirmedRepeat(run) {
  const [status] = STATUSES[run.status];
  const story = [
    "A run with the same values was started ",
    time(run.started_at),
    `${run.started_by ? ` by ${run.started_by}` : ""}. Its status is “${status}”. `,
    h("a", { href: runLink(run.run_id) }, "See that run"),
    ". If you go on, the job may be done twice.",
  ];
  return confirmed("Do this job a second time?", story, "Do it again", "danger");
}

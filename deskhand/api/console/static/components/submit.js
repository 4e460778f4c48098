// Submits the forms that start a run or add a schedule, and shows the server's errors in them.

import { ApiError, can, get, post, runPath } from "../api.js";
import { fill, h } from "../dom.js";
import { plainly, whatDiffers } from "../faults.js";
import { icon } from "../icons.js";
import { confirmed, once, runLink, STATUSES, time, toast } from "./common.js";

const UNANSWERED =
  "Deskhand does not answer, so the run may have started. Press Run again: this form never starts a second one.";

const explainers = new WeakMap();

/** Makes the field the place for the server's fault about `name`, such as `params.amount` or `fields.cron`. */
export function explainFaults(element, name, explain = plainly) {
  element.dataset.about = name;
  explainers.set(element, explain);
  element.addEventListener("input", () => clearFaults(element));
  return element;
}

export function clearFaults(place) {
  for (const each of place.querySelectorAll(".fault")) fill(each);
  for (const each of place.querySelectorAll("[aria-invalid]")) each.ariaInvalid = null;
}

/** Shows each of an API error's faults beside its field, and any other in `fault`. A null error clears them. */
export function showFaults(form, fault, error, { focus = true } = {}) {
  clearFaults(form);
  if (!error) return;
  if (!(error instanceof ApiError)) throw error;
  const { param, params = param ? { [param]: error.message } : {}, fields = {} } = error.details;
  const faults = new Map([
    ...Object.entries(params).map(([name, message]) => [`params.${name}`, message]),
    ...Object.entries(fields).map(([name, message]) => [`fields.${name}`, message]),
  ]);
  const places = [...form.querySelectorAll("[data-about]")].filter((each) => faults.has(each.dataset.about));
  for (const place of places) {
    fill(place.querySelector(".fault"), explainers.get(place)(faults.get(place.dataset.about)));
    place.querySelector("input, select, textarea").ariaInvalid = "true";
    place.closest("details")?.setAttribute("open", "");
  }
  if (!places.length || places.length < faults.size) fill(fault, plainly(error.message));
  if (focus) form.querySelector("[aria-invalid]")?.focus();
}

/**
 * Calls `work` on submit, and goes to the address that it returns, if any. `draft` is then cleared. Returns
 * the element that shows a fault which belongs to no field.
 */
export function onSubmit(form, draft, work) {
  const fault = h("p.fault.prose", { role: "alert" });
  let done = false;
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    if (done) return;
    showFaults(form, fault, null);
    const submit = async () => {
      const next = await work(event.submitter);
      done = Boolean(next);
      if (next) (draft.clear(), (location.hash = next));
    };
    once(form, submit, (error) => showFaults(form, fault, error));
  });
  return fault;
}

/**
 * The buttons of a form that starts a run. The form has one idempotency key for its life, so neither a second
 * click nor a second try after a lost answer makes a second run. A job that repeats a recent one must be
 * confirmed, which covers a second try from another form.
 */
export function runControls(form, stem, fields, { draft, options = [], writes = true, params }) {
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
  const fault = onSubmit(form, draft, async (pressed) => {
    const first = unanswered && (await found());
    if (first) return first;
    const body = { ...(await fields()), dry_run: pressed?.name === "dry" };
    const { repeats } = await post("runs/check", body);
    if (repeats?.run_id === key) return runLink(key);
    if (repeats && writes && !body.dry_run && !(await confirmedRepeat(repeats, params))) return null;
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

function confirmedRepeat(run, params) {
  const differs = whatDiffers(run.differs, params);
  const [status] = STATUSES[run.status];
  const story = [
    `A ${run.batch ? "batch that has a row" : "run"} with ${differs ? "nearly " : ""}the same values was started `,
    time(run.started_at),
    `${run.started_by ? ` by ${run.started_by}` : ""}. Its status is “${status}”. `,
    differs && h("strong", `The only difference: ${differs}. `),
    h("a", { href: runLink(run.run_id) }, `See that ${run.batch ? "batch" : "run"}`),
    ". If you go on, the job may be done twice.",
  ];
  return confirmed("Do this job a second time?", story, "Do it again", "danger");
}

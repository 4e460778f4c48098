// Submits the forms that start a run or add a schedule, and shows the server's errors in them.

import { can, post } from "../api.js";
import { fill, h } from "../dom.js";
import { icon } from "../icons.js";
import { once, runLink } from "./common.js";

/** Calls `work` on submit. An API error is shown at the field that it names, or in the returned element. */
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
      error.link,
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
      location.hash = await work(event.submitter);
      done = true;
    };
    once(form, submit, refused);
  });
  return fault;
}

/**
 * The buttons of a form that starts a run. The form has one idempotency key for its life, so neither a second
 * click nor a second try after a lost answer makes a second run.
 */
export function runControls(form, stem, fields, { options = [], dryRun = true } = {}) {
  const random = [...crypto.getRandomValues(new Uint8Array(5))].map((byte) =>
    byte.toString(16).padStart(2, "0"),
  );
  const key = [
    stem.replace(/[^\w-]/g, "_").slice(0, 80),
    new Date().toISOString().slice(0, 10).replaceAll("-", ""),
    random.join(""),
  ].join("-");
  const fault = onSubmit(form, async (pressed) => {
    try {
      const body = { ...(await fields()), dry_run: pressed?.name === "dry" };
      return runLink((await post("runs", body, { "Idempotency-Key": key })).run_id);
    } catch (error) {
      if (error.code === "key_conflict") {
        Object.assign(error, {
          message: "This form has started a run already, with other values. ",
          link: h("a", { href: runLink(key) }, "See that run"),
        });
      }
      throw error;
    }
  });
  const disabled = !can("run");
  const buttons = [
    h("button.button.primary", { disabled }, icon("play"), "Run"),
    dryRun && h("button.button", { name: "dry", disabled }, icon("eye"), "Dry run"),
  ];
  return h(
    ".submit",
    options,
    h(".actions", buttons, disabled && h("p.barred", "Starting a run needs a key with the run role.")),
    fault,
  );
}

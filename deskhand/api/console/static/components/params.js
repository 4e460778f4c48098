// The form control for each type of playbook param. The server validates the values.

import { post } from "../api.js";
import { h, newId } from "../dom.js";
import { labelOf, paramFault } from "../faults.js";
import { text } from "../format.js";
import { shapeOf } from "../patterns.js";
import { field, select } from "./common.js";
import { explainFaults } from "./submit.js";

const DATES = [
  "today",
  "yesterday",
  "last_week.start",
  "last_week.end",
  "last_month.start",
  "last_month.end",
];

/**
 * Returns `{element, read}`. `read` returns the value, and a blank value means the param's default. What is
 * typed is kept in `draft`, and comes back from there unless a value is `given`.
 */
export function paramField(name, param, given, { scheduled, draft }) {
  const usual = ["boolean", "choice"].includes(param.type) ? param.default : null;
  const value = given ?? draft.get(name) ?? usual ?? "";
  const build =
    param.type === "list"
      ? param.choices.length
        ? ticks
        : lines
      : param.choices.length
        ? choice
        : CONTROLS[param.type];
  const { control, read = () => control.value.trim(), hint, beside } = build(param, value, scheduled);
  const rule =
    param.pattern && h("details", h("summary", "The form that it must have"), h("code", param.pattern));
  const hints = [param.description, hint, boundsOf(param), shapeOf(param) ?? rule];
  const element = field(
    labelOf(name, param),
    control,
    hints.filter(Boolean).map((each) => [each, " "]),
    { optional: !param.required },
  );
  explainFaults(element, `params.${name}`, (message) => paramFault(message, param));
  if (control.matches("fieldset")) control.ariaLabel = labelOf(name, param);
  else control.required = param.required;
  if (beside) element.append(beside);
  if (param.type !== "file") {
    const keep = () => draft.set(name, control.type === "date" ? control.value : read());
    control.addEventListener("input", keep);
    if (given) keep();
  }
  return { element, read };
}

function boundsOf({ min, max }) {
  if (min && max) return `From ${min} to ${max}.`;
  return min ? `At least ${min}.` : max && `At most ${max}.`;
}

export function suggestions(control, values) {
  const list = h(
    "datalist",
    { id: newId() },
    values.map(([value, label]) => h("option", { value }, label)),
  );
  control.setAttribute("list", list.id);
  return list;
}

const input = (param, value, more) =>
  h("input", { value, autocomplete: "off", placeholder: param.default && text(param.default), ...more });
const textarea = (value, placeholder) => Object.assign(h("textarea", { rows: 4, placeholder }), { value });
const options = (param, value, all) => ({
  control: select([["", param.required ? "Choose…" : "Default"], ...all], String(value)),
});
const choice = (param, value) =>
  options(
    param,
    value,
    param.choices.map((each) => [each, each]),
  );

const CONTROLS = {
  text: sentence,
  number: (param, value) => ({ control: input(param, value, { inputmode: "decimal" }) }),
  boolean: (param, value) =>
    options(param, value, [
      ["true", "Yes"],
      ["false", "No"],
    ]),
  date,
  file,
};

/** A one-line input would drop the line breaks of a text that has them. */
function sentence(param, value) {
  const long = `${value}${param.default ?? ""}`.includes("\n");
  return { control: long ? textarea(value, param.default) : input(param, value) };
}

function date(param, value, scheduled) {
  if (!scheduled) {
    const picker = input(param, value, { type: "date" });
    // A date that is half typed has no value, and must not be taken for a blank, which means the default.
    const read = () => (picker.validity.badInput ? "unfinished" : picker.value);
    return { control: picker, read, hint: param.default && `By default ${param.default}.` };
  }
  const control = input(param, value);
  const hint = ["A date, or one that moves with the schedule: ", h("code", "${date.yesterday}"), "."];
  return {
    control,
    hint,
    beside: suggestions(
      control,
      DATES.map((name) => [`\${date.${name}}`]),
    ),
  };
}

function file() {
  const control = h("input", { type: "file" });
  const uploaded = new WeakMap();
  const read = async () => {
    const [chosen] = control.files;
    if (!chosen) return "";
    if (!uploaded.has(chosen))
      uploaded.set(
        chosen,
        (await post(`uploads?${new URLSearchParams({ name: chosen.name })}`, chosen)).file,
      );
    return uploaded.get(chosen);
  };
  return { control, read };
}

function lines(param, value) {
  const typed = (items) =>
    typeof items === "string"
      ? items
      : items.every((item) => typeof item === "string" && !/^\[|\n/.test(item))
        ? items.join("\n")
        : JSON.stringify(items);
  const control = textarea(value && typed(value), Array.isArray(param.default) && typed(param.default));
  const read = () => {
    const whole = control.value.trim();
    return !whole || whole.startsWith("[")
      ? whole
      : whole
          .split("\n")
          .map((line) => line.trim())
          .filter(Boolean);
  };
  return { control, read, hint: "One item a line, or a JSON list." };
}

function ticks(param, value) {
  const chosen = value || param.default || [];
  const boxes = param.choices.map((each) =>
    h("input", { type: "checkbox", value: each, checked: chosen.includes(each) }),
  );
  const control = h(
    "fieldset",
    boxes.map((box) => h("label.tick", box, box.value)),
  );
  return { control, read: () => boxes.filter((box) => box.checked).map((box) => box.value) };
}

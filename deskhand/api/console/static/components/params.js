// The form control for each type of playbook param. The server validates the values.

import { post } from "../api.js";
import { h, newId } from "../dom.js";
import { text, titled } from "../format.js";
import { field, select } from "./common.js";

const DATES = [
  "today",
  "yesterday",
  "last_week.start",
  "last_week.end",
  "last_month.start",
  "last_month.end",
];

/** Returns `{element, read}`. `read` returns the value, and a blank value means the param's default. */
export function paramField(name, param, given, { scheduled }) {
  const value = given ?? (["boolean", "choice"].includes(param.type) ? param.default : null) ?? "";
  const build =
    param.type === "list"
      ? param.choices.length
        ? ticks
        : lines
      : param.choices.length
        ? choice
        : CONTROLS[param.type];
  const { control, read = () => control.value, hint, beside } = build(param, value, scheduled);
  const hints = [param.description, hint, param.pattern && ["Must fit ", h("code", param.pattern), "."]];
  const element = field(
    titled(name),
    control,
    hints.filter(Boolean).map((each) => [each, " "]),
    { optional: !param.required },
  );
  element.dataset.param = name;
  if (control.matches("fieldset")) control.ariaLabel = titled(name);
  else control.required = param.required;
  if (beside) element.append(beside);
  return { element, read };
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
  if (!scheduled)
    return {
      control: input(param, value, { type: "date" }),
      hint: param.default && `By default ${param.default}.`,
    };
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
    items.every((item) => typeof item === "string" && !/^\[|\n/.test(item))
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

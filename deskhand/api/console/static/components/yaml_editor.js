// A text box for a playbook's YAML, with line numbers that mark the steps that are done and the line at fault.

import { fill, h, newId, redraw } from "../dom.js";
import { button, notice } from "./common.js";

const TYPING_PAUSE_MS = 300;

/**
 * `submit(text)` sends the text and resolves to it as checked. `runNext` is called for Ctrl+Enter. Returns
 * `{element, box, show, flush}`: `show(checked)` draws the server's text, and `flush()` sends what is unsent.
 */
export function yamlEditor(submit, runNext) {
  const faultId = newId();
  const box = h("textarea", {
    "aria-label": "The playbook's YAML",
    "aria-describedby": faultId,
    wrap: "off",
    maxlength: 100000,
    autocapitalize: "off",
    autocomplete: "off",
    spellcheck: "false",
  });
  const [gutter, fault] = [h(".gutter", { "aria-hidden": "true" }), h("", { id: faultId, role: "status" })];
  let [checked, timer, sending] = [{ text: "", step_lines: [], done: 0 }, null, Promise.resolve()];
  let isEdited = false;

  function draw() {
    const { step_lines: steps, done, error, error_line: line } = checked;
    const markOf = (number) => {
      const step = steps.indexOf(number);
      return number === line ? ".wrong" : step < 0 || step > done ? "" : step < done ? ".done" : ".next";
    };
    fill(
      gutter,
      box.value.split("\n").map((_, at) => h(markOf(at + 1), String(at + 1))),
    );
    gutter.scrollTop = box.scrollTop;
    box.ariaInvalid = error ? "true" : null;
    redraw(
      fault,
      [error, line],
      () => error && notice("bad", h("p.prose", error), line && button("", `Go to line ${line}`, () => goTo(line))),
    );
  }

  function goTo(line) {
    const lines = box.value.split("\n");
    const start = lines.slice(0, line - 1).reduce((sum, each) => sum + each.length + 1, 0);
    box.focus();
    box.setSelectionRange(start, start + (lines[line - 1]?.length ?? 0));
    box.scrollTop = (box.scrollHeight * (line - 3)) / lines.length;
  }

  /** Texts go one at a time, so that an earlier one cannot arrive last. */
  function flush() {
    clearTimeout(timer);
    const send = async () => {
      if (!isEdited) return;
      checked = await submit(box.value);
      isEdited = checked.text !== box.value;
      draw();
    };
    return (sending = sending.then(send, send));
  }

  box.addEventListener("input", () => {
    isEdited = true;
    clearTimeout(timer);
    // A text that was not taken is sent again before the next command, which then reports why.
    timer = setTimeout(() => flush().catch(() => {}), TYPING_PAUSE_MS);
    draw();
  });
  box.addEventListener("scroll", () => (gutter.scrollTop = box.scrollTop));
  box.addEventListener("keydown", (event) => {
    if (event.key !== "Enter" || event.isComposing || box.readOnly) return;
    event.preventDefault();
    if (event.ctrlKey || event.metaKey) return runNext();
    const [indent] = box.value.slice(0, box.selectionStart).split("\n").at(-1).match(/^ */);
    // Unlike a change of the value, this command can be undone.
    document.execCommand("insertText", false, `\n${indent}`);
  });

  function show(given) {
    if (isEdited) return;
    checked = given;
    if (box.value !== given.text) box.value = given.text;
    draw();
  }

  return { element: [h(".yaml", gutter, box), fault], box, show, flush };
}

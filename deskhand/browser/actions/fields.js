// Prepares text fields and checkboxes for input, and reads their values back.

const PICKED_TYPES = /^(date|time|datetime-local|month|week|color|range)$/;
const secretFields = new Set();
let filling = null;
let typingInto = null;

/** Returns the inputs of a code that is typed one character per input, or an empty list. */
function codeBoxes(element) {
  const isBox = (input) =>
    input.maxLength === 1 ||
    input.size === 1 ||
    (input.maxLength < 7 &&
      input.offsetWidth < 70 &&
      (input.inputMode === "numeric" || input.autocomplete === "one-time-code") &&
      !input.name);
  if (element.localName !== "input" || !isBox(element)) return [];
  for (const at of lineage(parentOf(element)).take(4)) {
    const boxes = [...at.querySelectorAll("input")].filter(isVisible);
    if (boxes.length >= 4) return boxes.every(isBox) ? boxes : boxes.filter((box) => box.maxLength === 1);
  }
  return [];
}

/** Returns the element that receives the keys for `element`, such as the input inside a widget. */
function typedPartOf(element) {
  const code = codeInputOf(element);
  if (code) return code;
  const face = faceOf(element) ?? element;
  if (face.editContext) return face;
  if (face.matches(`input, textarea, iframe, ${EDITORS}`)) return face;
  const inner = queryAll(TEXT_FIELDS, face).filter(isVisible);
  return inner.length === 1 || (inner.length && codeBoxes(inner[0]).length) ? inner[0] : null;
}

function editorIn(field) {
  return field?.localName === "iframe" ? field.contentDocument?.body : field;
}

/** The state of a box: "true", "false", "mixed", or null if the page does not give it. */
function stateOfBox(element) {
  const native = element.localName === "input" && !(element.ariaChecked && (element.role || isTickedByScript(element)));
  if (native) return element.indeterminate && !element.checked ? "mixed" : `${element.checked}`;
  return element.ariaChecked ?? element.ariaPressed ?? stateInTree(element);
}

function isTicked(element) {
  return stateOfBox(element) === "true";
}

function radiosOf(element) {
  if (element.type !== "radio") return queryAll("input[type=radio], [role=radio]", element);
  return queryAll("input[type=radio]", element.getRootNode()).filter(
    (radio) => radio.name === element.name && radio.form === element.form,
  );
}

/** Returns the value that a field, a cell or a text node shows. A checkbox gives a boolean. */
function valueOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return tidy(node.data).replace(/^:\s*/, "");
  if (node.matches("input[type=radio], [role=radiogroup]")) {
    const chosen = radiosOf(node).find(isTicked);
    return chosen ? (namesOf(chosen)[0] ?? captionBeside(chosen)) : "";
  }
  if (node.matches(TOGGLES)) return isTicked(node);
  if (isSliderHandle(node) && scaleOf(node)) return `${scaleOf(node).value}`;
  if (node.localName === "select") return tidy(shownValue(node));
  const code = isCodeInput(node) ? codeOf(node) : null;
  if (code !== null) return code;
  if (node.matches("input, textarea")) {
    const field = editorIn(typedPartOf(node)) ?? node;
    if (field !== node) return valueOf(field);
    const boxes = codeBoxes(node);
    return boxes.length ? boxes.map((box) => box.value).join("") : node.value;
  }
  if (node.isContentEditable) {
    // innerText puts an empty line between paragraphs, where a person pressed Enter only once.
    const blocks = [...node.childNodes].every((child) => child.localName === "p")
      ? [...node.children]
      : [node];
    const text = blocks.map((block) => block.innerText.replace(/\n$/, "")).join("\n");
    return text
      .replace(/\u00a0/g, " ")
      .replace(/[\u200b\ufeff]/g, "")
      .trim();
  }
  return node.matches(CELLS) ? cellText(node) : cellText(node, (part) => part.matches(HINTS));
}

/** The in-page part of `read`. Returns {value}, without a leading "name:" caption, or {problem}. */
function readValue(ref, name) {
  const node = elementOf(ref);
  if (!node) return { problem: "has left the page" };
  if (node.type === "password" || secretFields.has(node))
    return { problem: "holds a secret, which is never read", final: true };
  if (node.localName === "select" || listFaceOf(node)) return { value: tidy(choiceShown(node).join(", ")) };
  if (node.matches?.("input[role=combobox]") && !node.value) return { value: choiceShown(node)[0] ?? "" };
  // An editor draws only the lines in view, with their numbers, so the text of a box around it is not its value.
  const wraps = node.querySelector?.(CODE_EDITORS) && !textOf(node, { skip: (part) => part.matches(CODE_EDITORS) });
  const isEditor = wraps || node.matches?.(`${FIELDS}, ${CODE_EDITORS}`);
  const editor = isEditor && codeInputOf(node);
  if (editor && codeOf(editor) !== null) return { value: codeOf(editor) };
  if (editor && (!editor.isContentEditable || editor.querySelector(".cm-gap")))
    return { problem: "is a code editor that does not tell its text", final: true };
  if (editor) return { value: valueOf(editor) };
  const value = valueOf(node);
  const captioned =
    name &&
    node.matches &&
    !node.matches(`${FIELDS}, ${CELLS}`) &&
    plain(`${value}`).startsWith(`${plainName(name)}:`);
  return { value: captioned ? value.slice(value.indexOf(":", name.length - 1) + 1).trim() : value };
}

function isDateField(field) {
  if (
    field._flatpickr ||
    parentOf(field)?.closest(".date, [class*=date-editor], [class*=picker-input], [class*=datepicker]")
  )
    return true;
  return /date-?(time)?-?picker|flatpickr|hasDatepicker|\bdate(time)?\b/i.test(
    `${field.className} ${field.dataset.role} ${field.dataset.provide} ${field.dataset.toggle}`,
  );
}

function pickerOf(element, field) {
  return element._flatpickr ?? field._flatpickr ?? field.previousElementSibling?._flatpickr;
}

/** Focuses the field and selects its content. The result's `how` says by which method to enter the text. */
async function startFill(ref, secret) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  const part = typedPartOf(element);
  const handle = !part && !secret && sliderHandleIn(element);
  if (handle) return startSlide(handle);
  const first = part && (codeBoxes(part)[0] ?? editorIn(part));
  if (!first || first.matches(NOT_TYPED)) return { problem: "is not a field that takes text", final: true };
  const picker = pickerOf(element, first);
  if (isDisabled(first)) return { problem: "is disabled" };
  const modal = !part.checkVisibility() || (elementAt(...centreOf(part)) !== part && openModal());
  if (modal && !holds(modal, part) && aim(refOf(part)).problem) return aim(refOf(part));
  const { inline, left } =
    filling?.field === first ? filling : { inline: focused() === first && !first.form };
  const [before, code] = [`${valueOf(first)}`, isCodeInput(first)];
  mark();
  first.focus();
  if (first.readOnly && !picker && !isDateField(first)) return { problem: "is read-only" };
  filling = { element, field: first, inline, left, picker, before };
  entered.delete(refOf(first));
  if (secret) for (const box of [first, ...codeBoxes(first)]) secretFields.add(box);
  const boxes = codeBoxes(first).map(refOf);
  const set = PICKED_TYPES.test(first.type) || first.readOnly;
  const keyed = listensTo(first, "keydown", "keypress", "keyup") && first.localName === "input";
  const ready = code ? focused() === first : set || (await selectContent(refOf(first)));
  if (!ready) return { problem: "does not take the focus" };
  const typed = first.isContentEditable ? "rich" : keyed ? "keys" : "insert";
  return {
    ref: refOf(first),
    how: code ? "code" : set ? "set" : boxes.length ? "boxes" : typed,
    field: factsOf(first, element),
    boxes,
    type: first.type ?? "",
    scale: scaleOf(first),
    calendarFormat: picker && (picker.altInput ? picker.config.altFormat : picker.config.dateFormat),
    origin: self.origin,
    filled: !!valueOf(first),
    paragraphs: !!first.querySelector("p, div"),
  };
}

function centreOf(element) {
  const box = element.getBoundingClientRect();
  return [box.left + box.width / 2, box.top + box.height / 2];
}

async function selectContent(ref) {
  const field = elementOf(ref);
  if (!field) return false;
  field.focus();
  // Input masks place the caret from a timer, which would undo a selection made before the timer fires.
  await whenTrue(() => !awaitsTimer(20, activity.inputAt), 100);
  field.select?.();
  keepTypingIn(field);
  return field.getRootNode().activeElement === field;
}

function keepTypingIn(field) {
  typingInto = { field, until: now() + GUARD_MS };
  addEventListener("beforeinput", guardTyping, true);
}

/** Blocks text that would land in another field, because a page may move the focus at any moment. */
function guardTyping(event) {
  if (!typingInto || now() > typingInto.until || holds(typingInto.field, event.composedPath()[0])) return;
  event.preventDefault();
  event.stopImmediatePropagation();
}

function announce(element, ...types) {
  for (const type of types) element.dispatchEvent(new Event(type, { bubbles: true, composed: true }));
}

/** Sets the value by script, for fields that take no keys: native pickers and a calendar's read-only field. */
function setValue(text) {
  const { field, picker } = filling;
  if (picker)
    return picker.setDate(
      text,
      true,
      /^\d{4}-\d\d-\d\d$/.test(text) ? "Y-m-d" : picker.altInput ? picker.config.altFormat : undefined,
    );
  // React overrides the element's own setter, and would not notice a change made through it.
  Object.getOwnPropertyDescriptor(HTMLInputElement.prototype, "value").set.call(field, text);
  announce(field, "input", "change");
}

/** Blurs the field and presses outside it, to close a calendar or suggestions that would cover the next control. */
function leaveField(field) {
  field.blur();
  const outside = closest(field, `form, :is(${DIALOGS}) > *, .dropdown-menu`) ?? document.body;
  for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup"]) {
    outside.dispatchEvent(new PointerEvent(type, { bubbles: true, composed: true }));
  }
}

/** An editor copies its text to the form only after a pause, and until then Save would send the old text. */
function editorSettled() {
  return whenTrue(() => !isDrawing() && !awaitsTimer(1000, activity.inputAt), 1500);
}

/** Lets the page react to the text, as when a person leaves the field, and returns what the field then shows. */
async function endFill(how) {
  const { element, field, inline, picker, before } = filling;
  const isEditor = how === "rich" || how === "code";
  typingInto = null;
  if (how === "insert") field.dispatchEvent(new KeyboardEvent("keyup", { bubbles: true, composed: true }));
  await nextTask();
  await whenTrue(() => !awaitsTimer(20, activity.inputAt), 100);
  if (isEditor) await editorSettled();
  // Leaving the field would close a list of suggestions, or an inline editor.
  const suggests =
    field.matches("[role=combobox], [aria-autocomplete], [list], [type=search]") ||
    !isSettled() ||
    sinceMark.grew;
  const dated = picker || isDateField(field);
  const numeric =
    field.matches("[type=number], [role=spinbutton], [inputmode=decimal]") ||
    /^-?\d+[.,]\d+$/.test(field.value);
  if (dated || ((!suggests || numeric || filling.left) && !inline && !isEditor && how !== "boxes")) {
    filling.left = true;
    if (dated) leaveField(field);
    else field.blur();
    picker?.close();
    await nextTask();
    if (!dated && field.isConnected) field.focus({ preventScroll: true });
  }
  // The page computes a dependent field, such as a slug or a total, after a short pause.
  if (field.form) await whenTrue(() => !awaitsTimer(250, activity.inputAt), 400);
  await writesSent();
  const current = field.isConnected ? field : field.id && document.getElementById(field.id);
  const dates = () => [picker.input.value, ...picker.selectedDates.map((date) => picker.formatDate(date, "Y-m-d"))];
  const read = (each) => [`${valueOf(each)}`, ...(picker ? dates() : [])];
  const shown = read(current || field);
  if (how !== "boxes" && (how !== "code" || codeOf(field) !== null)) {
    const fits = (texts) => texts[0] === shown[0];
    watchEntry(field, "text", read, { before, fits, text: shown[0] }).suggests = suggests;
  }
  return { shown, gone: !current, entry: entryOf(element.isConnected ? element : field) };
}

/** Prepares for `press`. The field filled last gets the focus back, if it was blurred to close its calendar. */
function beforePress() {
  if (focused() === document.body && filling?.field.isConnected && !sinceMark.clicked) filling.field.focus();
  mark();
}

/** Returns the state of a checkbox or radio button, and starts to watch it if the state is `wanted`. */
function tickState(ref, wanted) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  const item = closest(element, TREE_ITEM);
  const box = element.matches(`${TOGGLES}, [aria-pressed]`)
    ? element
    : (element.control ?? (item ? boxOfItem(item) : queryAll(TOGGLES, element)[0]));
  if (!box) return { problem: "is not a box to tick", final: true };
  const ticked = isTicked(box);
  if (ticked === wanted) watchTick(box);
  // These boxes are not known to be clear, and a click could tick them.
  const doubt =
    stateOfBox(box) === "mixed"
      ? "is partly checked. Uncheck the boxes under it, or check it first and then uncheck it."
      : item && !stateOfBox(box) && "does not tell whether it is checked. Use click, and check the effect.";
  const [radio, field] = [roleOf(box) === "radio", factsOf(box, item && !isField(box) ? item : box)];
  return { ref: refOf(box), ticked, doubt, radio, value: box.value ?? "on", field };
}

/** Masks or unmasks the content of secret fields, for a screenshot. */
function maskSecrets(masked) {
  hidePanel(masked);
  for (const field of secretFields) {
    if (masked) field.style.setProperty("-webkit-text-security", "disc", "important");
    else field.style.removeProperty("-webkit-text-security");
  }
}

function showsPasswordField() {
  return queryAll("input[type=password]").some(isVisible);
}

expose({
  readValue,
  startFill,
  selectContent,
  setValue,
  endFill,
  beforePress,
  tickState,
  maskSecrets,
  showsPasswordField,
});

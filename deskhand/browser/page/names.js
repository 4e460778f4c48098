// Works out a control's role, the names that a person would call it by, and its description for messages.

const roleSelector = (roles) =>
  roles
    .split(" ")
    .map((role) => `[role=${role}]`)
    .join(", ");
const EDITORS = "[contenteditable]:not([contenteditable=false])";
const NOT_TYPED =
  "[type=submit], [type=button], [type=reset], [type=image], [type=checkbox], [type=radio], [type=file]";
const TEXT_FIELDS = `input:not(${NOT_TYPED}), textarea, ${EDITORS}, ${roleSelector("textbox searchbox spinbutton")}`;
const TOGGLES = `input[type=checkbox], input[type=radio], ${roleSelector("checkbox radio switch menuitemcheckbox menuitemradio")}`;
const LISTS = `select, [aria-haspopup=listbox], ${roleSelector("combobox listbox radiogroup")}`;
const PRESSABLE = `a[href], area[href], button, summary, input:is(${NOT_TYPED}), ${TOGGLES}, ${roleSelector("button link tab menuitem option treeitem")}`;
const NESTING_ITEMS = roleSelector("treeitem menuitem");
const HINTS = ".help, [class*=help-], [class*=-help], [class*=_help], .hint, .form-text";
const CONTROLS = `${PRESSABLE}, ${TEXT_FIELDS}, ${LISTS}`;

const LONGEST_CAPTION = 60;

const TAG_ROLES = {
  a: "link", area: "link", button: "button", summary: "button", textarea: "textbox", option: "option", img: "img",
  table: "table", tr: "row", td: "cell", th: "columnheader", li: "listitem", ul: "list", ol: "list", nav: "navigation",
  dialog: "dialog", form: "form", main: "main", section: "region", fieldset: "group", output: "status",
}; // prettier-ignore
const INPUT_ROLES = {
  submit: "button", button: "button", reset: "button", image: "button", file: "button", checkbox: "checkbox",
  radio: "radio", range: "slider", number: "spinbutton", search: "searchbox",
}; // prettier-ignore

function roleOf(element) {
  const tag = element.localName;
  const role = element.getAttribute("role");
  if (role) return role.split(" ")[0];
  if (tag === "input") return INPUT_ROLES[element.type] ?? "textbox";
  if (tag === "select") return element.multiple || element.size > 1 ? "listbox" : "combobox";
  if (/^h[1-6]$/.test(tag)) return "heading";
  return TAG_ROLES[tag] ?? (element.matches(EDITORS) ? "textbox" : "text");
}

/** A label's text, without the values of any fields inside it. */
function captionOf(label) {
  return textOf(label, { skip: isField, spoken: true });
}

// `element.labels` searches the whole document for each element.
const labelIndex = briefly(() =>
  Map.groupBy(queryAll("label"), (label) => label.control ?? labelledIn(byIds(label, "for")[0])),
);
const labelsIn = briefly((box) => box.querySelectorAll("label"));
const fieldsShownIn = briefly((box) => [...box.querySelectorAll(FIELDS)].filter(isVisible));
const legendIn = briefly((box) => box.querySelector(":scope > :is(legend, caption, summary)"));

/** What a label names that points to this element. A plain box around one text field stands for that field. */
function labelledIn(box) {
  const [field, another] = box && !box.matches(CONTROLS) ? box.querySelectorAll(CONTROLS) : [];
  return field && !another && field.matches(TEXT_FIELDS) && !field.matches(LISTS) ? field : box;
}

function labelsOf(element) {
  return labelIndex(document).get(element) ?? [];
}

/**
 * The names that a label gives its field. A link or button beside the caption, such as "Lost password", is no
 * part of the name. One within a sentence is: "I accept the terms". So both readings count.
 */
function namesInLabel(label) {
  if (!label.firstElementChild) return [captionOf(label)];
  const without = (selector) => textOf(label, { skip: (part) => isField(part) || part.matches(selector) });
  const [hints, controls] = [`small, ${HINTS}, [class*=required]`, "a, button, [role=link], [role=button]"];
  if (!label.querySelector(controls)) return [captionOf(label), without(hints)];
  const bare = (text) => text.replace(/\(\s*\)|\[\s*\]|[|·–—-]\s*$/g, "");
  const [whole, own] = [captionOf(label), bare(without(controls))];
  const isSentence = label.control?.matches(TOGGLES) || !whole.includes(tidy(own));
  return [...(isSentence ? [whole, own] : [own, whole]), without(hints), bare(without(`${hints}, ${controls}`))];
}

/** A label's text without a marker such as "Optional", which is an element of its own before or after it. */
function unmarkedCaption(label) {
  const whole = captionOf(label);
  const own = textOf(label, { skip: () => true }) || (label.firstElementChild ? captionOf(label.firstElementChild) : "");
  // A number tells one field from another, as in "Address 2".
  return (whole.startsWith(own) || whole.endsWith(own)) && own !== whole && !/\d/.test(whole.replace(own, "")) ? own : "";
}

/** The names that the page declares for the element, by its text, labels and attributes, the best first. */
function namesOf(element) {
  const labelled = byIds(element, "aria-labelledby").filter((label) => !holds(element, label));
  const names = [];
  let glyph = "";
  if (element.matches(BUTTON_INPUTS)) names.push(element.value || element.type);
  else if (!isField(element) && !element.matches("[role=listbox], [role=radiogroup]")) {
    const nests = element.matches(NESTING_ITEMS);
    const text = textOf(element, { skip: (part) => isField(part) || (nests && isSubList(part)) });
    names.push(text);
    if (element.firstElementChild) {
      const extra = (part) => isField(part) || part.matches("[aria-hidden=true], .badge, kbd");
      names.push(textOf(element, { skip: extra, spoken: true }));
      const icons = text ? [] : element.querySelectorAll("img[alt], svg title, [aria-label], [title]");
      for (const icon of icons)
        names.push(icon.alt ?? icon.ariaLabel ?? icon.getAttribute("title") ?? icon.textContent);
      if (!text) glyph = element.textContent;
    }
  }
  names.push(...labelsOf(element).flatMap(namesInLabel));
  names.push(labelled.map(captionOf).join(" "), ...labelled.flatMap(namesInLabel));
  // An editor names its hidden text area itself, as in "Cursor at row 1", so the page's caption comes first.
  if (element.localName === "textarea" && !names.some(Boolean) && element.closest(CODE_EDITORS))
    names.push(...[captionBeside(element)].filter((caption) => caption.length <= LONGEST_CAPTION));
  for (const name of [
    "aria-label",
    "alt",
    "title",
    "data-bs-original-title",
    "data-original-title",
    "placeholder",
    "aria-placeholder",
    "data-placeholder",
  ]) {
    names.push(element.getAttribute(name) ?? "");
  }
  return [...new Set([...names, glyph].map(tidy))].filter(Boolean);
}

/**
 * The custom dropdown that replaces a hidden field. Most libraries put it after the field, and some before.
 */
function widgetBeside(field) {
  const [before, next] = [field.previousElementSibling, field.nextElementSibling];
  const named = (box) => /select|chosen|choices|dropdown/i.test(box.className);
  const listing = (box) => box.matches(LISTS) || box.querySelector(LISTS);
  const shown = (box) => box && box.localName !== "select" && isVisible(box);
  if (field.localName === "select" && shown(next) && (listing(next) || named(next))) return next;
  // A widget that follows or contains another hidden field belongs to that field.
  const taken = () => before.previousElementSibling?.matches("select") || before.querySelector("select, [name]");
  return shown(before) && named(before) && before.querySelector("input") && !taken() ? before : null;
}

/** The element that a person sees for a control: the control itself, the widget that replaces it, or null. */
function faceOf(element) {
  const toggle = element.matches("input:is([type=checkbox], [type=radio], [type=file])");
  if (isVisible(element) && !(element.localName === "select" && element.ariaHidden === "true"))
    return element;
  const parent = parentOf(element);
  if (!parent?.checkVisibility()) return null;
  const editor = element.closest(CODE_EDITORS);
  if (editor && element.ariaHidden !== "true" && isCodeInput(element)) return isVisible(editor) ? editor : null;
  if (toggle) return labelsOf(element).find(isVisible) ?? null;
  const next = element.nextElementSibling;
  if (element.localName === "select")
    return widgetBeside(element) ?? parent.closest(".choices, [role=combobox], .dropdown");
  if (!element.matches("textarea, input")) return null;
  // A combobox may keep only a tiny input for the focus, inside the label that a person clicks.
  const around = element.role === "combobox" && element.checkVisibility() && element.closest("label");
  if (around && isVisible(around)) return around;
  const widget = element.localName === "input" && widgetBeside(element);
  if (widget && labelsOf(element).length) return widget;
  if (
    element.type === "hidden" &&
    element.classList.length &&
    next?.matches("input") &&
    !next.name &&
    isVisible(next)
  )
    return next;
  if (siblingsOf(element).some((other) => other.matches("textarea, input"))) return null;
  const editors = [...parent.querySelectorAll(`${EDITORS}, iframe`)].filter(isVisible);
  return editors.length === 1 ? editors[0] : null;
}

/** The text beside a field that has no label tied to it: in the cell, term or element before it. */
function captionBeside(element) {
  const box = element.matches(TOGGLES) && element.nextSibling;
  const after = box && tidy(box.textContent) ? box : box && element.nextElementSibling;
  if (after && !after.matches?.(CONTROLS) && tidy(after.textContent)) return tidy(after.textContent);
  const others = (node) =>
    [node, ...(node.querySelectorAll?.(FIELDS) ?? [])].some((at) => at.matches?.(FIELDS) && isVisible(at));
  // A code editor's line numbers come before its field, and are no caption.
  for (const at of lineage(element.closest(CODE_EDITORS) ?? element).take(7)) {
    if (at === document.body) break;
    for (let before = at.previousSibling; before; before = before.previousSibling) {
      if (others(before)) return "";
      if (
        before.nodeType === Node.ELEMENT_NODE &&
        (!isVisible(before) ||
          before.matches(
            "[role=toolbar], [class*=toolbar i], [class*=placeholder i], [class*=singleValue], [class*=multiValue]",
          ))
      )
        continue;
      const text =
        before.nodeType === Node.TEXT_NODE
          ? tidy(before.data)
          : before.nodeType === Node.ELEMENT_NODE
            ? captionOf(before)
            : "";
      if (/[\p{L}\p{N}]/u.test(text)) return before.control && isVisible(before.control) ? "" : text;
    }
  }
  return "";
}

/** The label of a box that has only this text field and lists, as in "Name: [contains] [____]". */
function sharedCaption(element) {
  if (!element.matches(TEXT_FIELDS)) return "";
  const box = lineage(parentOf(element))
    .take(3)
    .find((at) => labelsIn(at).length);
  const [label, another] = box ? labelsIn(box) : [];
  if (!label || another || label.control) return "";
  if (!fieldsShownIn(box).every((field) => field === element || field.matches(LISTS))) return "";
  return label.compareDocumentPosition(element) & Node.DOCUMENT_POSITION_FOLLOWING ? captionOf(label) : "";
}

/** The heading of a table's row that has only this text field and lists, as in "City | [NULL] | [____]". */
function rowCaption(element) {
  const row = element.matches(TEXT_FIELDS) && closest(element, "tr");
  const [heading, another] = row ? row.querySelectorAll(":scope > th") : [];
  if (!heading || another || heading !== row.cells[0] || holds(heading, element)) return "";
  return fieldsShownIn(row).every((field) => field === element || field.matches(LISTS)) ? captionOf(heading) : "";
}

/** What a list shows until something is chosen, such as "Select action". */
function promptsOf(list) {
  if (list.localName === "select") return list.options[0]?.value === "" ? [list.options[0].label] : [];
  const prompts = ownersOf(list).flatMap((box) => [...box.querySelectorAll(PROMPTS)]);
  return prompts.map((prompt) => textOf(prompt));
}

/** The names of a container, from its legend, caption, summary or ARIA label. */
function headingOf(box) {
  const heading = legendIn(box);
  return [
    heading && captionOf(heading),
    box.ariaLabel,
    byIds(box, "aria-labelledby").map(captionOf).join(" "),
  ].filter(Boolean);
}

/** The names that an element has from its surroundings: its group's legend, the caption beside it, and a part of its label. */
function looseNamesOf(element) {
  if (element.matches(TOGGLES) && closest(parentOf(element), TREE_ITEM)) return namesInTree(element);
  const group = closest(parentOf(element), "fieldset, [role=group], [role=radiogroup]");
  const host = element.getRootNode().host;
  const names = [...(group ? headingOf(group) : []), host?.getAttribute("label"), host?.ariaLabel];
  const saysSomething = (label) => captionOf(label) || label.querySelector("img")?.alt;
  if (!labelsOf(element).some(saysSomething)) names.push(captionBeside(element) || sharedCaption(element), rowCaption(element));
  if (!element.matches(TOGGLES)) names.push(...labelsOf(element).map(unmarkedCaption));
  return names.filter(Boolean);
}

/** Describes an element for a message, such as `link "Edit" in row 12001 | Ada | Open`. */
function describe(element) {
  const name = namesOf(element)[0] ?? (isField(element) ? looseNamesOf(element)[0] : "");
  const row = closest(parentOf(element), "tr, [role=row]");
  const section = closest(parentOf(element), `${DIALOGS}, fieldset, section, form, nav`);
  const title =
    section && [...headingOf(section), section.querySelector("h1, h2, h3, h4")?.textContent].find(Boolean);
  const cells = row && describeRow([...row.children]);
  const place = cells
    ? ` in row ${cells}`
    : title
      ? ` in "${shorten(tidy(title))}"`
      : "";
  return `${roleOf(element)}${name ? ` "${shorten(name)}"` : ""}${place}`;
}

function describeRow(cells) {
  return shorten(
    cells
      .map((cell) => textOf(cell))
      .filter(Boolean)
      .join(" | "),
    120,
  );
}

// Writes each control of the page map as a token such as `[a7 button "Save"]`, and decides which text is visible.

const MAP_OPTIONS = 8;
const MAP_LOOSE_NAME = 40; // A longer text beside a field is prose, and is in the map already.
const WRITING_BUTTONS = /^(save|submit changes|delete|remove|create|add|update|publish|unpublish|send|pay|refund|transfer|approve|reject|archive|upload|invite|log ?out|sign ?out)\b(?!.*(filter|search|column|view))/i;
const WRITING_LINKS = /^(add|delete|remove|log ?out|sign ?out|change password)\b(?![-.])/i;

/**
 * Escapes page text so that it cannot pass for a control's token, and shortens it. The cut is between words,
 * because the scrubber would not recognize a part of a secret.
 */
function mapText(text, most) {
  const whole = text.replace(/\s+/g, " ").replace(/[\u{e0000}-\u{e007f}]/gu, "").replace(/\[(?=[a-z]+\d+[ \]])/g, "(");
  return whole.length > most ? `${whole.slice(0, whole.lastIndexOf(" ", most) + 1)}…` : whole;
}

function isHiddenFromView(element, style) {
  if (style.display === "none" || style.contentVisibility === "hidden" || isTuckedAway(element, style)) return true;
  if (element.matches("i, span, mat-icon") && ICON_FONTS.test(style.fontFamily)) return true;
  if (/^(inset\((50|100)%|circle\(0)/.test(style.clipPath) || style.clip === "rect(0px, 0px, 0px, 0px)" || /^matrix\(0, 0, 0, |^opacity\(0\)/.test(`${style.transform}`) || style.filter === "opacity(0)") return true;
  if (/^(inline|contents)$/.test(style.display) || element === document.body) return false;
  return (style.overflowY !== "visible" && element.offsetHeight <= 1) || (style.overflowX !== "visible" && element.offsetWidth <= 1);
}

function channelsOf(colour) {
  const [red, green, blue, alpha = 1] = colour.startsWith("rgb") ? colour.match(/[\d.]+/g).map(Number) : [];
  return red === undefined ? null : { rgb: [red, green, blue], alpha };
}

/** Whether the text has the colour of its background. Over a picture or another layer, the answer is false. */
function blendsIn(element, style) {
  const colour = channelsOf(style.webkitTextFillColor);
  if (!colour || element instanceof SVGElement) return false;
  if (colour.alpha < 0.1) return style.backgroundClip !== "text";
  const near = (rgb) => rgb.every((channel, at) => Math.abs(channel - colour.rgb[at]) < 16);
  for (const at of lineage(element)) {
    const { backgroundColor, backgroundImage } = at === element ? style : getComputedStyle(at);
    const background = channelsOf(backgroundColor);
    if (backgroundImage !== "none" || !background || (background.alpha > 0.1 && background.alpha < 0.9)) return false;
    if (background.alpha >= 0.9) return near(background.rgb) && !isOverLayer(element);
  }
  return !/dark/.test(style.colorScheme) && near([255, 255, 255]) && !isOverLayer(element);
}

function isOverLayer(element) {
  const painted = (style) => style.backgroundImage !== "none" || channelsOf(style.backgroundColor)?.alpha !== 0;
  const others = document.elementsFromPoint(...centreOf(element)).filter((other) => !holds(other, element));
  return others.some((other) => other.matches("img, video, canvas") || painted(getComputedStyle(other)));
}

function isLegible(element, style) {
  if (style.visibility !== "visible" || parseFloat(style.fontSize) < 5 || parseFloat(style.textIndent) < -500) return false;
  return !isOffThePage(element) && !blendsIn(element, style);
}

/** Whether the element lies above or left of the page, and no scrolled box explains that. */
function isOffThePage(element) {
  const box = element.getBoundingClientRect();
  const beyond = (box.right + scrollX < 0 && document.dir !== "rtl") || box.bottom + scrollY < 0;
  return beyond && !lineage(element).some((at) => at !== document.documentElement && (at.scrollLeft || at.scrollTop));
}

/** Whether the element reacts to the pointer although it is not a control. */
function reactsAlone(element, style, outer) {
  if (element.matches("html, body, label, label *") || element.closest("svg *")) return false;
  const points = /pointer|move|grab/.test(style.cursor) && outer?.cursor !== style.cursor;
  return points || isDragHandle(element) || element.matches("[onclick]") || (element.childElementCount < 3 && listensTo(element, "click"));
}

/** Whether a click on the element could mean nothing but a click on something inside it that is mapped too. */
function isMereWrapper(element, style) {
  if (element.matches("tr, [role=row], a[href], button, [aria-expanded]") || isDragHandle(element)) return false;
  if (element.querySelector("nav, main, [role=navigation], [role=main]")) return true;
  if (!textOf(element, { skip: (part) => part !== element && part.matches(CONTROLS) })) return true;
  if (element.matches(CONTROLS)) return false;
  const [inner, ...others] = element.querySelectorAll(CONTROLS);
  if (inner?.role === "combobox" && !others.length && element.offsetHeight < 60) return true;
  const child = element.firstElementChild;
  return child?.textContent === element.textContent && !!handleToken(child, getComputedStyle(child), style);
}

/** Returns the token that goes before a row or card that is clickable as a whole, or "". */
function handleToken(element, style, outer) {
  const whole = element.matches(CONTROLS) || (reactsAlone(element, style, outer) && (style.cursor !== "auto" || element.matches("tr, [onclick]") || (listensTo(element, "click") && element.textContent.length < 200 && isMoreThanAName(element))));
  const named = whole && !element.matches("[role=listbox], [role=radiogroup]") && isVisible(element) && textOf(element) && !isMereWrapper(element, style);
  return named ? `[${refOf(element)} ${element.matches(CONTROLS) ? roleOf(element) : "clickable"}] ` : "";
}

/**
 * Returns a token such as `[a7 textbox "Note" ="Late" required]`, "" for a hidden control, or null for a
 * non-control.
 */
function controlToken(element, style, outer, mapping) {
  const code = element.matches(CODE_EDITORS) && isVisible(element) && codeInputOf(element);
  if (code) return editorToken(code, mapping);
  if (isPhantomField(element, style)) return "";
  const native = element.matches("input, select, textarea");
  const field = native || element.matches(`${EDITORS}, ${roleSelector("textbox searchbox spinbutton combobox")}`);
  if (!field) {
    const declared = element.matches(`${PRESSABLE}, [aria-haspopup=listbox]`);
    if (!declared && (element.matches(`tr, [role=row], ${TABLES}`) || !reactsAlone(element, style, outer))) return null;
    if (element.querySelector(CONTROLS) || element.shadowRoot?.querySelector(CONTROLS) || element.textContent.trim().length > 200 && textOf(element).length > 100) return null;
    if (!declared && isMoreThanAName(element)) return null;
  }
  const face = faceOf(element);
  if (!face) return field ? "" : null;
  if (!field && isOffThePage(face)) return "";
  if (face !== element && face.localName !== "label") mapping.drawn.add(face);
  const role = mapRole(element, style);
  const bare = !field && !element.matches(CONTROLS);
  const scale = role === "slider" ? scaleOf(element) : null;
  const given = mapName(element, role, field, style);
  const pictured = !given && !scale && role !== "checkbox" && (!field || role === "button");
  const { icon, guess: guessed } = pictured ? guessName(element) : {};
  const address = pictured && !icon && mapText(element.getAttribute("href")?.split("?")[0] ?? "", 100).replaceAll('"', "'");
  const appearance = pictured && !icon && !address && !field && !element.matches(TOGGLES) ? appearanceOf(element, style) : null;
  if (bare && !given && !icon && !address && appearance === null && role !== "slider") return null;
  // A real address says more than a class or an id does.
  const guess = /^(#|javascript:|$)/.test(address || "") && guessed;
  const name = given || guess || address || "";
  const pointing = bare && !scale ? [role !== "clickable" && !appearance && positionText(element), ...pointerStates(element, role)] : [];
  const words = field && role !== "button" || element.matches(TOGGLES) ? "" : (name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
  // A link in a table may be a record's name, which is data.
  const isData = role === "link" && closest(element, CELLS) && (name.includes(" ") || /^billing/.test(words));
  if (mapping.hidden.some((pattern) => pattern.test(words)) || (!mapping.mayWrite && role === "link" && WRITING_LINKS.test(name))) return isData ? name : "";
  if (!mapping.mayWrite && (role === "file" || (role === "button" && WRITING_BUTTONS.test(name)))) return "";
  mapping.controls.push(element);
  return `[${[refOf(element), (role !== "link" || !name) && role, name && `"${name}"${guess ? "?" : ""}`, appearance, ...pointing, ...(scale ? sliderStates(element, scale) : mapStates(element, role, field, mapping))].filter(Boolean).join(" ")}]`;
}

/** Returns one token for a whole code editor, without its line numbers and its hidden text area. */
function editorToken(input, mapping) {
  mapping.controls.push(input);
  const name = mapName(input, "textbox", true, getComputedStyle(input));
  const text = secretFields.has(input) ? null : (codeOf(input) ?? textOf(input.closest(CODE_EDITORS)));
  const value = text === null ? "filled" : text && `="${mapText(text, mapping.unfold ? Infinity : MAP_TEXT)}"`;
  return `[${[refOf(input), "textbox", name && `"${name}"`, "code editor", value, input.readOnly && "readonly"].filter(Boolean).join(" ")}]`;
}

/** Whether this is a text field that only the page uses, to measure text, to hold the focus or to copy from. */
function isPhantomField(element, style) {
  if (!element.matches(`input:not(${NOT_TYPED}), textarea`) || element.role === "combobox" || faceOf(element) !== element) return false;
  const isUnseen = Number(style.opacity) < 0.1 || isOffThePage(element) || element.offsetWidth < 3 || element.offsetHeight < 3;
  return isUnseen && !labelsOf(element).some(isVisible) && (!namesOf(element).length || element.tabIndex < 0);
}

function mapRole(element, style) {
  if (element.localName === "select") return "select";
  if (element.localName === "input" && /^(password|file)$/.test(element.type)) return element.type;
  const role = roleOf(element);
  if (role === "combobox") return "select";
  if (role === "spinbutton") return "textbox";
  if (element.matches(CONTROLS)) return /^(presentation|none)$/.test(role) ? (TAG_ROLES[element.localName] ?? role) : role;
  return isSliderHandle(element) ? "slider" : isDragHandle(element) || /move|grab/.test(style.cursor) ? "draggable" : "clickable";
}

function mapName(element, role, field, style) {
  // A row's checkbox needs no name, since the row shows which record it selects.
  if (role === "checkbox" && closest(element, CELLS)?.textContent.trim() === "" && !closest(element, "thead")) return "";
  const unseen = (part) => !isLegible(part, getComputedStyle(part)) && !part.firstElementChild;
  const own = field || role === "slider" || !element.textContent.trim() ? "" : textOf(element, { skip: unseen });
  if (own && !element.firstElementChild && !isLegible(element, style) && own.length > 30) return "";
  const worded = (text) => /[\p{L}\p{N}]/u.test(text);
  // A handle often shows its value, which is no name.
  const telling = (text) => (role === "slider" ? /\p{L}/u.test(text) : worded(text));
  let name = worded(own) ? own : (namesOf(element).find(telling) ?? (own || (field || role === "slider" || element.matches(TOGGLES) ? looseNamesOf(element).findLast((loose) => loose.length <= MAP_LOOSE_NAME) : "")));
  // A bare number gets the control's other name, unless that is only its column's heading.
  const isColumn = (other) => byIds(element, "aria-labelledby").some((label) => closest(label, "th, [role=columnheader]") && tidy(captionOf(label)) === other);
  if (role !== "link" && /^\d+$/.test(name)) name = [name, namesOf(element).find((other) => /\p{L}/u.test(other) && !isColumn(other))].filter(Boolean).join(" ");
  if (!name && field) name = labelsOf(element)[0]?.querySelector("img")?.alt || element.name;
  return mapText(tidy(name ?? "").replace(/[\s:*]+$/, "") || (name ?? ""), 100).replaceAll('"', "'");
}

/** Returns the name of a cell's icon, for a cell that says yes or no with only an icon. */
function pictureIn(cell) {
  const icon = !cell.querySelector(CONTROLS) && !cell.textContent.trim() && cell.querySelector("i, svg, img, [class*=icon]");
  const name = icon && isVisible(icon) && (icon.ariaLabel ?? icon.getAttribute("title") ?? iconName(icon));
  return name ? `(${mapText(name, 40)})` : "";
}

function mapStates(element, role, field, mapping) {
  const quote = (text) => `"${mapText(text, mapping.unfold ? Infinity : 200)}"`;
  const states = [];
  if (element.matches(TOGGLES)) states.push(isTicked(element) && "checked");
  else if (role === "password" || secretFields.has(element)) states.push(element.value && "filled");
  else if (role === "file") states.push(element.files.length && `=${quote([...element.files].map((file) => file.name).join(", "))}`);
  else if (field && role !== "button") {
    const value = `${readValue(refOf(element)).value ?? ""}`;
    states.push(value && `=${quote(value)}`, PICKED_TYPES.test(element.type) && element.type, element.readOnly && "readonly");
  }
  if (element.localName === "select") {
    const options = [...element.options].filter((option) => !option.hidden && !option.selected && option.value).map((option) => mapText(tidy(option.label), 60));
    const shown = mapping.unfold ? options : options.slice(0, MAP_OPTIONS);
    states.push(element.multiple && "multiple", shown.length && `or ${shown.join("|")}${options.length > shown.length ? `|+${options.length - shown.length} more` : ""}`);
  }
  const expanded = element.localName === "summary" ? `${element.parentElement.open}` : field ? null : element.ariaExpanded;
  states.push({ true: "open", false: "closed" }[expanded], (element.ariaSelected === "true" || element.ariaPressed === "true") && "selected");
  states.push(field && (element.required || element.ariaRequired === "true") && !element.value && "required", field && isInvalid(element) && "invalid", isDisabled(element) && "disabled");
  return states;
}

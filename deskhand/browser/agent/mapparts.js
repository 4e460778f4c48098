// The parts of a page map: which text a person can see, and how a control is written.

const MAP_OPTIONS = 8;
const MAP_LOOSE_NAME = 40; // A longer text beside a field is prose, and is in the map already.
const WRITING_BUTTONS = /^(save|submit changes|delete|remove|create|add|update|publish|unpublish|send|pay|refund|transfer|approve|reject|archive|upload|invite|log ?out|sign ?out)\b(?!.*(filter|search|column|view))/i;
const WRITING_LINKS = /^(add|delete|remove|log ?out|sign ?out|change password)\b(?![-.])/i;

/** Page text cannot pass for a control. It is cut between words, so that no part of a secret escapes the scrubber. */
function mapText(text, most) {
  const whole = text.replace(/\s+/g, " ").replace(/[\u{e0000}-\u{e007f}]/gu, "").replace(/\[(?=[a-z]+\d+[ \]])/g, "(");
  return whole.length > most ? `${whole.slice(0, whole.lastIndexOf(" ", most) + 1)}…` : whole;
}

function isOutOfSight(element, style) {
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

/** Whether the text has the colour of what is behind it. Over a picture or a positioned layer, that is not known. */
function blendsIn(element, style) {
  const ink = channelsOf(style.webkitTextFillColor);
  if (!ink || element instanceof SVGElement) return false;
  if (ink.alpha < 0.1) return style.backgroundClip !== "text";
  const near = (rgb) => rgb.every((channel, at) => Math.abs(channel - ink.rgb[at]) < 16);
  for (const at of lineage(element)) {
    const { backgroundColor, backgroundImage } = at === element ? style : getComputedStyle(at);
    const paper = channelsOf(backgroundColor);
    if (backgroundImage !== "none" || !paper || (paper.alpha > 0.1 && paper.alpha < 0.9)) return false;
    if (paper.alpha >= 0.9) return near(paper.rgb) && !isOverLayer(element);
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

/** What is above or left of the page can be reached only inside a box that has been scrolled. */
function isOffThePage(element) {
  const box = element.getBoundingClientRect();
  const beyond = (box.right + scrollX < 0 && document.dir !== "rtl") || box.bottom + scrollY < 0;
  return beyond && !lineage(element).some((at) => at !== document.documentElement && (at.scrollLeft || at.scrollTop));
}

/** Something that reacts to the pointer though it is no control. */
function reactsAlone(element, style, outer) {
  if (element.matches("html, body, label, label *") || element.closest("svg *")) return false;
  const points = /pointer|move|grab/.test(style.cursor) && outer?.cursor !== style.cursor;
  return points || isGrip(element) || element.matches("[onclick]") || (element.childElementCount < 3 && listensTo(element, "click"));
}

/** The mark before a row or a card that can be clicked as a whole, and that holds more than a name. */
function handleToken(element, style, outer) {
  const whole = element.matches(CONTROLS) || (reactsAlone(element, style, outer) && (style.cursor !== "auto" || element.matches("tr, [onclick]") || (listensTo(element, "click") && element.textContent.length < 200 && isMoreThanAName(element))));
  const named = whole && !element.matches("[role=listbox], [role=radiogroup]") && isVisible(element) && textOf(element);
  return named ? `[${refOf(element)} ${element.matches(CONTROLS) ? roleOf(element) : "clickable"}] ` : "";
}

/** `[a7 textbox "Note" ="Late" required]`; nothing for a control that is not shown; null for what is not one. */
function controlToken(element, style, outer, how) {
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
  if (face !== element && face.localName !== "label") how.drawn.add(face);
  const role = mapRole(element, style);
  const bare = !field && !element.matches(CONTROLS);
  const scale = role === "slider" ? scaleOf(element) : null;
  const given = mapName(element, role, field, style);
  const pictured = !given && !scale && role !== "checkbox" && (!field || role === "button");
  const icon = pictured && iconName(element);
  const address = pictured && !icon && mapText(element.getAttribute("href")?.split("?")[0] ?? "", 100).replaceAll('"', "'");
  const looks = pictured && !icon && !address && !field && !element.matches(TOGGLES) ? looksOf(element, style) : null;
  if (bare && !given && !icon && !address && looks === null && role !== "slider") return null;
  const guess = icon || (pictured && /^(#|javascript:|$)/.test(address) && actionName(element));
  const name = given || guess || address || "";
  const pointing = bare && !scale ? [role !== "clickable" && !looks && spotOf(element), ...pointerStates(element, role)] : [];
  const words = field && role !== "button" || element.matches(TOGGLES) ? "" : (name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
  // A link in a table may be a record's name, which is data.
  const isData = role === "link" && closest(element, CELLS) && (name.includes(" ") || /^billing/.test(words));
  if (how.hidden.some((pattern) => pattern.test(words)) || (!how.mayWrite && role === "link" && WRITING_LINKS.test(name))) return isData ? name : "";
  if (!how.mayWrite && (role === "file" || (role === "button" && WRITING_BUTTONS.test(name)))) return "";
  return `[${[refOf(element), (role !== "link" || !name) && role, name && `"${name}"${guess ? "?" : ""}`, looks, ...pointing, ...(scale ? sliderStates(element, scale) : mapStates(element, role, field, how))].filter(Boolean).join(" ")}]`;
}

function mapRole(element, style) {
  if (element.localName === "select") return "select";
  if (element.localName === "input" && /^(password|file)$/.test(element.type)) return element.type;
  const role = roleOf(element);
  if (role === "combobox") return "select";
  if (role === "spinbutton") return "textbox";
  if (element.matches(CONTROLS)) return /^(presentation|none)$/.test(role) ? (TAG_ROLES[element.localName] ?? role) : role;
  return isSliderGrip(element) ? "slider" : isGrip(element) || /move|grab/.test(style.cursor) ? "draggable" : "clickable";
}

function mapName(element, role, field, style) {
  // The row says which record a box in it is for.
  if (role === "checkbox" && closest(element, CELLS)?.textContent.trim() === "" && !closest(element, "thead")) return "";
  const unseen = (part) => !isLegible(part, getComputedStyle(part)) && !part.firstElementChild;
  const own = field || role === "slider" || !element.textContent.trim() ? "" : textOf(element, { skip: unseen });
  if (own && !element.firstElementChild && !isLegible(element, style) && own.length > 30) return "";
  const worded = (text) => /[\p{L}\p{N}]/u.test(text);
  // A handle often shows its value, which is no name.
  const telling = (text) => (role === "slider" ? /\p{L}/u.test(text) : worded(text));
  let name = worded(own) ? own : (namesOf(element).find(telling) ?? (own || (field || role === "slider" || element.matches(TOGGLES) ? looseNamesOf(element).findLast((loose) => loose.length <= MAP_LOOSE_NAME) : "")));
  if (role !== "link" && /^\d+$/.test(name)) name = [name, namesOf(element).find((other) => /\p{L}/u.test(other))].filter(Boolean).join(" ");
  if (!name && field) name = labelsOf(element)[0]?.querySelector("img")?.alt || element.name;
  return mapText(tidy(name ?? "").replace(/[\s:*]+$/, "") || (name ?? ""), 100).replaceAll('"', "'");
}

/** A cell may say yes or no with nothing but an icon. */
function pictureIn(cell) {
  const icon = !cell.querySelector(CONTROLS) && !cell.textContent.trim() && cell.querySelector("i, svg, img, [class*=icon]");
  const name = icon && isVisible(icon) && (icon.ariaLabel ?? icon.getAttribute("title") ?? iconName(icon));
  return name ? `(${mapText(name, 40)})` : "";
}

function mapStates(element, role, field, how) {
  const quote = (text) => `"${mapText(text, how.unfold ? Infinity : 200)}"`;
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
    const shown = how.unfold ? options : options.slice(0, MAP_OPTIONS);
    states.push(element.multiple && "multiple", shown.length && `or ${shown.join("|")}${options.length > shown.length ? `|+${options.length - shown.length} more` : ""}`);
  }
  const expanded = element.localName === "summary" ? `${element.parentElement.open}` : field ? null : element.ariaExpanded;
  states.push({ true: "open", false: "closed" }[expanded], (element.ariaSelected === "true" || element.ariaPressed === "true") && "selected");
  states.push(field && (element.required || element.ariaRequired === "true") && !element.value && "required", field && isInvalid(element) && "invalid", isDisabled(element) && "disabled");
  return states;
}

// Finds and chooses options in native lists, radio groups and the popups of custom lists.

const OPTIONS = "[role=option], [role=menuitem], [role=menuitemradio], [role=treeitem]";
const PROMPTS = "[class*=placeholder]:not([class*=selected]), [class*=placeholder][class*=transparent]";
const MOST_OPTIONS = 2000;
let choosing = null;

/** Returns the items that have this text. An exact match is preferred to a normalized one. */
function withText(items, text, textsOf) {
  const texts = items.map((item) => textsOf(item));
  for (const form of [tidy, plain, plainName]) {
    const wanted = form(text);
    const found = items.filter((_, at) => texts[at].some((own) => form(own) === wanted));
    if (found.length) return found;
  }
  return [];
}

/** Returns the texts of the chips that a multi-select shows beside its input, each with a remove button. */
function chipsOf(field) {
  if (field.localName !== "input") return [];
  const crosses = "[class*=remove i], [class*=close i], [class*=deleteIcon]";
  const box = lineage(parentOf(field))
    .take(3)
    .find((at) => at.querySelector(crosses) && fieldsShownIn(at).length === 1);
  return [...(box?.querySelectorAll(crosses) ?? [])]
    .filter((cross) => isVisible(cross) && !holds(parentOf(cross), field) && !closest(cross, OPTIONS))
    .map((cross) => textOf(parentOf(cross), { skip: (part) => part === cross }));
}

/** Begins `select`. The result's `how` is the method to use. For a native list or radio group, it has the option. */
function startSelect(ref, text) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  if (isDisabled(element)) return { problem: "is disabled" };
  const face = faceOf(element) ?? element;
  const offer = (how, items, textsOf) => {
    const found = withText(items, text, textsOf);
    const values = new Set(found.map((item) => item.value ?? item));
    if (values.size !== 1)
      return {
        how,
        count: values.size,
        offered: items.slice(0, MOST_OPTIONS).map((item) => textsOf(item)[0] ?? ""),
      };
    if (isDisabled(found[0])) return { problem: `has "${text}" disabled` };
    const field = factsOf(how === "radio" ? found[0] : element);
    return { how, count: 1, option: refOf(found[0]), value: found[0].value, field };
  };
  if (element.localName === "select" && face === element) {
    const modal = elementAt(...centreOf(element)) !== element && openModal();
    if (modal && !holds(modal, element) && aim(ref).problem) return aim(ref);
    return offer(
      "native",
      [...element.options].filter((option) => !option.hidden),
      (option) => [option.label],
    );
  }
  if (element.matches("input[type=radio], [role=radiogroup]")) {
    return offer("radio", radiosOf(element), (radio) =>
      namesOf(radio).length ? namesOf(radio) : [captionBeside(radio)],
    );
  }
  const fields = new Set(queryAll(TEXT_FIELDS).filter(isVisible));
  choosing = { element, face, before: visibleTextNodes(), fields, scroller: null, shown: choiceShown(element)[0] };
  const chosen =
    withText(element.localName === "select" ? labelsChosen(element) : chipsOf(element), text, (own) => [own])
      .length > 0;
  // A multi-select stays open after a choice, so its options are already visible.
  for (const popup of byIds(element, "aria-controls").map(parentOf))
    if (element.ariaExpanded === "true" && !holds(popup, element))
      for (const node of choosing.before.keys()) if (holds(popup, node)) choosing.before.delete(node);
  if (chosen) watchChoice(text);
  return {
    how: chosen ? "chosen" : "custom",
    field: factsOf(element),
    open:
      element.role === "listbox" ||
      [element, ...face.querySelectorAll("[role=combobox]")].some(
        (box) => box.ariaExpanded === "true" && box.checkVisibility(),
      ),
  };
}

async function chooseNative(ref) {
  const option = elementOf(ref);
  const list = option?.closest("select");
  if (!list) return { shown: null };
  mark();
  list.focus();
  const before = list.selectedOptions[0]?.label;
  const fields = new Set(queryAll(FIELDS).filter(isVisible));
  if (!option.selected) {
    option.selected = true;
    announce(list, "input", "change");
  }
  const { label } = option;
  await nextTask();
  await writesSent();
  const kept = !list.isConnected || [...list.selectedOptions].some((selected) => selected.label === label);
  if (kept) watchList(list, label, before);
  else entered.delete(refOf(list));
  // A list such as "Add a filter" shows its prompt again once it has added the chosen field.
  const added = () => !list.value && queryAll(FIELDS).some((field) => !fields.has(field) && isVisible(field));
  return { shown: kept || added() ? null : shownValue(list), entry: entryOf(list) };
}

/** Returns the options of the open popup: by ARIA role, or else the text that has appeared since the click. */
function openOptions() {
  const { element, face, before } = choosing;
  const owners = [element, focused(), ...face.querySelectorAll("[aria-controls], [aria-owns]")].filter(
    Boolean,
  );
  const popups = owners.flatMap((owner) => [...byIds(owner, "aria-controls"), ...byIds(owner, "aria-owns")]);
  if (element.role === "listbox") popups.push(element);
  const owned = [...new Set(select(OPTIONS, popups))].filter(isVisible);
  if (owned.length) return owned;
  const fresh = [...visibleTextNodes().keys()].filter((node) => !before.has(node)).map(parentOf);
  const declared = fresh
    .map((part) => closest(part, OPTIONS))
    .filter((option) => option && isVisible(option));
  const undeclared = () =>
    fresh
      .filter((part) => !closest(part, "[aria-live], [role=status], [role=log]"))
      .map((part) => (part.matches("b, strong, em, mark") ? parentOf(part) : part));
  return [...new Set(declared.length ? declared : undeclared())].filter(isVisible);
}

function optionTexts(option) {
  return [
    textOf(option),
    option.ariaLabel ?? "",
    ...(option.children.length > 1 ? [textOf(option.firstElementChild)] : []),
  ];
}

/** Whether a multi-select shows a tick on the option. aria-selected is ignored, as it can mean highlighted. */
function isOptionTicked(option) {
  const others = openOptions().filter((other) => !holds(option, other));
  const own = lineage(option)
    .take(4)
    .filter((at) => !holds(at, choosing.face) && !at.matches("[role=listbox], [role=menu]"))
    .filter((at) => at.matches(`a, li, label, ${OPTIONS}`) || !others.some((other) => holds(at, other)));
  return own.some(
    (at) =>
      at.ariaChecked === "true" ||
      at.matches(".checked, .is-checked") ||
      [...at.querySelectorAll(TOGGLES)].map(isTicked).join() === "true",
  );
}

/** Whether the option is in a single-choice list, where clicking an already chosen option is harmless. */
function isSoleChoice(option) {
  const entry = closest(option, `li, label, ${OPTIONS}`) ?? option;
  if (entry.role === "menuitemradio" || entry.querySelector("[type=radio], [role=radio]")) return true;
  return (
    entry.role === "option" && !closest(entry, "[aria-multiselectable=true]") && !entry.querySelector(TOGGLES)
  );
}

function optionsNamed(options, text) {
  const whole = withText(options, text, (option) => optionTexts(option).slice(0, 2));
  return innermost(whole.length ? whole : withText(options, text, optionTexts));
}

/** Whether an entry of a list is marked as one to choose. A notice such as "Searching…" is not. */
function isChoice(option) {
  return option.matches(OPTIONS) && !option.hasAttribute("aria-live") && !isDisabled(option);
}

/** Looks for the option in the open popup, and also returns the options on offer. */
async function findOption(text) {
  if (!choosing) return { problem: "led to another page, and opened no list", final: true };
  const loaded = await whenTrue(
    () => !awaitsRequest(LONG_POLL_MS) && !isDrawing() && !awaitsTimer(1000, activity.inputAt),
    choosing.typed ? 100 : 0,
  );
  const options = openOptions();
  const found = optionsNamed(options, text);
  const opening = !found.length && document.getAnimations().some(isPlaying);
  return {
    loaded: loaded && !opening,
    searches: !!searchBox(),
    count: found.length,
    option: found[0] && refOf(found[0]),
    ticked: found.length === 1 && !isSoleChoice(found[0]) && isOptionTicked(found[0]),
    offered: options.slice(0, MOST_OPTIONS).map((option) => textOf(option)),
    choices: options.slice(0, MOST_OPTIONS).filter(isChoice).map((option) => textOf(option)),
  };
}

function searchBox() {
  const usable = (field) =>
    field?.matches(TEXT_FIELDS) && !field.readOnly && (field === focused() || isShowing(field));
  const popup = byIds(
    choosing.face.querySelector("[aria-owns], [aria-controls]") ?? choosing.element,
    "aria-controls",
  )[0];
  const nearby = [choosing.face, popup?.parentElement?.parentElement].flatMap((box) =>
    box && box !== document.body ? select(TEXT_FIELDS, [box]) : [],
  );
  const fresh = queryAll(TEXT_FIELDS).filter((field) => !choosing.fields.has(field) && isVisible(field));
  const modal = fresh.length ? openModal() : null;
  // A picker that opens as a dialog may leave the focus in the field behind it.
  const inPicker = modal && !holds(modal, choosing.face) ? fresh.filter((field) => holds(modal, field)) : [];
  const filters = fresh.filter(
    (field) => roleOf(field) === "searchbox" || namesOf(field).some((name) => /search|filter/i.test(name)),
  );
  const boxes = inPicker.length ? [focused(), ...filters, ...inPicker] : [focused(), ...nearby, ...filters];
  return boxes.find((field) => usable(field) && (!inPicker.length || inPicker.includes(field))) ?? null;
}

function startSearch() {
  const box = searchBox();
  choosing.typed = true;
  activity.inputAt = now();
  return !!box && selectContent(refOf(box));
}

/** Scrolls a list that renders or loads its options on demand. Returns false at the end of the list. */
async function scrollOptions() {
  // A list that draws its own scrollbar has `overflow: hidden`.
  const scroller = scrollerOf(parentOf(openOptions().at(-1) ?? document), /auto|scroll|hidden/);
  if (!scroller || (holds(scroller, choosing.face) && scroller !== choosing.element)) return false;
  const from = scroller.scrollTop;
  const first = choosing.scroller !== scroller;
  choosing.scroller = scroller;
  const drawn = openOptions().at(-1).getBoundingClientRect().top - scroller.getBoundingClientRect().top;
  scroller.scrollTo({
    top: first && from > 0 ? 0 : from + Math.max(drawn, scroller.clientHeight * 0.9),
    behavior: "instant",
  });
  await nextFrame();
  return scroller.scrollTop !== from;
}

function isBesideChoice(part) {
  return part.matches(`[role=listbox], [role=menu], [aria-live], label, ${PROMPTS}, ${OPTIONS}`);
}

/** Returns the texts that a list widget shows as chosen. */
function textsOnFace(face) {
  return piecesOf(face, { skip: (part) => isBesideChoice(part) || part.matches("input, textarea, button") })
    .map(([node, text]) => (node ? text : "\0"))
    .join("")
    .split("\0")
    .map(tidy)
    .filter((text) => text && text !== "×");
}

/** Returns the chosen labels of a select. If they are blank or markup, the widget that covers the select is read. */
function labelsChosen(list) {
  const chosen = [...list.selectedOptions];
  const face = chosen.some(({ value, label }) => value && /^(<.*>)?$/s.test(label)) && faceOf(list);
  if (!face || face === list) return chosen.map((option) => option.label);
  return list.multiple ? textsOnFace(face) : [textsOnFace(face).join(" ")];
}

/** Returns the list widget that stands for a hidden input. Such an input holds only the id of the choice. */
function listFaceOf(element) {
  return element.localName === "input" && !isVisible(element) && widgetBeside(element);
}

/** The texts that a custom list shows as its choice. */
function choiceShown(element) {
  if (element.localName === "select") return labelsChosen(element);
  if (listFaceOf(element)) return element.value ? textsOnFace(listFaceOf(element)) : [];
  const skip = isBesideChoice;
  const texts = queryAll("[aria-selected=true]", element).map((option) => textOf(option));
  for (const box of lineage(element).take(element.localName === "input" ? 4 : 1)) {
    if (box !== element && queryAll(FIELDS, box).filter(isVisible).length > 1) break;
    texts.push(textOf(box, { skip }), ...piecesOf(box, { skip }).map(([, text]) => tidy(text)));
  }
  return [...new Set(texts)].filter(Boolean);
}

/** Whether the shown texts include the choice. A list may shorten "Ada (ada@example.com)" to "Ada". */
function showsChoice(element, shown, text) {
  const fits = (own) =>
    wordsPattern(text).test(plain(own)) ||
    (element.localName !== "select" && wordsPattern(own).test(plain(text)));
  return shown.some(fits);
}

/** Starts to watch the choice, unless the closed list does not show its choice and so cannot be read again. */
function watchChoice(text) {
  const { element, shown: before } = choosing;
  const fits = (shown) => showsChoice(element, shown, text);
  if (fits(choiceShown(element))) watchEntry(element, "list", choiceShown, { before, fits, text });
}

function readChoice(text) {
  const element = choosing?.element;
  if (!element?.isConnected) return { shown: null };
  const shown = choiceShown(element);
  const chosen = showsChoice(element, shown, text) || optionsNamed(openOptions(), text).some(isOptionTicked);
  watchChoice(text);
  return { shown: chosen ? null : (shown[0] ?? ""), entry: entryOf(element) };
}

/** Whether the element is the widget that replaces a hidden native list, or is a part of that widget. */
function standsFor(element, list) {
  const face = list.localName === "select" && faceOf(list);
  return !!face && face !== list && (holds(face, element) || (element.matches(LISTS) && holds(element, list)));
}

/** Returns the value that the form sends for a custom list's choice, or null if the list has no form field. */
function sentValue(ref, text) {
  const box = elementOf(ref);
  // A step may name the widget and not the list that it stands for.
  const lists = box && !box.selectedOptions ? queryAll("select").filter((list) => standsFor(box, list)) : [];
  const element = lists.length === 1 ? lists[0] : box;
  if (!element?.selectedOptions) return element && listFaceOf(element) ? element.value : null;
  const [options, labels] = [[...element.selectedOptions], labelsChosen(element)];
  if (options.length !== labels.length) return null;
  return withText(options, text, (option) => [labels[options.indexOf(option)]])[0]?.value;
}

expose({
  sentValue,
  listIsOpen: () => !!choosing && openOptions().length > 0,
  startSelect,
  chooseNative,
  findOption,
  startSearch,
  scrollOptions,
  readChoice,
});

// The fields that a run has given a value, and whether the page has changed one since.

const KEYS_THAT_ENTER_NOTHING = /^(Tab|Enter|Escape|Shift|Control|Alt|Meta|F\d+)$/;
const entered = new Map();

/** What Python needs to know of a field, to name it in a message and to find its value in a request. */
function factsOf(field, named = field) {
  const label = namesOf(named)[0] ?? looseNamesOf(named)[0] ?? "";
  return {
    ref: refOf(field),
    label: label ? `field "${shorten(label)}"` : describe(named),
    name: named.getAttribute("name") ?? field.getAttribute("name") ?? "",
    names: [named.id, label],
    secret: field.type === "password" || secretFields.has(field),
  };
}

/**
 * Watches a field from now on. `read(field)` gives the texts that it shows, and `fits(texts)` says whether those
 * are still its value. `before` is what it showed before it was given the value.
 */
function watchEntry(field, kind, read, { before, fits, text } = {}) {
  const shown = read(field);
  fits ??= (texts) => texts[0] === shown[0];
  const entry = { field, kind, read, fits, before, text: text ?? shown[0], url: location.href };
  entered.set(refOf(field), entry);
  // document.open() drops every listener, and adding one twice does nothing.
  for (const type of ["keydown", "beforeinput"]) addEventListener(type, onEntryKey, true);
  addEventListener("pointerdown", onEntryPress, true);
  addEventListener("click", onEntryClick, true);
  return entry;
}

function tickWords(box) {
  return [isTicked(box) ? "checked" : "unchecked"];
}

function rowTextOf(box) {
  return closest(box, "tr, [role=row]")?.textContent;
}

function watchTick(box) {
  const ticked = isTicked(box);
  // Boxes follow each other: a radio button unchecks its group, and a row's box sets the one for all rows.
  for (const [ref, { field, kind }] of entered) {
    if (kind !== "tick" || isIntact(ref)) continue;
    const isRival = roleOf(box) === "radio" && roleOf(field) === "radio" && field.name === box.name;
    const isForAll = [field, box].some((each) => closest(each, "thead, th, [role=columnheader]"));
    if (isRival || isForAll || field.indeterminate || (!ticked && !isTicked(field))) entered.delete(ref);
  }
  watchEntry(box, "tick", tickWords).row = rowTextOf(box);
}

function watchList(list, label, before) {
  const labels = (field) => [...field.selectedOptions].map((option) => option.label);
  watchEntry(list, "list", labels, { before, fits: (shown) => shown.includes(label), text: label });
}

function isIntact(ref) {
  const { field, read, fits } = entered.get(ref);
  return fits(read(field));
}

/** What a form would send for the field. */
function sentValuesOf(field, shown) {
  if (field.matches(TOGGLES)) return [...(isTicked(field) ? [field.value ?? "on"] : []), `${isTicked(field)}`];
  return [...shown, ...[...(field.selectedOptions ?? [])].map((option) => option.value)];
}

/** Watches the value that the field has now. */
function adoptEntry(ref) {
  const field = elementOf(ref);
  if (!field || isCodeInput(field)) return null;
  if (field.matches(TOGGLES)) watchTick(field);
  else if (field.localName === "select") watchList(field, field.selectedOptions[0]?.label ?? "");
  else watchEntry(field, "text", (each) => [`${valueOf(each)}`]);
  const { text } = entered.get(ref);
  return { ...factsOf(field), text, values: sentValuesOf(field, [text]) };
}

// The run may give a field another value by keys or by clicks. That is no change by the page.

function onEntryKey(event) {
  const entersNothing = event.ctrlKey || event.metaKey || KEYS_THAT_ENTER_NOTHING.test(event.key);
  if (!event.isTrusted || entersNothing) return;
  for (const [ref, { field }] of entered) if (holds(field, event.composedPath()[0])) entered.delete(ref);
}

/** Whether the element is in a small box that has no other field, as a field's own buttons are. */
function isBesideOnly(field, element) {
  const box = lineage(faceOf(field) ?? field)
    .take(4)
    .find((at) => holds(at, element));
  return !!box && !box.matches("form, body, html") && queryAll(FIELDS, box).filter(isVisible).length <= 1;
}

/** Whether it is a suggestion, or a day of a calendar. */
function isOffered(element, field) {
  const floats = (at) => /absolute|fixed/.test(getComputedStyle(at).position) && !holds(at, field);
  return (
    !!closest(element, `${OPTIONS}, [role=gridcell]`) ||
    (!!closest(element, "li, td") && lineage(element).some(floats))
  );
}

function onEntryPress(event) {
  const target = event.composedPath()[0];
  if (!event.isTrusted || !entered.size || !(target instanceof Element)) return;
  const button = closest(target, "button, a, [role=button]");
  const words = (button ?? target).textContent.length < 200 ? textOf(button ?? target) : "";
  for (const [ref, entry] of entered) {
    const { field, kind, text } = entry;
    if (!field.isConnected) continue;
    const hasFocus = holds(field, focused());
    const isOnIt = kind !== "text" && ownersOf(field).some((owner) => holds(owner, target));
    const steps = /^[-\d.,]+$/.test(text) && !/\p{L}/u.test(words) && target !== field;
    if (isOnIt || (hasFocus && isOffered(target, field))) entered.delete(ref);
    else entry.pressed = { words, hasFocus, isButton: !!button, steps: steps && isBesideOnly(field, target) };
  }
}

async function onEntryClick(event) {
  const target = event.composedPath()[0];
  if (!event.isTrusted || !(target instanceof Element)) return;
  const isOwn = (ref) => entered.get(ref).field.isConnected && isBesideOnly(entered.get(ref).field, target);
  const own = [...entered].filter(([ref]) => isOwn(ref) && isIntact(ref));
  if (own.length) await nextTask();
  for (const [ref, entry] of own) if (entered.get(ref) === entry && !isIntact(ref)) entered.delete(ref);
}

/** Whether the value comes from what was pressed last: a suggestion, a preset, or an arrow that counts up. */
function wasPicked({ pressed }, value) {
  if (!pressed || !value) return false;
  const { words, hasFocus, isButton, steps } = pressed;
  const has = (whole, part) => !!plain(part) && wordsPattern(part).test(plain(whole));
  return steps || plain(words) === plain(value) || (hasFocus && (has(value, words) || (!isButton && has(words, value))));
}

/** The field that the page has drawn in the place of this one. */
function successorOf(field) {
  const byName = field.name && field.type !== "radio" ? document.getElementsByName(field.name) : [];
  const next = (field.id && document.getElementById(field.id)) || (byName.length === 1 && byName[0]);
  return next?.localName === field.localName ? next : null;
}

/**
 * Null if the field shows what it did, `over` if its value is no longer the run's concern, or else what it shows.
 * `used` says that a click or a key press has come since it was entered.
 */
function stateOfEntry(entry, used) {
  const over = { over: true };
  if (!entry.field.isConnected) {
    const successor = successorOf(entry.field);
    // After a click, a new field of the same name may belong to another form.
    if (!successor || (used && location.href !== entry.url)) return over;
    entry.field = successor;
  }
  const { field, kind, text, wasHidden } = entry;
  const [shown, hidden] = [entry.read(field), !faceOf(field)];
  entry.wasHidden = hidden;
  if (entry.fits(shown)) return null;
  const value = shown[0] ?? "";
  const blank = !/[\p{L}\p{N}]/u.test(value) || (field.localName === "select" && !field.value);
  const cleared = kind === "tick" ? !isTicked(field) : blank;
  const showsIn = (root) => occurrences(root, text, { skip: isField }).length > 0;
  // A field for tags turns its text into a chip beside it.
  const becameChip = kind === "text" && blank && showsIn([...lineage(field).take(4)].at(-1));
  if (becameChip || (kind !== "tick" && wasPicked(entry, value))) return over;
  if (kind === "tick" && entry.row !== rowTextOf(field) && used) return over;
  if (used) {
    const wasTaken = value === entry.before && (hidden || showsIn(document));
    const isCompleted = kind === "text" && /\p{L}/u.test(value) && !!text && plain(value).includes(plain(text));
    const isReused = location.href !== entry.url || (wasHidden && !hidden && kind !== "tick" && closest(field, DIALOGS));
    if (cleared || wasTaken || (isCompleted && entry.suggests) || isReused) return over;
  }
  return { shown: shown.length ? shown : [""], values: sentValuesOf(field, shown), cleared: blank };
}

/** `used` has the references of the fields to look at. */
function changedEntries(used) {
  const stateOf = (ref) => (entered.has(ref) ? stateOfEntry(entered.get(ref), used[ref]) : { over: true });
  return Object.fromEntries(Object.keys(used).map((ref) => [ref, stateOf(ref)]));
}

expose({ adoptEntry, changedEntries });

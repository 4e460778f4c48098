// Watches the fields in which a run has entered values, and reports those that the page has changed since.

const KEYS_THAT_ENTER_NOTHING = /^(Tab|Enter|Escape|Shift|Control|Alt|Meta|F\d+)$/;
const entered = new Map();

/** Returns what Python needs to name a field in a message and to find the field's value in a request. */
function factsOf(field, named = field) {
  const label = namesOf(named)[0] ?? looseNamesOf(named)[0] ?? "";
  return {
    ref: refOf(field),
    label: label ? `field "${shorten(label)}"` : describe(named),
    name: named.getAttribute("name") ?? field.getAttribute("name") ?? "",
    names: [named.id, label],
    encoding: encodingOfForm(field.form),
    secret: field.type === "password" || secretFields.has(field),
  };
}

/**
 * Starts to watch a field. `read(field)` returns the texts that the field shows, and `fits(texts)` says
 * whether those texts are still the entered value. `before` is what the field showed before the value was
 * entered.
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
  // One box can change others: a radio button unchecks its group, and a row's box sets the select-all box.
  // In a tree, a box sets those above and under it.
  for (const [ref, { field, kind }] of entered) {
    if (kind !== "tick" || isIntact(ref)) continue;
    const isRival = roleOf(box) === "radio" && roleOf(field) === "radio" && field.name === box.name;
    const isForAll = [field, box].some((each) => closest(each, "thead, th, [role=columnheader]"));
    const isInTree = !!closest(box, "[role=tree]") && holds(closest(box, "[role=tree]"), field);
    if (isRival || isForAll || isInTree || field.indeterminate || (!ticked && !isTicked(field))) entered.delete(ref);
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

/** Returns the values that a form could send for the field. */
function sentValuesOf(field, shown) {
  if (field.matches(TOGGLES)) return [...(isTicked(field) ? [field.value ?? "on"] : []), `${isTicked(field)}`];
  return [...shown, ...[...(field.selectedOptions ?? [])].map((option) => option.value)];
}

/** Starts to watch the value that the field holds now. */
function adoptEntry(ref) {
  const field = elementOf(ref);
  if (!field || isCodeInput(field)) return null;
  if (field.matches(TOGGLES)) watchTick(field);
  else if (field.localName === "select") watchList(field, field.selectedOptions[0]?.label ?? "");
  else watchEntry(field, "text", (each) => [`${valueOf(each)}`]);
  const { text } = entered.get(ref);
  return { ...factsOf(field), text, values: sentValuesOf(field, [text]) };
}

// The listeners below stop watching a field when the run's own keys or clicks change its value.

function onEntryKey(event) {
  const entersNothing = event.ctrlKey || event.metaKey || KEYS_THAT_ENTER_NOTHING.test(event.key);
  if (!event.isTrusted || entersNothing) return;
  for (const [ref, { field }] of entered) if (holds(field, event.composedPath()[0])) entered.delete(ref);
}

/** Whether `element` shares a small container with `field` and no other field, as a field's own buttons do. */
function isBesideOnly(field, element) {
  const box = lineage(faceOf(field) ?? field)
    .take(4)
    .find((at) => holds(at, element));
  return !!box && !box.matches("form, body, html") && queryAll(FIELDS, box).filter(isVisible).length <= 1;
}

/** Whether the element is a suggestion in a list, or a day in a calendar. */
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

/** Whether the value comes from the element that was pressed last: a suggestion, a preset or a stepper arrow. */
function wasPicked({ pressed }, value) {
  if (!pressed || !value) return false;
  const { words, hasFocus, isButton, steps } = pressed;
  const has = (whole, part) => !!plain(part) && wordsPattern(part).test(plain(whole));
  return steps || plain(words) === plain(value) || (hasFocus && (has(value, words) || (!isButton && has(words, value))));
}

/** Returns the field that the page has rendered in place of a removed field, or null. */
function successorOf(field) {
  const byName = field.name && field.type !== "radio" ? document.getElementsByName(field.name) : [];
  const next = (field.id && document.getElementById(field.id)) || (byName.length === 1 && byName[0]);
  return next?.localName === field.localName ? next : null;
}

/**
 * Returns null if the field still shows the entered value, {over} if the field need not be watched any more,
 * and otherwise what the field shows. `used` says that a click or key press has followed the entry.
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
  // A tag input turns the typed text into a chip beside the field.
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

/** Returns `stateOfEntry` for each field. `used` maps the reference of each field to its `used` flag. */
function changedEntries(used) {
  const stateOf = (ref) => (entered.has(ref) ? stateOfEntry(entered.get(ref), used[ref]) : { over: true });
  return Object.fromEntries(Object.keys(used).map((ref) => [ref, stateOf(ref)]));
}

expose({ adoptEntry, changedEntries });

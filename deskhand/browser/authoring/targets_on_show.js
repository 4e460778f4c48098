// Lists the controls on show for an author, each with the targets that find it alone.

const SHOWN_LIMITS = { controls: 300, options: 30, rows: 5 };

/** The elements that the page map takes for controls. With a modal open, only those that can still be used. */
function shownElements() {
  const mapping = newMapping({ unfold: true, mayWrite: true });
  const lines = mapLines(document.body ?? document.documentElement, mapping);
  const mapped = [...lines.join("\n").matchAll(/(?<!table )\[([a-z]+\d+)[ \]]/g)].map(([, ref]) => elementOf(ref));
  const modal = openModal();
  const usable = (element) => !modal || holds(modal, element) || holds(element, document.elementFromPoint(...centreOf(element)) ?? modal);
  const elements = [...new Set(mapped)].filter((element) => element?.matches && usable(element));
  // The map has both a menu's entry and the link that fills it.
  const wraps = (outer, inner) => inner && outer !== inner && holds(outer, inner) && textOf(outer) === textOf(inner);
  return elements.filter((element, at) => !wraps(element, elements[at + 1]));
}

/** The verb that works the element, and the kind of control that this verb looks for. */
function shownVerb(element) {
  if (element.matches("input[type=file]")) return ["upload", "file"];
  if (element.matches(TOGGLES)) return [isTicked(element) && !element.matches("[type=radio], [role*=radio]") ? "uncheck" : "check", "toggle"];
  if (element.matches(LISTS)) return ["select", "select"];
  return element.matches(TEXT_FIELDS) ? ["fill", "fill"] : ["click", "click"];
}

/** Locators that count, for a control that nothing else tells from the others. */
function shownByPosition(element, kind, names, places) {
  const locators = [...names.slice(0, 1).map((name) => ({ name })), ...trailSelectors(element), { role: roleOf(element) }, { css: element.localName }];
  for (const locator of locators.filter((each) => Object.values(each).every(Boolean))) {
    const at = matchesFor(locator, kind, places).elements.findIndex((found) => trailIsSame(found, element));
    if (at >= 0) return [{ ...locator, nth: at + 1 }];
  }
  return [];
}

/** Returns the targets that find the element alone. Those that will also do for another record come first. */
function shownWays(element, kind, names, row) {
  const within = { row: row ?? {}, dialog: false, region: null };
  const { places } = placesFor(within);
  const fits = (locator) => trailFits(locator, kind, places, element);
  const here = (locators) => locators.filter(Boolean).map((locator) => ({ locator, within }));
  // A label may end in a link, such as "Lost password", which the name is better without.
  const begins = (name) => isField(element) && names[0] !== name && names[0].startsWith(name);
  const named = [...names.filter(begins), ...names].map((name) => ({ name })).find(fits);
  if (row) {
    const { cells = {}, locators = [] } = trailRow(element, kind, names) ?? {};
    const ofItsColumn = locators.filter(({ name }) => element.matches(LINKS_AWAY) && cells[name] === names[0]);
    const ways = here([...ofItsColumn, named, ...locators].filter((each) => each && fits(each)));
    return ways.length ? ways : here(shownByPosition(element, kind, names, places));
  }
  // Most controls are found by their name. The other searches are slow, and only frames can make them needed.
  if (named && !window.length && window === top) return here([named]);
  const card = trailItem(element);
  const item = card ? piecesOf(card).map(([, text]) => snapshotText(tidy(text), 80)).filter((text) => /\p{L}/u.test(text)) : [];
  const found = trailWays(element, kind, names, item, [], false);
  // A card is chosen by its name, as a row is. Another heading with a number in it is the page's own record.
  const numbered = found.filter(({ within: { region } }) => /\d/.test(region ?? "") && !item.includes(region));
  const narrowed = names.length ? trailSelectors(element).map((each) => ({ ...each, name: names[0] })) : [];
  const steady = [...here([named]), ...found.filter((way) => !numbered.includes(way))];
  const plainest = steady.find(({ locator }) => locator.name) ? [] : here([narrowed.find(fits)]);
  const ways = [...plainest, ...steady];
  return [...(ways.length ? ways : here(shownByPosition(element, kind, names, places))), ...numbered];
}

function shownControl(element, row) {
  const [verb, kind] = shownVerb(element);
  const names = trailNames(element, kind);
  const options = element.localName === "select" ? [...element.options].filter((each) => !each.hidden && each.value) : [];
  const holdsValue = (verb === "fill" || verb === "select") && element.type !== "password" && !secretFields.has(element);
  return {
    verb,
    kind,
    name: names[0] ?? snapshotText(iconName(element) ?? "", 60),
    ways: shownWays(element, kind, names, row),
    value: holdsValue ? snapshotText(`${readValue(refOf(element)).value ?? ""}`, 200) : "",
    options: options.slice(0, SHOWN_LIMITS.options).map((each) => snapshotText(tidy(each.label), 100)),
    type: element.matches("input, button") ? element.type : "",
    disabled: isDisabled(element),
    form: element.form ? [...document.forms].indexOf(element.form) : null,
  };
}

/** The `in_row` that picks this row alone: one column if one will do. A cell that is among `words` is best. */
function shownRowKey(columns, texts, row, words) {
  const cells = columns.map((name, at) => [name, texts[at]]).filter(([name, text]) => name && text && text.length <= 80 && !/^(true|false)$/.test(text));
  cells.sort((a, b) => words.includes(plain(b[1])) - words.includes(plain(a[1])));
  const picks = (key) => {
    const { places } = placesFor({ row: key });
    return places.length === 1 && places[0].roots[0] === row.parts[0];
  };
  return [...cells.map((cell) => Object.fromEntries([cell])), Object.fromEntries(cells)].find(picks) ?? null;
}

/** Returns the controls and tables. A table shows its first rows, or those with one of `words`, and one row's controls. */
async function targetsOnShow(words) {
  await whenTrue(isLoaded, 3000);
  const wanted = words.map(plain).filter(Boolean);
  const elements = shownElements();
  const modal = openModal();
  const listed = new Set();
  const tables = [];
  for (const table of tablesIn(modal ?? document).filter(({ declared, columns }) => declared && columns.length)) {
    const columns = snapshotColumns(table);
    const textsOf = ({ cells }) => columns.map((_, at) => snapshotText(cellText(cells[at])));
    const rows = table.rows.slice(0, SNAPSHOT_LIMITS.largestTable);
    const having = (test) => (wanted.length ? rows.filter((row) => textsOf(row).some((text) => wanted.some((word) => test(plain(text), word)))) : []);
    const shown = [...new Set([...having((text, word) => text === word), ...having((text, word) => word.length > 2 && text.includes(word)), ...rows])].slice(0, SHOWN_LIMITS.rows);
    const key = shown.length ? shownRowKey(columns, textsOf(shown[0]), shown[0], wanted) : null;
    const parts = new Set(table.rows.flatMap((row) => row.parts));
    const inRows = key ? elements.filter((element) => lineage(element).some((at) => parts.has(at))) : [];
    for (const element of inRows) listed.add(element);
    const own = inRows.filter((element) => shown[0].parts.some((part) => part !== element && holds(part, element)));
    tables.push({ columns, rows: shown.map(textsOf), count: table.rows.length, controls: own.map((element) => shownControl(element, key)) });
  }
  const rest = elements.filter((element) => !listed.has(element));
  const sought = (element) => rest.length > SHOWN_LIMITS.controls && wanted.some((word) => plain(`${element.textContent} ${namesOf(element)}`).includes(word));
  const first = [...new Set([...rest.filter(sought), ...rest])].slice(0, SHOWN_LIMITS.controls);
  return { controls: first.map((element) => shownControl(element, null)), tables, more: rest.length - first.length };
}

expose({ targetsOnShow });

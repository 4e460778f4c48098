// Describes a control for the trail, with the locators that find it, each tested as a step would use it.

const TRAIL_OPTIONS = "[role=option], .select2-results__option";
const trailKeys = new WeakMap();
let trailCount = 0;

/** Whether the element is a search box. */
function trailIsSearchBox(element) {
  if (!element.matches(TEXT_FIELDS)) return false;
  if (roleOf(element) === "searchbox" || closest(element, "[role=search], search")) return true;
  const said = [element.name, element.id, ...namesOf(element)];
  return said.some((name) => /^(q|query|keywords?)$|search|^filter|^find\b/i.test(name ?? ""));
}

/** Whether a step that finds `found` acts on the element. */
function trailIsSame(found, element) {
  if (found === element || (found.href && found.href === element.href && !/#$/.test(found.href))) return true;
  if (found.type === "radio" && element.type === "radio") return found.name === element.name;
  const face = found.matches ? (faceOf(found) ?? found) : found;
  return holds(face, element) || standsFor(element, found) || (holds(element, found) && !found.matches?.(CONTROLS));
}

function trailFits(locator, kind, places, element) {
  const { elements } = matchesFor(locator, kind, places);
  return elements.length === 1 && trailIsSame(elements[0], element);
}

/** Returns the captions that may introduce a value, for use as the target of `read`. */
function trailCaptions(node) {
  const earlier = [...lineage(node).take(3)].map((at) => at.previousElementSibling).filter(Boolean);
  const inline = tidy(node.textContent).match(/^([^:]{1,40}):\s/)?.[1];
  return [inline, ...earlier.map(captionOf)];
}

function trailNames(node, kind) {
  const element = node.matches ? node : parentOf(node);
  const takes = isField(element) || element.matches(LISTS);
  const own = kind === "read" && !takes ? trailCaptions(node) : namesOf(element);
  // A widget is often named by its value, which differs on the next record.
  const shown = takes && !element.matches(TOGGLES) ? plain(textOf(element)) : null;
  // A person reads an icon's tooltip, which says more than its picture's "Add".
  const isIcon = kind === "click" && !takes && !element.matches(BUTTON_INPUTS) && !textOf(element);
  const tooltip = isIcon && own.length === 2 && own[1] === tidy(element.title ?? "") && !/\s/.test(own[0]);
  const names = [...(tooltip ? own.toReversed() : own), ...(takes ? looseNamesOf(element).reverse() : [])]
    .filter((name) => name && plain(name) !== shown)
    .map((name) => snapshotText(name.replace(/[\s:*]+$/, "") || name, 120));
  // A name with no letter or digit, such as the colon after a label's link, is only a last resort.
  const worded = names.filter((name) => /[\p{L}\p{N}]/u.test(name));
  return [...new Set(worded.length ? worded : names)].filter(Boolean).slice(0, 4);
}

/** Returns test ids and CSS selectors, for a control with no usable name. Numbered ids are unstable and are skipped. */
function trailSelectors(element) {
  const steady = (text) => text && !/\d{2}|\d$|:|\b\d/.test(text);
  const attribute = (name) => steady(element.getAttribute(name)?.replace(/^#$/, "")) && `[${name}=${stringify(element.getAttribute(name))}]`;
  const classes = (at) => [...at.classList].filter(steady).slice(0, 2).map((name) => `.${CSS.escape(name)}`).join("");
  const tag = element.localName;
  const parent = element.parentElement;
  const selectors = [
    steady(element.id) && `#${CSS.escape(element.id)}`,
    attribute("name") && tag + attribute("name"),
    ...["aria-controls", "href"].map((name) => attribute(name) && tag + attribute(name)),
    classes(element) && tag + classes(element),
    parent && classes(parent) && `${classes(parent)} > ${tag}`,
    attribute("type") && tag + attribute("type"),
  ];
  const id = element.dataset?.testid;
  return [...(steady(id) ? [{ test_id: id }] : []), ...selectors.filter(Boolean).map((css) => ({ css }))];
}

/** Describes the node's table row: its cells, the columns it shares with other rows, and locators within the row. */
function trailRow(node, kind, names) {
  if (!closest(node, "tr, [role=row]")) return null;
  const tables = tablesIn();
  const mine = ({ parts }) => parts.some((part) => holds(part, node));
  const table = tables.findLast(({ declared, rows }) => declared && rows.some(mine));
  if (!table) return null;
  const row = table.rows.find(mine);
  const columns = snapshotColumns(table).map((name) => (columnsNamed(table, name).length === 1 ? name : ""));
  const cells = columns.map((name, at) => [name, snapshotText(cellText(row.cells[at]), 120)]).filter((pair) => pair.every(Boolean));
  const twins = new Set();
  for (const other of tables) {
    const tests = cells.map(([name, text]) => [name, columnsNamed(other, name)[0], plain(text)]);
    // Most cells can be told apart without asking how they are drawn.
    const says = (cell, text) => {
      const raw = cell?.textContent.toLowerCase() ?? "";
      return (!raw.trim() || raw.includes(text.match(/[a-z\d]*/)[0])) && cellSays(cell, text);
    };
    for (const each of other.rows.slice(0, SNAPSHOT_LIMITS.largestTable).filter((each) => each !== row))
      twins.add(JSON.stringify(tests.filter(([, at, text]) => says(each.cells[at], text)).map(([name]) => name)));
  }
  const places = [{ roots: row.parts, table, cells: row.cells }];
  const at = row.cells.findIndex((cell) => cell && holds(cell, node));
  const element = node.matches ? node : parentOf(node);
  const byName = (kind === "read" ? [columns[at]] : [...names, columns[at]]).filter(Boolean).map((name) => ({ name }));
  const explicit = kind === "read" ? [] : [{ role: roleOf(element) }, ...trailSelectors(element)];
  const fits = (locator) => trailFits(locator, kind, places, kind === "read" ? row.cells[at] : node);
  const cell = `tbody tr > :nth-child(${at + 1})`;
  const sole = { css: element === row.cells[at] ? cell : `${cell} ${element.localName}` };
  return {
    cells: Object.fromEntries(cells),
    twins: [...twins].map((twin) => JSON.parse(twin)),
    locators: [...byName.filter(fits), explicit.find(fits)].filter(Boolean),
    sole: table.rows.length === 1 && at >= 0 && trailFits(sole, kind, [{ roots: [document] }], node) ? sole.css : null,
  };
}

/** Returns the card or list item around the element, if it is one of several and holds more than this control. */
function trailItem(element) {
  if (closest(element, "nav, header, [role=menu], [role=tablist], [role=listbox]")) return null;
  if (closest(element, "aside") && !closest(element, "tr")) return null;
  const hasMore = (box) => textOf(box) !== textOf(element);
  const boxes = [...lineage(parentOf(element)).take(6)].filter((at) => at.matches?.(":not(html, body)"));
  return boxes.find((box) => isItem(box) && !box.querySelector("label, h1, table") && hasMore(box)) ?? null;
}

function trailRegions(element, item, words) {
  const mentioned = (text) => words.some((word) => plain(text).includes(word));
  const entries = item.toSorted((a, b) => mentioned(b) - mentioned(a)).slice(0, 2);
  const around = [...lineage(parentOf(element)).take(12)].filter((at) => at.matches?.(":not(html, body)"));
  const titled = around.flatMap((box) => {
    const heading = box.querySelector(`:scope > :is(${HEADINGS}), :scope > * > :is(${HEADINGS})`);
    return [...headingOf(box), heading && captionOf(heading)];
  });
  return [...new Set([...entries, ...titled])].filter((name) => name && snapshotText(name, 80)).slice(0, 5);
}

/** Returns {role} for a link whose cell also labels the row's checkbox, since the name alone would match both. */
function trailRole(element) {
  const cell = element.matches("a[href]") && closest(element, CELLS);
  const boxes = cell && element === cell.querySelector("a[href]") ? [...cell.parentElement.querySelectorAll("[aria-labelledby]")] : [];
  return boxes.some((box) => byIds(box, "aria-labelledby").includes(cell)) ? { role: roleOf(element) } : {};
}

/** Returns a locator for the "Pending" of "Pending 4", if the page draws the word apart from the number. */
function trailBesideCount(element) {
  const texts = piecesOf(element).map(([, text]) => tidy(text));
  const words = texts.filter((text) => /\p{L}/u.test(text));
  return words.length === 1 && !/\d/.test(words[0]) ? [{ name: words[0] }] : [];
}

function trailPosition(element) {
  return element.matches(CELLS) ? [{ css: `${element.localName}:nth-child(${[...element.parentElement.children].indexOf(element) + 1})` }] : [];
}

/** Describes the part of a row or card to hover over, if the next one hides its copy of this control. */
function trailRevealer(element, box, item, words) {
  const other = box?.matches(":hover") && (box.nextElementSibling ?? box.previousElementSibling);
  const copies = other ? [...other.querySelectorAll(element.localName)].filter((each) => tidy(each.textContent) === tidy(element.textContent)) : [];
  if (!copies.length || copies.some(isVisible) || closest(element, "[role=menu], [class*=menu]")) return null;
  const mentioned = ([, text]) => words.some((word) => plain(text).includes(word));
  const texts = piecesOf(box).filter(([node, text]) => node && /[\p{L}\p{N}]/u.test(text) && !closest(node, "button"));
  const handle = texts.length && closest((texts.find(mentioned) ?? texts[0])[0], "*");
  if (!handle || holds(element, handle)) return null;
  const control = trailControl(handle, "any", words);
  // The handle's own name may change under the pointer, so it is found by its item's text.
  const ways = trailWays(handle, "any", [], item, words, !!control.row).filter(({ within }) => within.region);
  return { ...control, name: "", item, ways };
}

/** Returns each {locator, within} that finds exactly this node, the most readable first. */
function trailWays(node, kind, names, item, words, inRow) {
  const element = node.matches ? node : parentOf(node);
  const ways = [];
  if (element.localName === "canvas") return ways; // On a canvas, only the coordinates identify what was clicked.
  const attempt = (locators, given) => {
    const within = { row: {}, dialog: false, region: null, ...given };
    const { places } = placesFor(within);
    for (const locator of places.length ? locators : [])
      if (trailFits(locator, kind, places, node)) ways.push({ locator, within });
  };
  const named = names.map((name) => ({ name, ...trailRole(element) }));
  if (openDialogs().some((dialog) => holds(dialog, node))) attempt(named, { dialog: true });
  attempt(named, {});
  if (inRow) return ways;
  const withRole = kind === "read" ? [] : named.slice(0, 1).map(({ name }) => ({ role: roleOf(element), name }));
  if (!ways.length || item.length)
    for (const region of trailRegions(element, item, words)) {
      const known = ways.length;
      attempt(named.slice(0, 2), { region });
      // Items of other lists may have the same text, and a control of the same name.
      if (ways.length === known && item.includes(region)) attempt(withRole, { region });
      if (!names.length && item.includes(region)) attempt([...trailSelectors(element), ...trailPosition(element)], { region });
    }
  // A region with a number may be named after one record, so the compiler needs a way without it.
  const needsAnother = () => ways.every(({ within }) => /\d/.test(within.region));
  if (needsAnother()) attempt(withRole, {});
  const allNumbered = () => ways.every(({ locator }) => /\d/.test(locator.name));
  if (ways.length && kind === "click" && allNumbered()) attempt(trailBesideCount(element), {});
  if (allNumbered() || needsAnother()) attempt(trailSelectors(element), {});
  return ways;
}

const trailUrlParts = briefly((link) =>
  [...link.pathname.split("/"), ...new URLSearchParams(link.search).values()].filter((part) => /^[^/]+$/.test(part)),
);
const trailLinksIn = briefly((box) => [...box.querySelectorAll("a[href]:not([href^='#'], [href=''])")].filter((link) => link.pathname));

/** Returns the parts of a link's URL that identify the record of its row or card. */
function trailIds(link, box) {
  const words = plain(namesOf(link).join(" ")).split(" ");
  // Of several parts that other rows lack, one that repeats the link's name says what the link does.
  const without = (links) => {
    const known = new Set(links.flatMap(trailUrlParts));
    const parts = [...new Set(trailUrlParts(link))].filter((part) => !known.has(part));
    const unnamed = parts.filter((part) => !words.includes(plain(part).split(".")[0]));
    return unnamed.length ? unnamed : parts;
  };
  const depth = (each) => each.pathname.split("/").length;
  const rows = [...siblingsOf(box).take(SNAPSHOT_LIMITS.rows)].filter((row) => !row.matches("tr:not(:has(td))"));
  // Rows may differ in which links they have, so the row whose links differ least is the one to compare with.
  const alike = rows.map(trailLinksIn).filter((links) => links.some((each) => depth(each) === depth(link)));
  if (alike.length) return alike.map(without).filter((parts) => parts.length).sort((a, b) => a.length - b.length)[0] ?? [];
  if (!box.matches(ROWS)) return [];
  // With no row to compare with, the id is the part that only this row has, and that most of its links share.
  const own = without([new URL(location.pathname, location.href), ...trailLinksIn(document).filter((each) => !box.contains(each))]);
  const uses = (part) => new Set(trailLinksIn(box).filter((each) => trailUrlParts(each).includes(part)).map((each) => each.href)).size;
  return own.filter((part) => own.every((other) => other === part || uses(other) < uses(part)));
}

/** Whether the row is part of a menu that is laid out as a table: it has only links, and no numbers. */
function trailIsMenu(row) {
  const links = [...row.querySelectorAll("a[href]")];
  const beside = textOf(row, { skip: (part) => part.localName === "a" });
  return !beside && links.length > 0 && !links.some((link) => /[\d@]/.test(link.pathname + link.search + link.text));
}

/** Returns the custom list that the element is a part of, or null. */
function trailListAround(element) {
  const hidden = queryAll("select, input[type=hidden][id]").find((list) => {
    const face = list.localName === "select" ? faceOf(list) : listFaceOf(list);
    return face && face !== list && (list === element || holds(face, element));
  });
  const box = closest(element, "[role=combobox], [aria-haspopup=listbox]");
  const near = [...lineage(element).take(element.matches(PRESSABLE) ? 1 : 2)].filter((at) => at.matches);
  const wrapped = near
    .flatMap((at) => [...at.querySelectorAll("input[role=combobox]")])
    .filter((input) => ownersOf(input).some((owner) => near.includes(owner)));
  return hidden ?? (box?.localName === "select" ? null : box) ?? wrapped[0] ?? null;
}

/** Returns the option that contains the element. A virtualized list may give the role only to hidden copies. */
function trailOption(element) {
  const declared = closest(element, TRAIL_OPTIONS);
  const box = focused();
  if (declared || box?.ariaExpanded !== "true" || !box.matches(LISTS)) return declared;
  const popups = byIds(box, "aria-controls").map(parentOf).filter((popup) => !holds(popup, box));
  const entry = closest(element, "li, [class*=option]");
  return entry && popups.some((popup) => holds(popup, entry)) ? entry : null;
}

/** The option that Enter would choose. */
function trailHighlighted() {
  const marked = "[class*=highlighted], [class*=focused], [class*=active], [data-highlighted]";
  const options = queryAll(TRAIL_OPTIONS).filter(isVisible);
  const [current] = focused() ? byIds(focused(), "aria-activedescendant") : [];
  return options.find((option) => option === current) ?? options.find((option) => option.matches(marked)) ?? null;
}

/** Describes a control, in the shape of `Control` in runs/learning/trail.py. */
function trailControl(node, kind, words) {
  const element = node.matches ? node : parentOf(node);
  if (!trailKeys.has(node)) trailKeys.set(node, `${performance.timeOrigin}/${++trailCount}`);
  const option = kind === "key" ? trailHighlighted() : kind === "click" && trailOption(element);
  const names = trailNames(node, kind);
  const control = {
    key: trailKeys.get(node),
    role: roleOf(element),
    name: names[0] ?? "",
    field: element.getAttribute("name") ?? "",
    type: element.localName === "input" ? element.type : "",
    value: snapshotText(snapshotValue(element), 5000),
    searches: trailIsSearchBox(element),
    invites: getComputedStyle(element).cursor === "pointer",
    option: option ? snapshotText(textOf(option)) : null,
  };
  if (kind === "key") return control;
  const row = trailRow(node, kind, names);
  const box = row ? closest(element, "tr, [role=row]") : trailItem(element);
  const texts = box && !row ? piecesOf(box).map(([, text]) => snapshotText(tidy(text), 80)) : [];
  const item = texts.filter((text) => /[\p{L}\p{N}]/u.test(text)).slice(0, 12);
  const link = closest(element, "a[href]:not([href^='#'], [href^='javascript:' i], [href=''])");
  const list = (kind === "click" || kind === "fill") && !option && trailListAround(element);
  // Options with numeric values are records, not a fixed set of choices, so they are listed only as labels.
  const short = element.localName === "select" && faceOf(element) === element && element.length <= 20;
  const native = short && ![...element.options].some((each) => /^\d+$/.test(each.value));
  const labels = short ? [...element.options].filter((each) => each.value).map((each) => tidy(each.label)) : [];
  const line = closest(element, "tr, [role=row]");
  const menu = !!link && !!line && trailIsMenu(line);
  return {
    ...control,
    menu,
    ways: trailWays(node, kind, names, item, words, !!row),
    row,
    item,
    href: link ? `${link.href}` : null,
    ids: link && box && link.pathname && !menu ? trailIds(link, box) : [],
    options: native ? labels : [],
    labels,
    list: list ? trailControl(list, "select", words) : null,
    revealed_by: kind === "click" ? trailRevealer(element, box, item, words) : null,
  };
}

/** Describes the control and the page before an action. Without `ref`, the control is the focused element. */
function trailBefore(ref, kind, words) {
  const node = ref ? elementOf(ref) : document.hasFocus() && focused();
  const named = node && !node.matches?.("iframe, frame, body");
  return { control: named ? trailControl(node, kind, words) : null, page: pageSnapshot(null) };
}

/** For each of the ways from `trailWays`, returns whether it also matches something in this frame. */
function trailRivals(ways, kind) {
  return ways.map(({ locator, within }) => matchesFor(locator, kind, placesFor(within).places).elements.length > 0);
}

expose({ trailBefore, trailRivals });

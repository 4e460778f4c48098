// Builds the page map: the visible page as lines of text for a model, with a reference for each control.

const MAP_FOLDS = { rows: [12, 6], items: [25, 12], fields: [80, 60], menu: [30, 24] }; // Each is [longest unfolded, number shown when folded].
const MAP_LINE = 240;
const MAP_TEXT = 400;
const MAP_ELEMENTS = 20000;
const MAP_LANDMARKS = "form, nav, aside, dialog, [role=navigation], [role=dialog], [role=alertdialog], [role=menu], [role=listbox]:not(select)";
const MAP_MESSAGES = `${ALERTS.replace("[role=alertdialog], ", "")}, [role=status]`;

/** Returns the lines for `root`. `mapping` holds the map's options and counters. With `wordless`, text is left out. */
function mapLines(root, mapping, wordless = false) {
  const lines = [];
  let line = "";
  const flush = (...more) => {
    if (tidy(line)) lines.push(tidy(line));
    line = "";
    for (const each of more) lines.push(each);
  };

  const addText = (node, style) => {
    if (!/\S/.test(node.data)) return void (line += " ");
    if (!isLegible(parentOf(node), style)) return;
    const text = mapText(node.data, mapping.unfold ? Infinity : MAP_TEXT);
    const alone = parentOf(node).childNodes.length === 1;
    line += mapping.pointing ? ` [${refOf(alone ? parentOf(node) : node)} text "${tidy(text)}"] ` : text;
  };

  const addChildren = (element, style, mute) => {
    const closed = element.localName === "details" && !element.open;
    const children = [...childrenOf(element)].filter((child) => !closed || child.localName === "summary");
    const kinds = Map.groupBy(children.filter((child) => child.localName), (child) => `${child.localName}.${child.classList[0]}`);
    const [repeated, folded] = [new Set(), new Set()];
    for (const alike of kinds.values()) {
      if (alike.length > 1 || alike[0].localName === "li") for (const child of alike) if (!isLayoutBox(child)) repeated.add(child);
      if (mapping.unfold || alike.length <= MAP_FOLDS.items[0] || alike[0].localName === "br") continue;
      const showing = alike.filter((child) => child.checkVisibility());
      const [most, shown] = alike[0].querySelector(`${TEXT_FIELDS}, select`) ? MAP_FOLDS.fields : MAP_FOLDS.items;
      if (showing.length > most) for (const child of showing.slice(shown, -1)) folded.add(child);
    }
    let foldNoted = false;
    for (const child of children) {
      if (folded.has(child)) {
        if (!foldNoted) flush(`… ${folded.size} more in [${refOf(element)}]`);
        foldNoted = true;
      } else if (child.nodeType === Node.ELEMENT_NODE) visit(child, mute, style, repeated.has(child));
      else if (child.nodeType === Node.TEXT_NODE && !mute) addText(child, style);
    }
  };

  const visit = (element, mute, outer, repeated) => {
    if (NO_TEXT.has(element.localName) || mapping.drawn.has(element) || mapping.left-- < 0) return;
    const style = getComputedStyle(element);
    if (style.overflowY !== "visible") noteScroll(element, mapping);
    if (isDrawingSurface(element) && !isHiddenFromView(element, style)) {
      const drawing = drawingLines(element, mapping, mute);
      if (drawing.lines.length) flush(...drawing.lines);
      if (drawing.all) return;
    }
    const token = controlToken(element, style, outer, mapping);
    if (token !== null) {
      if (line.length > MAP_LINE) flush();
      line += ` ${token} `;
      return;
    }
    if (isHiddenFromView(element, style)) return;
    // A transparent box may hold controls that a hover reveals. A label's text is already its control's name.
    mute ||= Number(style.opacity) < 0.1 || (element.localName === "label" && !!element.control && !!faceOf(element.control));
    const block = element.localName === "br" || !/^(inline|contents)/.test(style.display);
    if (element.localName === "img" && element.alt && !mute && element.width > 4) line += ` (${mapText(element.alt, 80)}) `;
    else if (element.matches(TABLES) && isDataTable(element) && mapping.tables().has(element)) flush(...tableLines(element, mapping, mute));
    else if (element !== root && block && (repeated || element.matches(`${MAP_LANDMARKS}, ${MAP_MESSAGES}, h1, h2, h3, h4, h5, h6, ul, ol`))) flush(...partLines(element, mapping, mute));
    else {
      const gap = style.display !== "inline" || style.marginLeft !== "0px" || style.marginRight !== "0px" ? " " : "";
      if (block) flush();
      line += gap + (handleToken(element, style, outer) || paneToken(element, style)) + (mute ? "" : swatchIn(element, style));
      addChildren(element, style, mute);
      line += gap;
      if (block) flush();
    }
  };

  visit(root, wordless, parentOf(root) && getComputedStyle(parentOf(root)), false);
  flush();
  return lines;
}

/** Whether the element is a div with a one-word id and no class, which is layout and not an item of a list. */
function isLayoutBox(element) {
  return element.localName === "div" && !element.className && /^[a-z_-]+$/i.test(element.id);
}

/** Returns the lines for a landmark, message, heading or repeated item. A short one is joined into one line. */
function partLines(element, mapping, mute) {
  const lines = mapLines(element, mapping, mute);
  if (!lines.length) return lines;
  if (element.matches(MAP_LANDMARKS)) return landmarkLines(element, lines, mapping);
  const joined = lines.join(" ");
  if (/^h\d$/.test(element.localName)) return [`# ${joined}`];
  if (element.matches(MAP_MESSAGES) && !element.querySelector(FIELDS)) return [`! ${lines.map((line) => line.replace(/^! /, "")).join(" ")}`];
  return joined.length <= MAP_LINE && !lines.some((line) => /^[ !…]/.test(line)) ? [joined] : lines;
}

function landmarkLines(element, lines, mapping) {
  const role = element.localName === "aside" ? "aside" : roleOf(element).replace("navigation", "nav");
  const name = headingOf(element)[0];
  const count = (roles, noun) => {
    const found = lines.join().match(new RegExp(`\\[[a-z]+\\d+ (${roles})\\b`, "g"))?.length;
    return found ? [`${found} ${noun}${found > 1 ? "s" : ""}`] : [];
  };
  const parts = role === "form" ? [...count("textbox|searchbox|password|select|checkbox|radio|file", "input"), ...count("button", "button")] : [];
  const head = `${role}${name ? ` "${mapText(name, 60)}"` : ""}${parts.length ? ` (${parts.join(", ")})` : ""}:`;
  mapping.dialog ||= /dialog/.test(role);
  const [most, shown] = MAP_FOLDS.menu;
  if (!mapping.unfold && /nav|aside/.test(role) && lines.length > most) lines = [...lines.slice(0, shown), `… ${lines.length - shown} more in [${refOf(element)}]`];
  const short = lines.join(" ").length <= MAP_LINE && !lines.some((line) => /^[ !]/.test(line));
  return short ? [`${head} ${lines.join(" ")}`] : [head, ...lines.map((line) => ` ${line}`)];
}

/** Whether the table holds data. A table that only lays out a page or a form is mapped as ordinary blocks. */
function isDataTable(table) {
  return !/presentation|none/.test(table.role ?? "") && (table.localName !== "table" || !table.querySelector("table, h1, h2"));
}

/** Maps each element of a table to the table. Unless the map is unfolded, only the first rows are parsed. */
function tablesByElement(unfold) {
  const tables = tablesIn(document, unfold ? Infinity : 2 * MAP_FOLDS.items[0]);
  return new Map(tables.flatMap((table) => table.elements.map((element) => [element, table])));
}

function hasOnlyHiddenControls(cell) {
  const controls = [...cell.querySelectorAll("a[href], button")];
  return controls.length > 0 && !controls.some(isVisible);
}

function tableLines(element, mapping, mute) {
  const table = mapping.tables().get(element);
  for (const part of table.elements) mapping.drawn.add(part);
  const rowLine = ({ parts, cells }, prefixOf = () => "") => {
    const style = getComputedStyle(parts[0]);
    if (isHiddenFromView(parts[0], style)) return "";
    const hover = (cell) => (hasOnlyHiddenControls(cell) ? `[${refOf(parts[0])} hover for more]` : "");
    const textIn = (cell) => mapLines(cell, mapping, mute || Number(style.opacity) < 0.1).join(" ") || pictureIn(cell) || hover(cell);
    const texts = cells.flatMap((cell, at) => (cell && cell !== cells[at - 1] ? [prefixOf(at) + textIn(cell)] : []));
    return texts.some(Boolean) ? tidy(handleToken(parts[0], style, getComputedStyle(element)) + texts.join(" | ")) : "";
  };
  const hasHeadings = ({ cells }) => cells.some((cell) => textOf(cell, { skip: isField }));
  const head = table.declared ? (table.headers.findLast(hasHeadings) ?? table.headers[0]) : null;
  const groupOf = (at) => (mute ? "" : (table.columns[at]?.path ?? []).slice(0, -1).map((name) => `${mapText(name, 60)} `).join(""));
  const filters = head ? table.headers.filter((row) => row !== head && row.parts.some((part) => part.querySelector(CONTROLS))) : [];
  const rows = head ? table.rows : [...table.headers, ...table.rows];
  const length = rows.length + table.unparsed;
  const count = length - (head ? rows.filter((row) => isNotice(row, table)).length : 0);
  const [most, first] = rows[0]?.parts[0].querySelector(`${TEXT_FIELDS}, select`) || !head ? MAP_FOLDS.items : MAP_FOLDS.rows;
  const matches = ({ parts }) => parts.some((row) => plain(row.textContent).replaceAll(" ", "").includes(mapping.search) || row.querySelector(`${TEXT_FIELDS}, select, [title], [alt], button[aria-label]`));
  const folded = !mapping.unfold && length > most;
  const shown = folded ? rows.slice(0, first) : mapping.search && length > 500 ? rows.filter(matches) : rows;
  const caption = element.caption ? mapLines(element.caption, mapping, mute).join(" ") : "";
  const total = Number(element.ariaRowCount) > length + table.headers.length + table.footers.length ? ` of ${element.ariaRowCount}` : "";
  const title = tidy(`table [${refOf(element)}] ${caption} ${count}${total} row${count === 1 ? "" : "s"}: ${head ? rowLine(head, groupOf) : ""}`);
  const linesOf = (some) => some.map((row) => rowLine(row)).filter(Boolean);
  const lines = [...linesOf([...filters, ...shown]), ...(folded ? [`… ${length - first} more rows`] : []), ...linesOf(table.footers)];
  return [title, ...lines.map((line) => ` ${line}`)];
}

/** Returns the options and counters for one map. */
function newMapping(options) {
  return { ...options, hidden: (options.hidden ?? []).map((pattern) => new RegExp(pattern)), search: plain(options.search ?? "").replaceAll(" ", ""), drawn: new Set(), controls: [], tables: memo(() => tablesByElement(options.unfold)), dialog: false, shapes: 0, scrolled: {}, left: options.unfold ? 25 * MAP_ELEMENTS : MAP_ELEMENTS };
}

const dialogsWaitedFor = new WeakSet();

/** Waits for a dialog that is still fading in, or is still empty. One that stays so is waited for only once. */
async function whenDialogIsDrawn() {
  const isComing = (dialog) => {
    const ends = (animation) => animation.playState === "running" && animation.effect.getComputedTiming().endTime < 2000;
    const moves = [dialog, parentOf(dialog)].some((box) => box?.getAnimations?.({ subtree: box === dialog }).some(ends));
    const hasContent = /[\p{L}\p{N}]/u.test(textOf(dialog, { skip: (part) => part.matches("h1, h2, h3, h4, h5, header, button") }));
    return moves || !dialog.checkVisibility({ opacityProperty: true }) || !(hasContent || queryAll(`${FIELDS}, iframe, img, canvas`, dialog).length);
  };
  const dialogs = new Set([openModal(), ...queryAll(DIALOGS)].filter((dialog) => dialog?.checkVisibility() && !dialogsWaitedFor.has(dialog)));
  const coming = () => [...dialogs].filter((dialog) => dialog.checkVisibility({ visibilityProperty: true }) && isComing(dialog));
  await whenTrue(() => !coming().length, 2000);
  for (const dialog of coming()) dialogsWaitedFor.add(dialog);
}

/** Returns this frame's page map, or the map of the element `options.ref`. An open modal comes first. */
async function drawMap(options) {
  await whenTrue(isLoaded, 3000);
  await whenDialogIsDrawn();
  const mapping = newMapping(options);
  const root = options.ref ? elementOf(options.ref) : (document.body ?? document.documentElement);
  let lines = null;
  if (root) {
    // An overlay that contains the main landmark is the page itself, and not a dialog.
    const front = options.ref ? null : openModal();
    const modal = front && !front.querySelector("main, [role=main]") && front !== root ? mapLines(front, mapping) : [];
    if (modal.length) mapping.drawn.add(front);
    mapping.dialog ||= modal.length > 0;
    lines = [...(modal.length ? ["dialog, which covers the page:", ...modal.map((line) => ` ${line}`)] : []), ...mapLines(root.matches ? root : parentOf(root), mapping)];
    if (mapping.left < 0) lines.push("… The page is too large to map in full. Use find.");
  }
  rememberControls(mapping.controls);
  noteScroll(document.scrollingElement, mapping);
  return { scrolled: mapping.scrolled, document: documentName, title: mapText(document.title, 80), dialog: mapping.dialog, captcha: captchaShown(), lines };
}

/** Whether the button belongs to a form whose only password field has been filled with a secret. */
function sendsLogin(ref) {
  const button = elementOf(ref);
  const passwords = queryAll("input[type=password]").filter(isVisible);
  const [field] = passwords;
  return passwords.length === 1 && secretFields.has(field) && !!field.value && (button.form ?? closest(button, "form")) === field.form;
}

expose({ drawMap, sendsLogin });

// The page map: what a person sees, as lines of text with a reference for each control.

const MAP_FOLDS = { rows: [12, 6], items: [25, 12], fields: [80, 60], menu: [30, 24] }; // More than, and then shown.
const MAP_LINE = 240;
const MAP_TEXT = 400;
const MAP_ELEMENTS = 20000;
const MAP_LANDMARKS = "form, nav, aside, dialog, [role=navigation], [role=dialog], [role=alertdialog], [role=menu], [role=listbox]:not(select)";
const MAP_MESSAGES = `${ALERTS.replace("[role=alertdialog], ", "")}, [role=status]`;

/** The lines for `root`. With `wordless`, only its controls. */
function mapLines(root, how, wordless = false) {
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
    const text = mapText(node.data, how.unfold ? Infinity : MAP_TEXT);
    const alone = parentOf(node).childNodes.length === 1;
    line += how.pointing ? ` [${refOf(alone ? parentOf(node) : node)} text "${tidy(text)}"] ` : text;
  };

  const addChildren = (element, style, mute) => {
    const closed = element.localName === "details" && !element.open;
    const children = [...childrenOf(element)].filter((child) => !closed || child.localName === "summary");
    const kinds = Map.groupBy(children.filter((child) => child.localName), (child) => `${child.localName}.${child.classList[0]}`);
    const [repeated, folded] = [new Set(), new Set()];
    for (const alike of kinds.values()) {
      if (alike.length > 1 || alike[0].localName === "li") for (const child of alike) if (!isOneOfAKind(child)) repeated.add(child);
      if (how.unfold || alike.length <= MAP_FOLDS.items[0] || alike[0].localName === "br") continue;
      const showing = alike.filter((child) => child.checkVisibility());
      const [most, shown] = alike[0].querySelector(`${TEXT_FIELDS}, select`) ? MAP_FOLDS.fields : MAP_FOLDS.items;
      if (showing.length > most) for (const child of showing.slice(shown, -1)) folded.add(child);
    }
    let told = false;
    for (const child of children) {
      if (folded.has(child)) {
        if (!told) flush(`… ${folded.size} more in [${refOf(element)}]`);
        told = true;
      } else if (child.nodeType === Node.ELEMENT_NODE) visit(child, mute, style, repeated.has(child));
      else if (child.nodeType === Node.TEXT_NODE && !mute) addText(child, style);
    }
  };

  const visit = (element, mute, outer, repeated) => {
    if (NO_TEXT.has(element.localName) || how.drawn.has(element) || how.left-- < 0) return;
    const style = getComputedStyle(element);
    if (style.overflowY !== "visible") noteScroll(element, how);
    if (isDrawingBoard(element) && !isOutOfSight(element, style)) {
      const drawing = drawingLines(element, how, mute);
      if (drawing.lines.length) flush(...drawing.lines);
      if (drawing.all) return;
    }
    const token = controlToken(element, style, outer, how);
    if (token !== null) {
      if (line.length > MAP_LINE) flush();
      line += ` ${token} `;
      return;
    }
    if (isOutOfSight(element, style)) return;
    // What is see-through may be controls that a hover reveals. A label's text is its control's name.
    mute ||= Number(style.opacity) < 0.1 || (element.localName === "label" && !!element.control && !!faceOf(element.control));
    const block = element.localName === "br" || !/^(inline|contents)/.test(style.display);
    if (element.localName === "img" && element.alt && !mute && element.width > 4) line += ` (${mapText(element.alt, 80)}) `;
    else if (element.matches(TABLES) && isDataTable(element)) flush(...tableLines(element, how, mute));
    else if (element !== root && block && (repeated || element.matches(`${MAP_LANDMARKS}, ${MAP_MESSAGES}, h1, h2, h3, h4, h5, h6, ul, ol`))) flush(...partLines(element, how, mute));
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

/** A box that has only a word for an id is a part of the page's layout, and no item of a list. */
function isOneOfAKind(element) {
  return element.localName === "div" && !element.className && /^[a-z_-]+$/i.test(element.id);
}

/** A landmark, a message, a heading, or one of several like things, which gets one line if it is short. */
function partLines(element, how, mute) {
  const lines = mapLines(element, how, mute);
  if (!lines.length) return lines;
  if (element.matches(MAP_LANDMARKS)) return landmarkLines(element, lines, how);
  const joined = lines.join(" ");
  if (/^h\d$/.test(element.localName)) return [`# ${joined}`];
  if (element.matches(MAP_MESSAGES) && !element.querySelector(FIELDS)) return [`! ${lines.map((line) => line.replace(/^! /, "")).join(" ")}`];
  return joined.length <= MAP_LINE && !lines.some((line) => /^[ !…]/.test(line)) ? [joined] : lines;
}

function landmarkLines(element, lines, how) {
  const role = element.localName === "aside" ? "aside" : roleOf(element).replace("navigation", "nav");
  const name = headingOf(element)[0];
  const count = (roles, noun) => {
    const found = lines.join().match(new RegExp(`\\[[a-z]+\\d+ (${roles})\\b`, "g"))?.length;
    return found ? [`${found} ${noun}${found > 1 ? "s" : ""}`] : [];
  };
  const parts = role === "form" ? [...count("textbox|searchbox|password|select|checkbox|radio|file", "input"), ...count("button", "button")] : [];
  const head = `${role}${name ? ` "${mapText(name, 60)}"` : ""}${parts.length ? ` (${parts.join(", ")})` : ""}:`;
  how.dialog ||= /dialog/.test(role);
  const [most, shown] = MAP_FOLDS.menu;
  if (!how.unfold && /nav|aside/.test(role) && lines.length > most) lines = [...lines.slice(0, shown), `… ${lines.length - shown} more in [${refOf(element)}]`];
  const short = lines.join(" ").length <= MAP_LINE && !lines.some((line) => /^[ !]/.test(line));
  return short ? [`${head} ${lines.join(" ")}`] : [head, ...lines.map((line) => ` ${line}`)];
}

/** A table that lays out a page or a form is drawn as the blocks that it holds. */
function isDataTable(table) {
  return !/presentation|none/.test(table.role ?? "") && (table.localName !== "table" || !table.querySelector("table, h1, h2"));
}

function tableLines(table, how, mute) {
  // Only the rows that are drawn are taken apart, so a long table costs no more than a short one.
  const all = table.rows ? [...table.rows] : queryAll("tr, [role=row]", table);
  const rows = [...Map.groupBy(all.filter((row) => row.checkVisibility() || isVisible(row)), (row) => row.ariaRowIndex ?? row).values()];
  const cellsOf = (parts) => parts.flatMap((row) => [...(row.cells ?? queryAll(CELLS, row))]).filter((cell) => cell.checkVisibility());
  const rowLine = (parts) => {
    const style = getComputedStyle(parts[0]);
    if (isOutOfSight(parts[0], style)) return "";
    const cells = cellsOf(parts).map((cell) => mapLines(cell, how, mute || Number(style.opacity) < 0.1).join(" ") || pictureIn(cell));
    return cells.some(Boolean) ? tidy(handleToken(parts[0], style, getComputedStyle(table)) + cells.join(" | ")) : "";
  };
  const head = rows.length > 0 && isHeaderRow({ parts: rows[0], cells: cellsOf(rows[0]) }) ? rows.shift() : null;
  const [most, first] = rows[0]?.[0].querySelector(`${TEXT_FIELDS}, select`) || !head ? MAP_FOLDS.items : MAP_FOLDS.rows;
  const matches = (parts) => parts.some((row) => plain(row.textContent).replaceAll(" ", "").includes(how.search) || row.querySelector(`${TEXT_FIELDS}, select, [title], [alt], button[aria-label]`));
  const folded = !how.unfold && rows.length > most;
  const shown = folded ? rows.slice(0, first) : how.search && rows.length > 500 ? rows.filter(matches) : rows;
  const caption = table.caption ? mapLines(table.caption, how, mute).join(" ") : "";
  const total = Number(table.ariaRowCount) > rows.length + 1 ? ` of ${table.ariaRowCount}` : "";
  const title = tidy(`table [${refOf(table)}] ${caption} ${rows.length}${total} row${rows.length === 1 ? "" : "s"}: ${head ? rowLine(head) : ""}`);
  const lines = shown.map(rowLine).filter(Boolean);
  return [title, ...[...lines, ...(folded ? [`… ${rows.length - first} more rows`] : [])].map((line) => ` ${line}`)];
}

async function drawMap(options) {
  await whenTrue(isLoaded, 3000);
  const how = { ...options, hidden: (options.hidden ?? []).map((pattern) => new RegExp(pattern)), search: plain(options.search ?? "").replaceAll(" ", ""), drawn: new Set(), dialog: false, shapes: 0, scrolled: {}, left: options.unfold ? 25 * MAP_ELEMENTS : MAP_ELEMENTS };
  const root = options.ref ? elementOf(options.ref) : (document.body ?? document.documentElement);
  let lines = null;
  if (root) {
    // A layer that holds the page's own landmarks is the page.
    const front = options.ref ? null : openModal();
    const modal = front && !front.querySelector("main, [role=main]") && front !== root ? mapLines(front, how) : [];
    if (modal.length) how.drawn.add(front);
    how.dialog ||= modal.length > 0;
    lines = [...(modal.length ? ["dialog, which covers the page:", ...modal.map((line) => ` ${line}`)] : []), ...mapLines(root.matches ? root : parentOf(root), how)];
    if (how.left < 0) lines.push("… The page is too large to map in full. Use find.");
  }
  noteScroll(document.scrollingElement, how);
  return { scrolled: how.scrolled, document: documentName, title: mapText(document.title, 80), dialog: how.dialog, captcha: captchaShown(), lines };
}

function sendsLogin(ref) {
  const button = elementOf(ref);
  const passwords = queryAll("input[type=password]").filter(isVisible);
  const [field] = passwords;
  return passwords.length === 1 && secretFields.has(field) && !!field.value && (button.form ?? closest(button, "form")) === field.form;
}

expose({ drawMap, sendsLogin });

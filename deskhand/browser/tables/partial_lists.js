// Recognizes lists by their shape alone: repeated rows, and scrolling boxes that keep room for rows they do not draw.

const LARGE_HOLE_PX = 200;
const SMALLEST_PANE_PX = 40;
const DRAWN_THINGS = "img, svg, canvas, video, iframe, object, embed, input, select, textarea";

/** Returns the groups of at least `least` visible children that are built alike. */
function alikeChildren(element, least) {
  if (element.childElementCount < least) return [];
  const build = (box) => `${box.localName} ${box.firstElementChild?.localName} ${box.childElementCount}`;
  const shown = [...element.children].filter((child) => child.offsetHeight);
  return [...Map.groupBy(shown, build).values()].filter((group) => group.length >= least);
}

/** Returns the top and bottom of what the pane shows, in the window's coordinates. */
function viewOf(pane) {
  const top = pane === document.scrollingElement ? 0 : rectOf(pane).top + pane.clientTop;
  return { top, bottom: top + pane.clientHeight };
}

function drawsSomething(element) {
  return !PLACEHOLDER.test(element.textContent.trim()) || !!element.shadowRoot || element.matches(`slot, ${DRAWN_THINGS}`) || !!element.querySelector(`slot, ${DRAWN_THINGS}`);
}

/** Returns the large stretches of the pane's scrollable height in which nothing is drawn, in the window's coordinates. */
function holesIn(pane) {
  const drawn = [];
  const visit = (element) => {
    const children = [...childrenOf(element)];
    if (element !== pane) {
      const box = rectOf(element);
      const isLeaf = element.matches(DRAWN_THINGS) || isPane(element) || children.some((node) => node.nodeType === Node.TEXT_NODE && node.data.trim());
      const isSmall = box.height < LARGE_HOLE_PX && element.scrollHeight < LARGE_HOLE_PX;
      if (box.height && (isLeaf || isSmall)) return void (drawsSomething(element) && drawn.push(box));
    }
    for (const child of children) if (child.nodeType === Node.ELEMENT_NODE) visit(child);
  };
  visit(pane);
  const holes = [];
  let reach = viewOf(pane).top - pane.scrollTop;
  const end = reach + pane.scrollHeight;
  for (const { top, bottom } of [...drawn.sort((a, b) => a.top - b.top), { top: end, bottom: end }]) {
    if (top - reach >= LARGE_HOLE_PX) holes.push({ top: reach, bottom: top });
    reach = Math.max(reach, bottom);
  }
  return holes;
}

/** Whether the element scrolls up and down. A page with its own scroll bars hides the overflow, and scrolls by script. */
function isPane(element) {
  const spare = element.scrollHeight - element.clientHeight;
  if (spare <= 1 || element.clientHeight < SMALLEST_PANE_PX) return false;
  if (element === document.scrollingElement) return true;
  if (element.localName === "html" || (element === document.body && getComputedStyle(document.documentElement).overflow === "visible")) return false;
  const { overflowY } = getComputedStyle(element);
  return /auto|scroll/.test(overflowY) || (overflowY === "hidden" && spare > 100);
}

/** Whether a script places the box's rows one by one, or the box has room for another row outside the pane's view. */
function placesRowsByScript(box, pane) {
  const [rows] = alikeChildren(box, 3).sort((a, b) => b.length - a.length);
  if (!rows || rectOf(rows[0]).top === rectOf(rows.at(-1)).top) return false;
  // The drawn rows may be moved as one block, inside a box that has the height of them all.
  const outer = parentOf(box);
  const isMoved = outer && outer !== pane && outer.childElementCount === 1 && !outer.matches("html, body") && /px$/.test(outer.style.height);
  const [view, own] = [viewOf(pane), rectOf(isMoved ? outer : box)];
  if (box === pane || (own.top >= view.top && own.bottom <= view.bottom)) return false;
  if (rows.every((row) => getComputedStyle(row).position === "absolute" && row.offsetWidth > box.offsetWidth / 2)) return true;
  const stays = (child) => /sticky|fixed/.test(getComputedStyle(child).position);
  const children = [...box.children].filter((child) => child.offsetHeight);
  const isDrawn = (child) => drawsSomething(child) && !stays(child);
  const [first, last] = [children.find(isDrawn), children.findLast(isDrawn)];
  if (!first) return false;
  const header = children.slice(0, children.indexOf(first)).filter(stays).reduce((sum, child) => sum + child.offsetHeight, 0);
  // Ordinary padding is the same at both ends.
  const [above, below] = [rectOf(first).top - own.top - header, own.bottom - rectOf(last).bottom];
  const isOutOfView = above > below ? own.top < view.top : own.bottom > view.bottom;
  const sameHeight = rows.slice(0, 9).every((row) => Math.abs(row.offsetHeight - rows[0].offsetHeight) < 2);
  return isOutOfView && sameHeight && Math.abs(above - below) > Math.max(0.9 * rows[0].offsetHeight, 16);
}

/** Returns the scrolling boxes in or around the roots that may hold rows that are not drawn. */
function partialPanes(roots) {
  const around = (node) => lineage(node).find((at) => at.matches && isPane(at));
  const boxes = select("*", roots).filter((element) => element.firstElementChild || element.shadowRoot);
  const isOutOfView = (pane) => (hole) => hole.top < viewOf(pane).top - 1 || hole.bottom > viewOf(pane).bottom + 1;
  const isInRoots = (hole) => roots.some((root) => root === document || (rectOf(root).top < hole.bottom - LARGE_HOLE_PX / 2 && rectOf(root).bottom > hole.top + LARGE_HOLE_PX / 2));
  const inner = new Set(boxes.filter(isPane));
  const panes = [...new Set([...inner, ...roots.map(around)])].filter((pane) => pane && isVisible(pane) && drawsSomething(pane));
  const partial = new Set(panes.filter((pane) => holesIn(pane).some((hole) => isOutOfView(pane)(hole) && (inner.has(pane) || isInRoots(hole)))));
  for (const box of panes.length ? boxes : []) {
    const pane = box.childElementCount > 2 && box.offsetHeight >= LARGE_HOLE_PX / 2 && around(box);
    if (pane && !partial.has(pane) && placesRowsByScript(box, pane)) partial.add(pane);
  }
  return [...partial];
}

/**
 * Whether the roots show rows that may be records, outside tables and navigation. With `surely`, only three or more
 * rows of several texts count, and not if they stand in one line, as tiles of figures do.
 */
function showsRepeatedRows(roots, surely) {
  const textsOf = (row, skip) => piecesOf(row, { skip }).map(([node, text]) => (node ? text.replace(/\s+/g, " ") : "\n")).join("").split("\n").map(tidy).filter(Boolean);
  const mayBeRecord = (row) => {
    if (getComputedStyle(row).display === "inline" || row.querySelector(`${TABLES}, h1`) || queryAll(FIELDS, row).some((field) => isField(field) && !field.matches(TOGGLES) && isVisible(field))) return false;
    const texts = textsOf(row, (part) => part.matches(`label, button, [role=button], ${PAGE_MARGINS}`));
    const isChoice = row.matches("label, button") || (texts.length === 2 && row.querySelector(`a, ${TOGGLES}`) && /^\(?\d+\)?$/.test(texts[1]));
    return !isChoice && (texts.length > 1 || (!surely && /\p{Nd}/u.test(texts[0] ?? "") && !row.querySelector("a")));
  };
  const least = surely ? 3 : 2;
  const isList = (group) => {
    const rows = group.values().filter(mayBeRecord).take(9).toArray();
    return rows.length >= least && (!surely || rectOf(rows[0]).top !== rectOf(rows.at(-1)).top);
  };
  const isApart = (box) => closest(box, `${PAGE_MARGINS}, ${TABLES}, [role=menu], [role=tablist], [role=listbox]`);
  return select("*", roots).some((box) => box.childElementCount >= least && isVisible(box) && !isApart(box) && alikeChildren(box, least).some(isList));
}

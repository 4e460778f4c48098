// Reads a table's pager: the current page, whether more pages follow, and the control for the next page.

const PAGERS = ["pagin", "pager", "paging"]
  .flatMap((word) => [`[class*=${word} i]`, `[id*=${word} i]`, `[aria-label*=${word} i]`])
  .join();
const PAGE_LINK = /[?&/_](p|pg|page|paged|page_?(no|num|number)|offset|start)[=/]\d/i;
const NEXT_PAGE_NAMES = /^((go to )?next( page)?( ?>)?|older|(load|show) more|[>›»→]|>>)$/;
const CALENDARS = "[class*=calendar], [class*=datepicker]";
const FIGURE = "(\\d+(?:[,.]\\d{3})*)";
let turnedAt = Infinity;

/** Returns the elements around the table that belong to no other table. */
function surroundingsOf(table) {
  const others = tablesIn().filter(
    (other) =>
      other.element !== table.element &&
      isListing(other) &&
      !holds(table.element, other.element) &&
      !holds(other.element, table.element),
  );
  const shared = (box) => others.some(({ element }) => holds(box, element));
  const top = lineage(table.element).find(
    (at) => at === document.body || !parentOf(at) || shared(parentOf(at)),
  );
  const roots = [top];
  for (let next = top.nextElementSibling; next && !shared(next); next = next.nextElementSibling)
    roots.push(next);
  return roots;
}

function isSwitchedOff(control) {
  const marked = (at) =>
    [...at.classList].some((name) => /(^|[-_])(disabled|inactive)$/i.test(name) && !name.includes(":"));
  const dead = control.matches("a:not([href]), span") && !looksClickable(control);
  return (
    isDisabled(control) ||
    dead ||
    getComputedStyle(control).pointerEvents === "none" ||
    lineage(control).take(3).some(marked)
  );
}

function isMarkedCurrent(element) {
  return (
    (element.ariaCurrent ?? "false") !== "false" ||
    /(^|[-_ ])(active|current|selected)\b/i.test(element.getAttribute("class") ?? "")
  );
}

/** Returns the set of row elements that hold records. */
function recordRowElements(table) {
  return new Set(table.rows.filter((row) => !isNotice(row, table)).flatMap((row) => row.parts));
}

function outsideRows(table) {
  const rows = recordRowElements(table);
  return (element) => !lineage(element).some((at) => rows.has(at));
}

function follows(table, control) {
  return !!(table.element.compareDocumentPosition(control) & Node.DOCUMENT_POSITION_FOLLOWING);
}

/** Returns the visible page numbers, each as {number, control, current}. */
function pageNumbers(table, roots) {
  const outside = outsideRows(table);
  // Utility classes never name a pager, so any clickable number below the rows may be a page number.
  const turns = (control) =>
    PAGE_LINK.test(control.getAttribute("href") ?? "") ||
    (follows(table, control) && !closest(control, `${CALENDARS}, aside, footer, [role=tablist], [role=grid]`));
  const around = select("a, button, [role=button]", roots)
    .filter((control) => /^\d+$/.test(control.textContent.trim()) && outside(control) && turns(control))
    .map((control) =>
      lineage(control)
        .take(5)
        .find((at) => /\d\D+\d/.test(textOf(at)) || at.querySelectorAll("a, button").length > 1),
    )
    .filter(Boolean);
  const boxes = [...new Set([...select(PAGERS, roots), ...around])].filter(
    (box) => !holds(box, table.element) && outside(box) && isVisible(box),
  );
  const numberIn = (box) =>
    piecesOf(box, { skip: isField }).flatMap(([node, text]) => {
      if (!node || !/^\s*\[?\d{1,7}\]?\s*$/.test(text)) return [];
      const near = lineage(parentOf(node))
        .take(3)
        .filter((at) => holds(box, at) && at !== box && /^\D*\d+\D*$/.test(at.textContent))
        .toArray();
      const control = near.find(
        (at) => at.matches("a[href], button, [role=button], [role=link]") || listensTo(at, "click"),
      );
      return [{ number: Number(text.match(/\d+/)), control, marked: near.some(isMarkedCurrent) }];
    });
  for (const numbers of boxes
    .map(numberIn)
    .filter((numbers) => numbers.length > 1 && numbers.some(({ control }) => control))) {
    const beside = (one) =>
      numbers.some((other) => other.control && Math.abs(other.number - one.number) === 1);
    const marked = numbers.filter((one) => one.marked && beside(one));
    const current = marked.length
      ? marked
      : numbers.filter((one) => (!one.control || isDisabled(one.control)) && beside(one));
    if (current.length === 1 || numbers.some(beside))
      return numbers.map((one) => ({ ...one, current: current.length === 1 && one === current[0] }));
  }
  return [];
}

function figuresOf(match) {
  return match.slice(1).map((figure) => Number(figure.replace(/\D/g, "")));
}

function textAround(table) {
  const rows = recordRowElements(table);
  return surroundingsOf(table)
    .map((root) => textOf(root, { skip: (part) => rows.has(part) }))
    .join(" ");
}

/** Returns the 116 of "Showing 15 of 116" if the table has 15 rows, and otherwise 0. */
function totalBeside(table, rowCount) {
  const part = `${FIGURE} (?:out )?of ${FIGURE}`;
  const said = textAround(table);
  const counts = [`(?:showing|displaying|viewing) ${part}`, `${part} (?:results|records|entries)`]
    .flatMap((pattern) => [...said.matchAll(new RegExp(`\\b${pattern}(?![\\w ]* selected)`, "gi"))])
    .map(figuresOf);
  return counts.find(([shown]) => shown === rowCount)?.[1] ?? 0;
}

/** Returns a text such as "page 1 of 8" for a pager whose current page is in an input or a select. */
function pageInBox(table, roots) {
  for (const box of select("input, select", roots).filter(outsideRows(table))) {
    if (!/^\d+$/.test(box.value) || !isVisible(box)) continue;
    const after = lineage(box)
      .take(3)
      .flatMap((at) => [at.nextSibling, at.nextElementSibling])
      .find((next) => next?.textContent.trim());
    const last = after && tidy(after.textContent).match(new RegExp(`^(?:of|/) ?${FIGURE}(?: pages?)?$`, "i"));
    if (last) return `page ${box.value} of ${last[1]}`;
  }
  return "";
}

/** Whether the control has no name, and its icon is a single arrow that points forward. */
function isForwardArrow(control) {
  // An icon font draws a word such as chevron_right as its picture.
  const glyph = textOf(control, { spoken: true }) ? "" : tidy(control.textContent);
  const icon = [control, ...control.querySelectorAll("*")]
    .flatMap((part) => ["class", "data-icon", "data-testid"].map((name) => part.getAttribute(name)))
    .concat(control.querySelector("use")?.href.baseVal, glyph)
    .join(" ");
  return (
    /(angle|chevron|arrow|caret)[-_]?(right|forward)|next/i.test(icon) &&
    !/double|last|to-line|bar\b/i.test(icon) &&
    !namesOf(control).some((name) => name !== glyph && plainName(name))
  );
}

/** Returns the pager's position as {unit, at, next, more, past, words}. `PagerPosition` in Python explains them. */
function pagerPosition(table, rowCount) {
  const roots = surroundingsOf(table);
  const said = textAround(table);
  const paged = `${said} ${pageInBox(table, roots)}`.match(
    new RegExp(`\\bpage ${FIGURE} ?(?:of|/) ?${FIGURE}`, "i"),
  );
  if (paged) {
    const [at, last] = figuresOf(paged);
    return { unit: "page", at, next: at + 1, more: at < last, past: at > last, words: paged[0] };
  }
  const ranged = said.match(new RegExp(`${FIGURE} ?(?:[-–—]|to) ?${FIGURE} of ${FIGURE}`, "i"));
  if (ranged) {
    const [at, to, total] = figuresOf(ranged);
    return {
      unit: "row",
      at,
      next: to + 1,
      more: to < total && rowCount < total,
      past: at > total,
      words: ranged[0],
    };
  }
  const numbers = pageNumbers(table, roots);
  const at = numbers.find(({ current }) => current)?.number;
  const last = Math.max(...numbers.map(({ number, control }) => (control ? number : 0)));
  return at === undefined
    ? null
    : {
        unit: "page",
        at,
        next: at + 1,
        more: at < last,
        past: false,
        words: `page ${at} of ${Math.max(at, last)}`,
      };
}

/**
 * Finds the control for the next page: the target, the next page's number or a nameless arrow. Returns {ref,
 * text}, or {off} if it is disabled, {several}, {badSelector}, or {unknown} with the controls of a pager that
 * the target does not match.
 */
function pagerControl(target, within) {
  const table = tableReading.grid.look();
  const roots = surroundingsOf(table);
  const outside = outsideRows(table);
  const offer = (control) =>
    isSwitchedOff(control) ? { off: true } : { ref: refOf(control), text: describe(control) };
  const { places } = placesFor({ ...within, row: {} });
  for (const locator of target) {
    if (locator.css && !isSelector(locator.css)) return { badSelector: locator.css };
    const all = matchesFor(locator, "click", places).elements.filter(outside);
    const own = locator.nth
      ? all.slice(locator.nth - 1, locator.nth)
      : all.filter((control) => roots.some((root) => holds(root, control)));
    // The same pager is often both above and below the rows.
    const twins =
      own.length === 2 && follows(table, own[0]) !== follows(table, own[1]) && own[0].href === own[1].href;
    const controls = twins
      ? own.slice(1)
      : own.length || locator.nth || !locator.css
        ? distinct(own, "click")
        : all;
    if (controls.length > 1) return { several: controls.map(describe) };
    if (controls.length) return offer(controls[0]);
  }
  const numbers = pageNumbers(table, roots);
  const current = numbers.find((one) => one.current);
  const following =
    current && numbers.find(({ number, control }) => control && number === current.number + 1);
  if (following) return offer(following.control);
  if (current) return {};
  const pressable = select("a, button, [role=button]", roots).filter(
    (control) => outside(control) && isVisible(control) && !closest(control, CALENDARS),
  );
  const inPager = (control) => closest(control, PAGERS) && !holds(closest(control, PAGERS), table.element);
  // The same pager may be above and below the rows, and "Last" comes after "Next".
  const saysNext = (control) =>
    !textOf(control) && namesOf(control).some((name) => /^(go to )?next page$/.test(plain(name)));
  const arrow =
    pressable.find((control) => inPager(control) && isForwardArrow(control)) ??
    (target.some(({ name }) => plain(name ?? "") === "next") && pressable.find(saysNext));
  if (arrow) return offer(arrow);
  const leadsOn = (control) =>
    control.matches("[rel~=next]") ||
    namesOf(control).some((name) => NEXT_PAGE_NAMES.test(plain(name)) || NEXT_PAGE_NAMES.test(plainName(name)));
  const pairsWithArrowBack = (control) =>
    isForwardArrow(control) && /(angle|chevron|arrow|caret)[-_]?left/i.test(control.previousElementSibling?.innerHTML);
  const paging = (control) =>
    inPager(control)
      ? PAGE_LINK.test(control.href ?? "") || /next/i.test(`${control.className} ${parentOf(control).className}`)
      : follows(table, control) &&
        ((control.pathname === location.pathname && PAGE_LINK.test(control.search)) || pairsWithArrowBack(control));
  const signs = pressable.filter(
    (control) =>
      (leadsOn(control) || paging(control)) &&
      !isSwitchedOff(control) &&
      !(/^\d+$/.test(textOf(control)) && lineage(control).take(2).some(isMarkedCurrent)),
  );
  return {
    unknown: [...signs, ...numbers.map(({ control }) => control).filter(Boolean)].slice(0, 5).map(describe),
  };
}

expose({
  pagerControl,
  aimAtPager(ref, marks) {
    turnedAt = now();
    return aimToClick(ref, marks);
  },
});

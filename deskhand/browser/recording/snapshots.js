// Takes a snapshot of a page for the trail: its messages, headings, tables and field values.
// Learning compares snapshots to find what an action changed, and where a value came from.

const SNAPSHOT_LIMITS = { firstRows: 6, rows: 20, columns: 20, largestTable: 1000, values: 60, text: 300 };

/** Returns the text, or "" if it is too long. A cut could leave part of a secret, which the scrubber would miss. */
function snapshotText(text, most = SNAPSHOT_LIMITS.text) {
  return text.length > most ? "" : text;
}

function snapshotMessages() {
  const named = ["toast", "snackbar", "notice", "flash", "notification", "success", "message"];
  const selector = `${ALERTS}, [role=status], [aria-live], ${named.map((name) => `[class*=${name} i]`)}`;
  const boxes = queryAll(selector)
    .flatMap((box) => (box.matches("ul, ol") ? [...box.children] : [box]))
    .filter((box) => box.textContent.trim() && !closest(box, `td, nav, ${PRESSABLE}`) && isVisible(box))
    .filter((box) => !isField(box) && !box.querySelector(FIELDS) && snapshotText(textOf(box)));
  const buttons = (part) => part.matches("button, [role=button], .button, .buttons, .btn");
  const marks = (box) => [...lineage(box).take(3)].filter((at) => at.matches?.(":not(html, body)"));
  return innermost([...new Set(boxes)])
    .slice(0, 10)
    .map((box) => ({
      parts: piecesOf(box, { skip: buttons })
        .map(([, text]) => tidy(text))
        .filter(Boolean),
      bad: marks(box).some((at) => /error|danger|invalid|fail|warning/i.test(at.getAttribute("class") ?? "")),
    }))
    .filter(({ parts }) => parts.length);
}

function snapshotColumns(table) {
  // A header may also hold a count or a sort rank, which will differ on the next page.
  const steady = (names) => names.find((name) => /\p{L}/u.test(name) && !/\d/.test(name)) ?? names[0] ?? "";
  return table.columns.slice(0, SNAPSHOT_LIMITS.columns).map((names) => snapshotText(steady(names), 60));
}

function snapshotTables(words) {
  const tables = tablesIn().filter(({ declared, columns }) => declared && columns.length);
  return tables.slice(0, 5).map((table) => {
    const columns = snapshotColumns(table);
    const mentions = table.rows.slice(0, SNAPSHOT_LIMITS.largestTable).map((row) => {
      const text = row.parts[0].textContent.toLowerCase();
      return [row, words.reduce((sum, word) => sum + (text.includes(word) ? word.length : 0), 0)];
    });
    const likeliest = mentions.filter(([, score]) => score).sort((a, b) => b[1] - a[1]);
    const rows = [...new Set([...table.rows.slice(0, SNAPSHOT_LIMITS.firstRows), ...likeliest.map(([row]) => row)])];
    const named = likeliest.slice(0, 3).flatMap(([row]) => row.parts).filter((part) => !trailIsMenu(part));
    const ids = named.flatMap((part) => trailLinksIn(part).slice(0, 20).map((link) => [link.href, trailIds(link, part)]));
    const texts = ({ cells }) => columns.map((_, at) => snapshotText(cellText(cells[at])));
    const links = select("a[href]:not([href^='#'])", rows[0]?.parts ?? []).slice(0, 8).filter(isVisible);
    return {
      columns,
      rows: rows.slice(0, SNAPSHOT_LIMITS.rows).map(texts),
      count: table.rows.length,
      ids: Object.fromEntries(ids.filter(([, parts]) => parts.length)),
      links: Object.fromEntries(links.map((link) => [link.href, snapshotText(namesOf(link)[0] ?? "")])),
    };
  });
}

function snapshotValue(element) {
  const hidden = element.type === "password" || secretFields.has(element);
  return hidden || !(isField(element) || element.matches(TOGGLES)) ? "" : `${valueOf(element)}`;
}

function snapshotValues() {
  const values = new Map();
  const add = (name, value) => {
    const key = snapshotText(tidy(name ?? "").replace(/[\s:*]+$/, ""), 60);
    if (key && !values.has(key)) values.set(key, snapshotText(value));
  };
  const fields = queryAll(FIELDS).filter((field) => isField(field) && !closest(field, "tbody td ~ td ~ td"));
  for (const field of fields.slice(0, 4 * SNAPSHOT_LIMITS.values))
    if (!trailIsSearchBox(field) && !field.closest("td:first-child") && faceOf(field))
      add(namesOf(field)[0] ?? looseNamesOf(field)[0], snapshotValue(field));
  const captions = queryAll("dt, label, tbody tr > :first-child:nth-last-child(2)").slice(0, SNAPSHOT_LIMITS.values);
  for (const caption of captions.filter((each) => !each.control && isVisible(each))) {
    const node = valueBeside(caption);
    if (node && !node.matches?.(FIELDS) && !node.querySelector?.(FIELDS)) add(captionOf(caption), `${valueOf(node)}`);
  }
  return Object.fromEntries([...values].slice(0, SNAPSHOT_LIMITS.values));
}

/** Returns the page's own search box and the URL that it opens. A box in the navigation is ignored. */
function snapshotSearch() {
  const own = (field) => trailIsSearchBox(field) && isVisible(field) && !closest(field, "nav, aside");
  const box = queryAll(TEXT_FIELDS).find(own);
  const gets = box?.form && box.name && !/post/i.test(box.form.getAttribute("method"));
  const address = gets && URL.parse(box.form.getAttribute("action") || document.URL, document.baseURI);
  return {
    search: address ? `${address.origin}${address.pathname}?${encodeURIComponent(box.name)}=` : null,
    search_box: (box && trailNames(box, "fill")[0]) ?? null,
  };
}

/** Returns a hash of the URL, the text and the number of selected controls, to tell whether the page changed. */
function snapshotHash() {
  const chosen = "input:checked, [aria-checked=true], [aria-selected=true], [aria-pressed=true]";
  const shown = `${location.href} ${document.body?.innerText} ${document.querySelectorAll(chosen).length}`;
  let hash = 0;
  for (let at = 0; at < shown.length; at++) hash = (Math.imul(hash, 31) + shown.charCodeAt(at)) | 0;
  return `${hash}`;
}

function snapshotAsksForSecret(field) {
  const code = /one.time|\b(t?otp|2fa|mfa)\b|(verification|authentication|security|login) code|^code$/i;
  return field.type === "password" || [field.autocomplete, ...namesOf(field)].some((name) => code.test(name));
}

/**
 * Returns the snapshot. Rows that mention `words` are preferred. Without `words`, it has only identity and
 * messages.
 */
function pageSnapshot(words) {
  const brief = {
    url: location.href,
    document: `${performance.timeOrigin}`,
    state: snapshotHash(),
    dialog: !!openModal(),
    messages: snapshotMessages(),
  };
  if (!words) return brief;
  const texts = (selector, most) =>
    queryAll(selector)
      .slice(0, most)
      .filter(isVisible)
      .map((element) => snapshotText(textOf(element), 100))
      .filter(Boolean);
  const inputs = queryAll("input:not([type=hidden], [type=checkbox])").slice(0, 20).filter(isVisible);
  return {
    ...brief,
    password: inputs.some((field) => field.type === "password" || (inputs.length < 9 && snapshotAsksForSecret(field))),
    invalid: invalidFields().some(faceOf),
    headings: [snapshotText(tidy(document.title)), ...texts("h1, h2", 8)].filter(Boolean),
    tables: snapshotTables(words),
    values: snapshotValues(),
    ...snapshotSearch(),
    menu: texts(":is(header, nav, aside, [id*=header], [role=navigation]) :is(a, button), [href*=logout]", 30),
  };
}

expose({ pageSnapshot });

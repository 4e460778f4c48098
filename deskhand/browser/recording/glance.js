// What a trail keeps of a page: enough to tell what an action brought about, and where a value came from.

const GLANCE = { firstRows: 6, rows: 20, columns: 20, largestTable: 1000, values: 60, text: 300 };

/** A text that is too long is left out. Cutting it could leave a part of a secret that no scrubber knows. */
function glanceText(text, most = GLANCE.text) {
  return text.length > most ? "" : text;
}

function glanceMessages() {
  const named = ["toast", "snackbar", "notice", "flash", "notification", "success", "message"];
  const selector = `${ALERTS}, [role=status], [aria-live], ${named.map((name) => `[class*=${name} i]`)}`;
  const boxes = queryAll(selector)
    .flatMap((box) => (box.matches("ul, ol") ? [...box.children] : [box]))
    .filter((box) => box.textContent.trim() && !closest(box, `td, nav, ${PRESSABLE}`) && isVisible(box))
    .filter((box) => !isField(box) && !box.querySelector(FIELDS) && glanceText(textOf(box)));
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

function glanceColumns(table) {
  // A header may also hold a count or a sort's rank, which is another on the next page.
  const steady = (names) => names.find((name) => /\p{L}/u.test(name) && !/\d/.test(name)) ?? names[0] ?? "";
  return table.columns.slice(0, GLANCE.columns).map((names) => glanceText(steady(names), 60));
}

function glanceTables(words) {
  const tables = tablesIn().filter(({ declared, columns }) => declared && columns.length);
  return tables.slice(0, 5).map((table) => {
    const columns = glanceColumns(table);
    const mentions = table.rows.slice(GLANCE.firstRows, GLANCE.largestTable).map((row) => {
      const text = row.parts[0].textContent.toLowerCase();
      return [row, words.reduce((sum, word) => sum + (text.includes(word) ? word.length : 0), 0)];
    });
    const likeliest = mentions.filter(([, score]) => score).sort((a, b) => b[1] - a[1]);
    const rows = [...table.rows.slice(0, GLANCE.firstRows), ...likeliest.map(([row]) => row)];
    const texts = ({ cells }) => columns.map((_, at) => glanceText(cellText(cells[at])));
    const links = select("a[href]:not([href^='#'])", rows[0]?.parts ?? []).slice(0, 8).filter(isVisible);
    return {
      columns,
      rows: rows.slice(0, GLANCE.rows).map(texts),
      count: table.rows.length,
      links: Object.fromEntries(links.map((link) => [link.href, glanceText(namesOf(link)[0] ?? "")])),
    };
  });
}

function glanceValue(element) {
  const hidden = element.type === "password" || secretFields.has(element);
  return hidden || !(isField(element) || element.matches(TOGGLES)) ? "" : `${valueOf(element)}`;
}

function glanceValues() {
  const values = new Map();
  const add = (name, value) => {
    const key = glanceText(tidy(name ?? "").replace(/[\s:*]+$/, ""), 60);
    if (key && !values.has(key)) values.set(key, glanceText(value));
  };
  const fields = queryAll(FIELDS).filter((field) => isField(field) && !closest(field, "tbody td ~ td ~ td"));
  for (const field of fields.slice(0, 4 * GLANCE.values))
    if (!trailSearches(field) && !field.closest("td:first-child") && faceOf(field))
      add(namesOf(field)[0] ?? looseNamesOf(field)[0], glanceValue(field));
  const captions = queryAll("dt, label, tbody tr > :first-child:nth-last-child(2)").slice(0, GLANCE.values);
  for (const caption of captions.filter((each) => !each.control && isVisible(each))) {
    const node = valueBeside(caption);
    if (node && !node.matches?.(FIELDS) && !node.querySelector?.(FIELDS)) add(captionOf(caption), `${valueOf(node)}`);
  }
  return Object.fromEntries([...values].slice(0, GLANCE.values));
}

/** The page's own search box, and the address that it opens. A box in the menu searches something else. */
function glanceSearch() {
  const own = (field) => trailSearches(field) && isVisible(field) && !closest(field, "nav, aside");
  const box = queryAll(TEXT_FIELDS).find(own);
  const gets = box?.form && box.name && !/post/i.test(box.form.getAttribute("method"));
  const address = gets && URL.parse(box.form.getAttribute("action") || document.URL, document.baseURI);
  return {
    search: address ? `${address.origin}${address.pathname}?${encodeURIComponent(box.name)}=` : null,
    search_box: (box && trailNames(box, "fill")[0]) ?? null,
  };
}

function glanceState() {
  const chosen = "input:checked, [aria-checked=true], [aria-selected=true], [aria-pressed=true]";
  const shown = `${location.href} ${document.body?.innerText} ${document.querySelectorAll(chosen).length}`;
  let hash = 0;
  for (let at = 0; at < shown.length; at++) hash = (Math.imul(hash, 31) + shown.charCodeAt(at)) | 0;
  return `${hash}`;
}

function glanceAsksForSecret(field) {
  const code = /one.time|\b(t?otp|2fa|mfa)\b|(verification|authentication|security|login) code|^code$/i;
  return field.type === "password" || [field.autocomplete, ...namesOf(field)].some((name) => code.test(name));
}

/** With no `words` it is brief: only which page this is, and its messages. */
function glance(words) {
  const brief = {
    url: location.href,
    document: `${performance.timeOrigin}`,
    state: glanceState(),
    dialog: !!openModal(),
    messages: glanceMessages(),
  };
  if (!words) return brief;
  const texts = (selector, most) =>
    queryAll(selector)
      .slice(0, most)
      .filter(isVisible)
      .map((element) => glanceText(textOf(element), 100))
      .filter(Boolean);
  const inputs = queryAll("input:not([type=hidden], [type=checkbox])").slice(0, 20).filter(isVisible);
  return {
    ...brief,
    password: inputs.some((field) => field.type === "password" || (inputs.length < 9 && glanceAsksForSecret(field))),
    invalid: invalidFields().some(faceOf),
    headings: [glanceText(tidy(document.title)), ...texts("h1, h2", 8)].filter(Boolean),
    tables: glanceTables(words),
    values: glanceValues(),
    ...glanceSearch(),
    menu: texts(":is(header, nav, aside, [id*=header], [role=navigation]) :is(a, button), [href*=logout]", 30),
  };
}

expose({ glance });

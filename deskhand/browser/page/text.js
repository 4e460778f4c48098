// Extracts an element's visible text, normalizes text for comparing, and finds text on the page.

const FIELDS =
  "input, textarea, select, [contenteditable]:not([contenteditable=false]), [role=combobox], [role=textbox]";
const BUTTON_INPUTS = "input:is([type=submit], [type=button], [type=reset])";
const NO_TEXT = new Set([
  "script",
  "style",
  "noscript",
  "template",
  "head",
  "iframe",
  "title",
  "desc",
  "datalist",
]);
const ICON_FONTS = /material (icons|symbols)/i;

/** Removes invisible and private-use characters, and collapses white space. */
function tidy(text) {
  return text
    .replace(/[\u200b-\u200f\u00ad\ufeff\ue000-\uf8ff]/g, "")
    .replace(/\s+/g, " ")
    .trim();
}

/** Lowers the case, and replaces typographic quotes and dashes with ASCII ones. */
function fold(text) {
  return foldMarks(text).toLowerCase();
}

/** Like `fold`, but keeps the case. */
function foldMarks(text) {
  return text
    .normalize("NFKC")
    .replace(/[‘’]/g, "'")
    .replace(/[“”]/g, '"')
    .replace(/[−‐‑]/g, "-");
}

/** Normalizes a text for comparing, so that case, spacing and the style of quotes make no difference. */
function plain(text) {
  return tidy(fold(text));
}

/**
 * Like `plain`, and also removes icon glyphs and a trailing colon or asterisk, unless nothing else is left.
 */
function plainName(text) {
  const whole = plain(text);
  const bare = whole
    .replace(/[\p{So}\p{Extended_Pictographic}\u2190-\u21ff\u25a0-\u25ff\ufe0f«»‹›]/gu, " ")
    .replace(/(?<=\() | (?=\))/g, "")
    .replace(/^\s*[+*×]\s|(\.\.\.|[\s:*])+$/g, "");
  return tidy(bare) || whole;
}

function shownValue(field) {
  if (field.localName === "select")
    return [...field.selectedOptions].map((option) => option.label).join(", ");
  return /^(password|checkbox|radio|hidden|file|image)$/.test(field.type) ? "" : field.value;
}

/**
 * The visible text under `root`, as [node, text] pieces. A piece with no node separates two blocks.
 * `skip(element)` leaves a subtree out. `spoken` includes text that only screen readers present.
 */
function piecesOf(root, { skip, spoken } = {}) {
  const pieces = [];
  const visit = (element) => {
    if (NO_TEXT.has(element.localName) || (element !== root && skip?.(element))) return;
    const style = getComputedStyle(element);
    const { display } = style;
    if (element !== root) {
      if (display === "none" || style.opacity === "0" || (!spoken && isTuckedAway(element, style))) return;
      if (display !== "inline" && style.overflowY === "hidden" && element.clientHeight === 0) return;
      if (element.matches("i, span, mat-icon") && ICON_FONTS.test(style.fontFamily)) return;
    }
    const spaced = () =>
      style.marginLeft !== "0px" ||
      style.marginRight !== "0px" ||
      (style.paddingLeft !== "0px" && element.localName !== "mark");
    const parted = display === "inline" ? element.localName === "br" || spaced() : display !== "contents";
    const shown = style.visibility === "visible";
    if (parted) pieces.push([null, " "]);
    if (/^(input|textarea|select)$/.test(element.localName)) {
      if (shown) pieces.push([element, shownValue(element)]);
    } else if (style.contentVisibility !== "hidden") {
      const folded = element.localName === "details" && !element.open;
      for (const child of childrenOf(element)) {
        if (folded && child.localName !== "summary") continue;
        if (child.nodeType === Node.ELEMENT_NODE) visit(child);
        else if (child.nodeType === Node.TEXT_NODE && shown) pieces.push([child, child.data]);
      }
    }
    if (parted) pieces.push([null, " "]);
  };
  const top = root === document ? document.documentElement : root;
  if (top) visit(top);
  return pieces;
}

function textOf(element, options) {
  return tidy(
    piecesOf(element, options)
      .map(([, text]) => text)
      .join(""),
  );
}

function isField(element) {
  return element.matches(FIELDS) && !element.matches(BUTTON_INPUTS);
}

/** A pattern for the text as whole words: `Paid` is not in `Unpaid`, nor `12` in `12.50` or `1,012`. */
function wordsPattern(text, folded = fold) {
  const wanted = tidy(folded(text));
  const letter = "[[\\p{L}\\p{N}\\p{M}]--[\\p{sc=Han}\\p{sc=Hiragana}\\p{sc=Katakana}\\p{sc=Thai}]]";
  const edge = (character, pattern) => (new RegExp(letter, "v").test(character ?? "") ? pattern : "");
  const before = edge(wanted[0], `(?<!${letter})`) + (/^\d/.test(wanted) ? "(?<!\\d[.,])" : "");
  const after = edge(wanted.at(-1), `(?!${letter})`) + (/\d$/.test(wanted) ? "(?![.,]\\d)" : "");
  // A count in brackets is often a box of its own, which reads as spaces around it.
  const body = wanted
    .replace(/[\\^$.*+?()[\]{}|/]/g, "\\$&")
    .replaceAll(" ", " +")
    .replace(/\\\((\d+)\\\)/g, "\\( *$1 *\\)");
  return new RegExp(before + body + after, "gv");
}

/** Each place where `text` shows under `root`, as the nodes that hold it. With `options.cased`, the case must match. */
function occurrences(root, text, options) {
  const folded = options?.cased ? foldMarks : fold;
  if (!plain(text)) return [];
  let whole = "";
  const spans = [];
  for (const [node, raw] of piecesOf(root, options)) {
    const start = whole.length;
    whole += /\S/.test(raw)
      ? folded(raw)
          .replace(/[\u200b-\u200f\u00ad\ue000-\uf8ff]/g, "")
          .replace(/\s/g, " ")
      : raw && " ";
    if (node && /\S/.test(raw)) spans.push({ node, start, end: whole.length });
  }
  let first = 0;
  return [...whole.matchAll(wordsPattern(text, folded))].map(({ index, 0: match }) => {
    while (spans[first].end <= index) first++;
    const nodes = [];
    for (let at = first; spans[at]?.start < index + match.length; at++) nodes.push(spans[at].node);
    return nodes;
  });
}

/** Truncates with an ellipsis, which tells the scrubber that the last characters may begin a secret. */
function shorten(text, most = 80) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

// Detects a negation beside a matched text ("Not paid" for "paid"), and a match that is only part of a cell.

const LINE_REACH = 160;
const BUTTONS = "button, [role=button]";
const ANY_WORD = "[\\p{L}\\p{N}'#$€£-]+";
const NOT = "not|never|nicht|non|pas|não|niet|inte|ikke|nie|не";
const NEGATIONS = `${NOT}|no|none|nothing|neither|nor|without|cannot|\\p{L}+n't|unable|failed|fails|failure|error|0|kein\\p{L}*|ohne|aucune?|jamais|impossible|sans|nunca|ning[uú]n\\p{L}*|sin|nenhuma?|sem|nessun\\p{L}*|senza|geen|нет`;
const AUXILIARIES = "is|are|was|were|has|have|had|could|can|will|did|does|be|been|yet|ist|wurde|konnte|été";
const CLAUSE_END = /[.,](?!\d)|[;:!?|()[\]"«»•·—–、。]| - | (?:and|but|und|aber|et|mais|pero) /u;
const OPPOSITE_BEFORE = new RegExp(
  `(?:^|[^\\p{L}])(?:(?:${NOT})(?: (?:${AUXILIARIES}))* |(?:un|non|not)-)$|[未不] ?$`,
  "u",
);
const NEGATION_BEFORE = new RegExp(`(?:^| )(?:${NEGATIONS})(?: ${ANY_WORD}){0,5} $|(?:[✗✘❌]|没有|无法|未能) ?$`, "u");
const NEGATION_AFTER = new RegExp(
  `^(?: (?:${AUXILIARIES}))* (?:not|never|nicht|cannot|\\p{L}+n't|failed|unsuccessful|fehlgeschlagen|değil)(?!\\p{L})` +
    `|^ ?(?:失败|失敗|に失敗|(?:でき|され|し|ではあり)(?:てい)?ません)`,
  "u",
);
const OPPOSITE_AFTER = /^ ?[:=?] ?(no|false|never|nein|non|não|nee|нет)[.!]?$/u;

/** Returns the element that holds the node's line. A button's caption is a line of its own. */
function lineBoxOf(node) {
  const flows = (at) => /^(inline|contents)/.test(getComputedStyle(at).display) && !at.matches(`${BUTTONS}, li`);
  return lineage(parentOf(node)).find((at) => !flows(at));
}

/** The text on the node's line, before or after it. `step` is "previousNode" or "nextNode". */
function lineBeside(node, step) {
  const box = lineBoxOf(node);
  if (!box?.contains(node)) return "";
  const walker = document.createTreeWalker(box, NodeFilter.SHOW_TEXT | NodeFilter.SHOW_ELEMENT);
  const parts = [];
  walker.currentNode = node;
  while (parts.join("").length < LINE_REACH && walker[step]() && walker.currentNode.localName !== "br") {
    const other = walker.currentNode;
    if (other.nodeType !== Node.TEXT_NODE || !/\S/.test(other.data) || !textOf(parentOf(other))) continue;
    if (!isShowing(parentOf(other)) || ICON_FONTS.test(getComputedStyle(parentOf(other)).fontFamily)) continue;
    // Another link, or a count in a menu, is no part of this sentence.
    const [link, otherLink] = [node, other].map((at) => closest(at, "a[href]"));
    const apart = otherLink ? otherLink !== link : link && /^\s*\d+\s*$/.test(other.data);
    if (apart || lineBoxOf(other) !== box) break;
    parts.push(other.data);
  }
  return (step === "nextNode" ? parts : parts.reverse()).join(" ");
}

/** Returns {before, after}, the text on both sides, for each match of `text` in the string `own`. */
function sidesIn(own, text, lead = "", tail = "") {
  const spaced = (part) => fold(part).replace(/[\u200b-\u200f\u00ad\ue000-\uf8ff]/g, "").replace(/\s+/g, " ");
  const line = spaced(own);
  return [...line.matchAll(wordsPattern(text))].map(({ index, 0: match }) => ({
    before: spaced(`${lead} ${line.slice(0, index)}`).slice(-LINE_REACH),
    after: spaced(`${line.slice(index + match.length)} ${tail}`).slice(0, LINE_REACH).trimEnd(),
  }));
}

/** Returns `sidesIn` for an occurrence on the page, given as its text nodes. */
function sidesOf(nodes, text) {
  const texts = nodes.map((node) => node.data ?? shownValue(node));
  const [lead, tail] = [lineBeside(nodes[0], "previousNode"), lineBeside(nodes.at(-1), "nextNode") || valueOfTerm(nodes)];
  const keepsBreaks = getComputedStyle(parentOf(nodes[0])).whiteSpaceCollapse !== "collapse";
  const found = ["", " "].map((gap) => {
    const lines = keepsBreaks ? texts.join(gap).split("\n") : [texts.join(gap)];
    return lines.flatMap((line, at) => sidesIn(line, text, at ? "" : lead, at < lines.length - 1 ? "" : tail));
  });
  return found.find((sides) => sides.length) ?? [{ before: "", after: "" }];
}

/** Returns ": No" if the nodes are a term (dt or th), such as "Paid", whose value is "No". Otherwise "". */
function valueOfTerm(nodes) {
  const value = closest(nodes.at(-1), "dt, th")?.nextElementSibling;
  const said = value?.matches("dd, td") ? `: ${plain(textOf(value))}` : "";
  return OPPOSITE_AFTER.test(said) ? said : "";
}

/** Returns "opposite" for "Not paid", "negated" for a nearby negation as in "No order was paid", or null. */
function negationAt({ before, after }) {
  if (OPPOSITE_BEFORE.test(before) || OPPOSITE_AFTER.test(after.replace(/^ ?: :/, ":"))) return "opposite";
  // "No 12" is a number, and a quote that opens the text does not end the clause.
  const clause = before
    .replace(/(^| )no (?=#?\d)/g, "$1")
    .replace(/ ["'«„] ?$/, " ")
    .split(CLAUSE_END)
    .at(-1);
  return NEGATION_BEFORE.test(clause) || NEGATION_AFTER.test(after) ? "negated" : null;
}

/** Whether the text is the whole text of its cell, or of an element in the cell. */
function fillsElement(nodes, text, cells) {
  const cell = cells.find((cell) => cell && holds(cell, nodes[0]));
  if (!cell) return false;
  const says = (at) => at.matches && holds(cell, at) && plainName(textOf(at)) === plainName(text);
  return cellSays(cell, plain(text)) || lineage(nodes[0]).some(says);
}

const UNSPACED_JOINT = /^(\p{sc=Han}{2}|[\p{sc=Katakana}ー]{2}|\p{sc=Thai}{2})$/u;

/** Whether the text begins or ends inside a word of a script that has no spaces, by the browser's dictionary. */
function splitsWord({ before, after }, text) {
  const line = before + text + after;
  const joints = [before.length, before.length + text.length].filter((at) => at > 0 && UNSPACED_JOINT.test(line.slice(at - 1, at + 1)));
  const words = joints.length && new Intl.Segmenter(undefined, { granularity: "word" }).segment(line);
  return joints.some((at) => words.containing(at).index !== at);
}

/**
 * Says why an occurrence does not count: "opposite", "negated", "inside" or "part". Returns null if it counts. With
 * `cells`, the occurrence must be a whole cell, or a whole line or element in a cell.
 */
function flawOf(nodes, text, cells) {
  const flaws = sidesOf(nodes, text).map((sides) => {
    const negation = negationAt(sides) ?? (splitsWord(sides, plain(text)) ? "inside" : null);
    const fillsLine = !/[\p{L}\p{N}%$€£+−-]/u.test(sides.before + sides.after);
    if (!cells || negation === "opposite") return negation;
    return fillsLine || fillsElement(nodes, text, cells) ? negation : "part";
  });
  return flaws.includes(null) ? null : flaws[0];
}

expose({ affirms: (whole, text) => sidesIn(whole, text).some((sides) => !negationAt(sides)) });

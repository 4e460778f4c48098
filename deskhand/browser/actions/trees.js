// Finds the box of an item in a tree, and reads its state. Trees often draw their boxes with no role or state.

const TREE_ITEM = "[role=treeitem]";
const CHECKED_CLASS = /(^|(?<!not)[-_ ])checked($|[-_ ])/i;
const MIXED_CLASS = /(in|un)determin|partsel|partial|half-?checked/i;

/** Whether the element holds the items that are nested in an item of a tree or a menu. */
function isSubList(element) {
  return element.matches(`[role=group], [role=menu], ${TREE_ITEM}`);
}

/** The item's own box, and not that of an item nested in it. An item with `aria-checked` may be its own box. */
function boxOfItem(item) {
  const own = (selector) => queryAll(selector, item).find((box) => closest(box, TREE_ITEM) === item && faceOf(box));
  return own(TOGGLES) ?? own("[class*=checkbox i]:empty") ?? (item.ariaChecked ? item : null);
}

/** The names that a box has from its item. The text before a box belongs to another item. */
function namesInTree(box) {
  const item = closest(parentOf(box), TREE_ITEM);
  const [names, beside] = [namesOf(item), captionBeside(box)];
  return beside && names[0]?.includes(beside) ? [beside, ...names] : names;
}

/** The state that a tree gives for one of its boxes: "true", "false", "mixed", or null if it gives none. */
function stateInTree(box) {
  const item = closest(box, TREE_ITEM);
  if (!item) return null;
  if (item.ariaChecked) return item.ariaChecked;
  const parts = [...lineage(box)];
  const classes = parts.slice(0, parts.indexOf(item) + 1).map((part) => part.getAttribute("class")).join(" ");
  // Where only one item can be selected, aria-selected marks the highlighted item and says nothing of its box.
  const selected = closest(item, "[aria-multiselectable=true]") && item.ariaSelected;
  if (selected === "true") return "true";
  if (MIXED_CLASS.test(classes)) return "mixed";
  return CHECKED_CLASS.test(classes) ? "true" : selected || null;
}

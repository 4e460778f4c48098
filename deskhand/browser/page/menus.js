// Recognises a menu that the run's own input has opened. Its items win over the page's controls of the same name.

const MENUS = "[role=menu], [class*=menu i], [id*=menu i]";
const MENU_LOAD_MS = 3000;
const openedMenus = new WeakSet();
let hasRightClicked = false;

/** Whether the element is in a menu that floats over the page, and that appeared after an input. */
function isInOpenedMenu(element) {
  if (!element.matches) return false;
  const floats = (at) => /absolute|fixed/.test(getComputedStyle(at).position);
  const around = [...lineage(parentOf(element))];
  if (around.some((at) => openedMenus.has(at))) return true;
  const inside = around.slice(0, around.findIndex(floats) + 1);
  const layer = inside.at(-1);
  if (!inside.some((at) => at.matches(MENUS)) || inside.some((at) => at.matches("nav, aside"))) return false;
  const isNew = ([node, text]) => node?.nodeType !== Node.TEXT_NODE || !/\S/.test(text) || isFresh(node);
  if (sinceMark.address !== location.href || !piecesOf(layer).every(isNew)) return false;
  openedMenus.add(layer);
  return true;
}

/** Whether the last input has just started a request, which may be fetching the items of a menu. */
function awaitsMenu() {
  return !!sinceMark.before && requestsSinceInput().length > 0 && now() - activity.inputAt < MENU_LOAD_MS;
}

/** Waits for the menu that a right click opens. */
function contextMenuLoaded() {
  hasRightClicked = true;
  return whenTrue(() => !awaitsMenu() && !awaitsTimer(100, activity.inputAt), MENU_LOAD_MS);
}

expose({ contextMenuLoaded });

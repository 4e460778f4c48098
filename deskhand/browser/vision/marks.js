// Finds the controls to number on a screenshot, for a model that cannot aim.

/** Returns the box of each control that is in sight and uncovered. */
function controlsInSight() {
  const found = new Map();
  for (const element of queryAll("body *").slice(0, MAP_ELEMENTS)) {
    const declared = element.matches(CONTROLS);
    const face = declared ? faceOf(element) : element;
    const box = face?.getBoundingClientRect();
    if (!box || box.width < 4 || box.height < 4 || box.bottom < 0 || box.top > innerHeight || found.has(face)) continue;
    if (!declared && (closest(element, CONTROLS) || element.querySelector(CONTROLS) || !reactsAlone(element, getComputedStyle(element), getComputedStyle(parentOf(element))))) continue;
    const first = face.getClientRects()[0] ?? box;
    const [left, top] = [Math.max(first.left, 0), Math.max(first.top, 0)];
    const [width, height] = [Math.min(first.right, innerWidth) - left, Math.min(first.bottom, innerHeight) - top];
    const hit = width > 0 && height > 0 && face.getRootNode().elementFromPoint(left + width / 2, top + height / 2);
    if (hit && holds(face, hit)) found.set(face, [left, top, width, height]);
  }
  return [...found.values()];
}

expose({ controlsInSight });

// Detects controls that appear only on hover, so that a recording includes the `hover` steps that reveal them.

const HOVER_MOST_CONTROLS = 3000;
const HOVER_DELAY_MS = 800;
const hoverState = {
  shown: null,
  hosts: new WeakMap(),
  over: null,
  overAt: -Infinity,
  inputAt: 0,
  loadedAt: 0,
  lookedAt: 0,
};

/** Whether only the pointer's movement can explain the controls that have appeared since the last look. */
function hoverIsTheCause() {
  const { lookedAt, inputAt, overAt } = hoverState;
  if (now() - overAt > HOVER_DELAY_MS || Math.max(inputAt, activity.answeredAt) >= lookedAt) return false;
  // A CSS hover does not mutate the document. A mutation by script may be the late result of something else.
  const calmSince = Math.max(inputAt, hoverState.loadedAt, activity.answeredAt);
  return activity.activeAt < lookedAt || overAt - calmSince > HOVER_DELAY_MS;
}

/** For each control that a hover has revealed, records the box that holds both the control and the pointer. */
function hoverLook() {
  if (document.readyState !== "complete") return; // Until then, controls appear as the page is drawn.
  const { shown, over, hosts } = hoverState;
  const showing = new Set(queryAll(PRESSABLE).slice(0, HOVER_MOST_CONTROLS).filter(isVisible));
  const caused = shown && hoverIsTheCause();
  for (const control of shown ? showing.difference(shown) : []) {
    const host = caused && lineage(parentOf(control)).find((at) => holds(at, over));
    if (host && host.matches?.(":not(html, body, main, form)")) hosts.set(control, host);
    else hosts.delete(control);
  }
  Object.assign(hoverState, { shown: showing, lookedAt: now() });
}

/** Returns the element to hover in the box or its row: one that is always visible and best names the record. */
function hoverHandle(host, words) {
  const isRevealed = (part) => hoverState.hosts.get(part) === host;
  const mentioned = (part) => words.filter((word) => plain(part.textContent).includes(word)).length;
  for (const box of lineage(host).take(4)) {
    const texts = piecesOf(box).filter(([node, text]) => node && /[\p{L}\p{N}]/u.test(text));
    const parts = texts.map(([node]) => closest(node, CONTROLS) ?? closest(node, "*"));
    const handles = [...parts, ...select(CONTROLS, [box]).filter(isVisible)].filter((part) => !isRevealed(part));
    if (handles.length) return handles.toSorted((a, b) => mentioned(b) - mentioned(a))[0];
    if (box.matches?.("tr, [role=row]")) break;
  }
  return null;
}

/** Returns the elements to hover, in order, to reveal the element. Each hover is returned only once. */
function hoversBefore(element, words) {
  hoverLook();
  const host = hoverState.hosts.get(element);
  const handle = host && !closest(element, TRAIL_OPTIONS) && hoverHandle(host, words);
  if (!handle) return [];
  for (const control of select(CONTROLS, [host]))
    if (hoverState.hosts.get(control) === host) hoverState.hosts.delete(control);
  return [...hoversBefore(handle, words), handle];
}

function watchHovers(listen) {
  addEventListener("load", () => {
    hoverState.loadedAt = now();
    hoverLook();
  });
  for (const type of ["pointerup", "keydown"]) listen(type, () => (hoverState.inputAt = now()));
  listen("pointerover", (event) => {
    Object.assign(hoverState, { over: event.composedPath()[0], overAt: now() });
    hoverLook();
  });
}

// A toast that offers Undo. Many pages show success at once, and send the write only when that toast goes.

const UNDO = /^\s*(undo|annuler|annulla|deshacer|desfazer|rückgängig( machen)?|ongedaan maken|撤销|元に戻す)\s*$/i;
const LONGEST_OFFER_MS = 60000;
let servedOffers = null;

/** An offer that came with the document is about a write that the site has had. */
function noteServedOffers(nodes) {
  servedOffers ??= new Set(nodes.keys().filter((node) => UNDO.test(node.data)));
}

function saysUndo(node) {
  return UNDO.test(node.data) && !servedOffers.has(node);
}

/** An editor's own Undo is in a toolbar, and a toast floats above the page or is announced. */
function isUndoOffer(node) {
  if (!saysUndo(node) || closest(node, "[role=toolbar], [role=menu], [class*=toolbar i]")) return false;
  if (!closest(node, PRESSABLE) && !looksClickable(parentOf(node))) return false;
  const floats = (at) => getComputedStyle(at).position === "fixed" && at.offsetHeight < 200;
  return (
    !!closest(node, "[role=alert], [role=status], [aria-live], [class*=toast i], [class*=snack i]") ||
    lineage(parentOf(node)).some(floats)
  );
}

/** Whether the page may be holding a write back. `wrote` says that one has gone out since the last input. */
function holdsWriteBack(wrote) {
  if (!sinceMark.before || !isParsed()) return false;
  // That write may be the one of an earlier offer. And a page guards its exit only while it has more to send.
  if (wrote && activity.guardedAt < activity.inputAt && !sinceMark.before.keys().some(saysUndo)) return false;
  return visibleTextNodes(UNDO).keys().some(isUndoOffer);
}

/** Whether anything is running that could end the offer: a timer, a countdown or a shrinking bar. */
function isCountingDown() {
  const ends = ({ playState, effect }) =>
    playState === "running" && effect?.getComputedTiming().endTime <= LONGEST_OFFER_MS;
  return awaitsTimer(LONGEST_OFFER_MS) || activity.clocks.size > 0 || document.getAnimations().some(ends);
}

expose({
  restState: (wrote) => ({ settled: isSettled(), offer: holdsWriteBack(wrote), counting: isCountingDown() }),
});

// Detects a toast that offers Undo. Many pages show success at once, and send the write when the toast
// closes.

const UNDO = /^\s*(undo|annuler|annulla|deshacer|desfazer|rückgängig( machen)?|ongedaan maken|撤销|元に戻す)\s*$/i;
const LONGEST_OFFER_MS = 60000;
let servedOffers = null;

/** Records the Undo offers that came with the document. They concern a write that the site already has. */
function noteServedOffers(nodes) {
  servedOffers ??= new Set(nodes.keys().filter((node) => UNDO.test(node.data)));
}

function saysUndo(node) {
  return UNDO.test(node.data) && !servedOffers.has(node);
}

/**
 * Whether the text node is a toast's Undo. A toast floats or is announced; an editor's Undo is in a toolbar.
 */
function isUndoOffer(node) {
  if (!saysUndo(node) || closest(node, "[role=toolbar], [role=menu], [class*=toolbar i]")) return false;
  if (!closest(node, PRESSABLE) && !looksClickable(parentOf(node))) return false;
  const floats = (at) => getComputedStyle(at).position === "fixed" && at.offsetHeight < 200;
  return (
    !!closest(node, "[role=alert], [role=status], [aria-live], [class*=toast i], [class*=snack i]") ||
    lineage(parentOf(node)).some(floats)
  );
}

/** Whether the page may be delaying a write. `wrote` says that a write was sent since the last input. */
function holdsWriteBack(wrote) {
  if (!sinceMark.before || !isParsed()) return false;
  // A sent write settles the question, unless it may belong to an earlier offer, or the page has added a
  // `beforeunload` listener since the input, which suggests that it has more to send.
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
  settleState: (wrote) => ({
    settled: isSettled() && (wrote || !awaitsEarlierInput()),
    offer: holdsWriteBack(wrote),
    counting: isCountingDown(),
  }),
});

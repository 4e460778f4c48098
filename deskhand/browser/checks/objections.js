// Collects the messages that a page shows after a write, each with the tone and role that its markup gives.
// `guardrails/writes/objections.py` decides which of them are objections.

const NOTICES = `[role=status], [aria-live], output, ${["alert", "toast", "snack", "flash", "notification", "callout", "messagelist"].map((name) => `[class*=${name} i]`)}, .messages`;
const MESSAGES = `[role=alert], ${NOTICES}, [class*=error i], [id*=error i], [class*=danger i], [class*=success i], .invalid-feedback, .message.negative`;
// These elements show a record's state or label a control. They are not messages, whatever their colour.
const NO_MESSAGES = "a[href], button, [role=button], label, legend, nav, option, pre, code, [role=log], [role=tab]";
const STATE_LABELS = /(^|[-_ ])(badge|chip|tag|pill|label|count)($|[-_ ])/i;
const LONGEST_MESSAGE = 600;
const TONES = [
  ["red", /(^| )(text|bg|border)-(danger|error|red)|(^| )has-text-danger/],
  ["error", /(^|[-_ ])(errors?|danger|negative|critical|destructive|failure)($|[-_ ])|error(note|list|msg|message)|invalid-feedback/],
  ["success", /success|positive|(text|bg)-green/],
  ["warning", /warn|(text|bg)-(yellow|amber)/],
  ["info", /(^|[-_ ])(info|notice)($|[-_ ])/],
];

function toneOf(box) {
  const namesOn = (at) =>
    ["class", "id", "data-type", "data-variant", "data-severity", "data-icon"]
      .map((name) => at.getAttribute(name) ?? "")
      .join(" ")
      .replace(/([a-z])([A-Z])/g, "$1-$2")
      .toLowerCase();
  // A wrapper of the whole page or form, such as an error boundary, says nothing of one message.
  const around = [...lineage(box).take(4)].filter((at) => at.matches(":not(html, body, form)") && isBrief(at));
  const icons = box.querySelectorAll("i, svg, [class*=icon i]");
  for (const names of [...around, ...icons].map(namesOn)) {
    const tone = TONES.find(([, pattern]) => pattern.test(names))?.[0];
    if (tone) return tone;
  }
  return null;
}

function isBrief(box) {
  return box.textContent.length < 4 * LONGEST_MESSAGE && !box.querySelector(TABLES);
}

function messageBoxes() {
  const inRecord = (box) => closest(box, "td, [role=gridcell]") && !closest(box, "[role=alert], .errorlist");
  const boxes = queryAll(MESSAGES)
    .flatMap((box) => (box.matches("ul, ol") ? [...box.children] : [box]))
    .filter((box) => /\p{L}/u.test(box.textContent) && isBrief(box) && !box.matches("html, body"))
    .filter((box) => !isField(box) && !box.querySelector(FIELDS) && !closest(box, NO_MESSAGES) && !inRecord(box))
    .filter((box) => !isCaption(box))
    .filter((box) => !STATE_LABELS.test(box.getAttribute("class")) && isVisible(box) && isShowing(box));
  return innermost([...new Set(boxes)]).slice(0, 30);
}

/** Returns the alert that contains the box, or else the box itself. */
function wholeMessage(box) {
  const alert = closest(box, "[role=alert]");
  return alert && isBrief(alert) && !alert.querySelector(FIELDS) && !box.matches("li") ? alert : box;
}

function messageText(box) {
  return shorten(textOf(wholeMessage(box), { skip: (part) => part.matches(BUTTONS) }), LONGEST_MESSAGE);
}

/** Returns the texts of the visible messages. It is called before an input, to tell old messages from new. */
function standingMessages() {
  return messageBoxes().map(messageText);
}

/** Records the messages drawn after the input but before any response. They are not the site's answer. */
function noteMessagesBeforeWrite() {
  const mayHaveHeard = activity.answeredAt > activity.inputAt || activity.sockets.size > 0;
  if (!sinceMark.before || sinceMark.beforeWrite || mayHaveHeard) return;
  sinceMark.beforeWrite = new Map(messageBoxes().map((box) => [box, messageText(box)]));
}

function isBesideField(box) {
  return lineage(parentOf(box))
    .take(2)
    .some((at) => !at.matches("form, body, html") && fieldsShownIn(at).length === 1);
}

function hasNewText(box) {
  return piecesOf(box).some(([node, text]) => node && /\S/.test(text) && isFresh(node));
}

/** Returns the text of the error messages that have appeared since the last input. */
function newErrors() {
  const boxes = messageBoxes().filter((box) => /error|red/.test(toneOf(box)) && hasNewText(box));
  return shorten([...new Set(boxes.map(messageText))].join(" "), LONGEST_MESSAGE);
}

/** Returns the messages that have appeared since the last input. `signs` and `entries` are as for `rejection`. */
async function newMessages(signs, entries) {
  const rejected = await rejection(signs, entries);
  const sent = Object.entries(entries).filter(([, value]) => value);
  // A form that is cleared after a success complains of its empty fields.
  const cleared = sinceMark.before && sent.length > 0 && !sent.some(isKept);
  const messages = messageBoxes()
    .filter((box) => sinceMark.beforeWrite?.get(box) !== messageText(box))
    .filter((box) => hasNewText(wholeMessage(box)) && !(cleared && isBesideField(box)))
    .map((box) => ({
      text: messageText(box),
      tone: toneOf(box),
      role: closest(box, "[role=alert]") ? "alert" : closest(box, NOTICES) ? "notice" : null,
      of_field: isBesideField(box),
      on_next_page: sinceMark.address !== location.href,
    }));
  return { rejected, messages };
}

expose({ newMessages });

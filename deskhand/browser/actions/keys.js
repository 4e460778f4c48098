// The in-page part of `type`: describes the element that has the focus, before and after the keys.

/** The element of this document that gets the keys, or null if they go to another document. */
function keyReceiver() {
  const element = focused();
  const isHere = element && !element.matches("iframe, frame") && (window === top || document.hasFocus());
  return isHere ? element : null;
}

function takesText(element) {
  return element.matches(TEXT_FIELDS) || element.isContentEditable || !!element.editContext;
}

/** Prepares for the keys. A secret is kept from every other field, and its own field is masked from now on. */
async function startTyping(secret) {
  // A page may move the focus to an editor a moment after the click that opens it.
  await whenTrue(() => !keyReceiver() || takesText(focused()) || isSettled(), 1000);
  beforePress();
  const element = keyReceiver();
  if (!element) return null;
  const isText = takesText(element);
  if (secret && isText) {
    secretFields.add(element);
    keepTypingIn(element);
  }
  return {
    ref: refOf(element),
    text: element === document.body && !isText ? "page" : describe(element),
    origin: self.origin,
    isText,
    multiline: isText && element.localName !== "input",
    pressable: !isText && element.matches(PRESSABLE),
  };
}

/** Lets the page react to the keys. If a field has the focus, returns what it shows. */
async function endTyping() {
  typingInto = null;
  await nextTask();
  const field = keyReceiver();
  const isEditor = !!field && (field.isContentEditable || isCodeInput(field));
  await (isEditor ? editorSettled() : whenTrue(() => !awaitsTimer(20, activity.inputAt), 100));
  await writesSent();
  if (!field?.isConnected || !takesText(field)) return null;
  return { ref: refOf(field), shown: isCodeInput(field) ? codeOf(field) : `${valueOf(field)}`, entry: entryOf(field) };
}

expose({ startTyping, endTyping });

// Reads and writes the text of code editors: CodeMirror, Ace and Monaco.
// These editors draw their own text, so the element that receives the keys does not hold the text.

const CODE_EDITORS = ".CodeMirror, .cm-editor, .ace_editor, .monaco-editor";

/** Whether the field receives an editor's keys: it is part of a known editor, or a text area too small to read. */
function isCodeInput(field) {
  if (field.editContext) return true;
  if (field.isContentEditable) return field.matches(".cm-content, .CodeMirror-code");
  if (field.localName !== "textarea") return false;
  const isSpeck = (box) => box.offsetWidth < 16 || box.offsetHeight < 4;
  const parent = parentOf(field);
  const clips = getComputedStyle(parent).overflow === "hidden" && isSpeck(parent);
  return field.checkVisibility() && (isSpeck(field) || clips || !!parent.closest(CODE_EDITORS));
}

/** Returns the key-receiving element of the editor that `element` is, is inside, wraps or is hidden behind. */
function codeInputOf(element) {
  const behind = element.localName === "textarea" && !element.checkVisibility() && element.nextElementSibling;
  const isPlain = element.matches("input, textarea") && !behind && !isCodeInput(element) && !element.ariaHidden;
  if (isPlain) return null;
  const box = behind || element;
  if (behind && !behind.matches(CODE_EDITORS) && behind.querySelector("label")) return null;
  const editors = box.closest(CODE_EDITORS) ? [box.closest(CODE_EDITORS)] : box.querySelectorAll(CODE_EDITORS);
  if (editors.length !== 1) return null;
  const others = queryAll(TEXT_FIELDS, box).filter((field) => !holds(editors[0], field) && isVisible(field));
  const inputs = others.length ? [] : queryAll(`textarea, ${EDITORS}, [role=textbox]`, editors[0]);
  return inputs.find((input) => input.ariaHidden !== "true" && isCodeInput(input)) ?? null;
}

/** Returns the editor's whole text through the editor's API, or null if no API is reachable. */
function codeOf(field) {
  const root = field.closest(CODE_EDITORS);
  const monaco = () => window.monaco?.editor?.getEditors?.().find((editor) => editor.getDomNode() === root);
  // CodeMirror 6 keeps its view on the content element, under a name that depends on its version.
  const view = (field.cmTile?.root ?? field.cmView?.rootView)?.view;
  const text = view?.state?.doc?.toString() ?? (root && (root.CodeMirror ?? root.env?.editor ?? monaco())?.getValue?.());
  return typeof text === "string" ? text.replaceAll("\r\n", "\n") : null;
}

/** Sends the editor a clipboard event with private data, so that the system clipboard is not touched. */
function sendClipboard(type, text) {
  const clipboardData = new DataTransfer();
  if (text) clipboardData.setData("text/plain", text);
  const event = new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true });
  filling.field.dispatchEvent(event);
  return event;
}

/**
 * Pastes the text, because an editor adds indents and brackets to typed keys. Returns false if the paste was
 * ignored.
 */
async function pasteCode(text) {
  await nextFrame();
  const before = filling.field.closest(CODE_EDITORS) ?? parentOf(parentOf(filling.field));
  const drawn = before.textContent;
  const { defaultPrevented } = sendClipboard("paste", text);
  await nextFrame();
  return defaultPrevented || before.textContent !== drawn;
}

/** Returns the editor's whole text, or null if it cannot be read. The caller must have selected all text. */
async function copyCode() {
  await nextFrame();
  const text = codeOf(filling.field);
  if (text !== null) return text;
  const { clipboardData } = sendClipboard("copy");
  return clipboardData.types.includes("text/plain") ? clipboardData.getData("text/plain").replaceAll("\r\n", "\n") : null;
}

expose({ pasteCode, copyCode });

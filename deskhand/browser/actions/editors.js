// Code editors. They draw their text themselves, so the element that takes the keys does not hold it.

const CODE_EDITORS = ".CodeMirror, .cm-editor, .ace_editor, .monaco-editor";

/** Whether it takes the keys for an editor: it is part of a known one, or a text area that no one could read. */
function isCodeInput(field) {
  if (field.editContext) return true;
  if (field.isContentEditable) return field.matches(".cm-content, .CodeMirror-code");
  if (field.localName !== "textarea") return false;
  const isSpeck = (box) => box.offsetWidth < 16 || box.offsetHeight < 4;
  const parent = parentOf(field);
  const clips = getComputedStyle(parent).overflow === "hidden" && isSpeck(parent);
  return field.checkVisibility() && (isSpeck(field) || clips || !!parent.closest(CODE_EDITORS));
}

/** The element that takes the keys for the editor that this one is, is part of, wraps, or is hidden behind. */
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

/** The whole text, if the editor gives it to a script. */
function codeOf(field) {
  const root = field.closest(CODE_EDITORS);
  const monaco = () => window.monaco?.editor?.getEditors?.().find((editor) => editor.getDomNode() === root);
  const text = root && (root.CodeMirror ?? root.env?.editor ?? monaco())?.getValue?.();
  return typeof text === "string" ? text.replaceAll("\r\n", "\n") : null;
}

/** Sends the editor a clipboard event with a clipboard of its own, so that the system's is not touched. */
function sendClipboard(type, text) {
  const clipboardData = new DataTransfer();
  if (text) clipboardData.setData("text/plain", text);
  const event = new ClipboardEvent(type, { clipboardData, bubbles: true, cancelable: true, composed: true });
  filling.field.dispatchEvent(event);
  return event;
}

/** An editor indents and closes brackets as keys come, but takes a paste as it is. False if it ignored the paste. */
async function pasteCode(text) {
  await nextFrame();
  const before = filling.field.closest(CODE_EDITORS) ?? parentOf(parentOf(filling.field));
  const drawn = before.textContent;
  const { defaultPrevented } = sendClipboard("paste", text);
  await nextFrame();
  return defaultPrevented || before.textContent !== drawn;
}

/** The whole text, which must be selected, or null if the editor does not tell it. */
async function copyCode() {
  await nextFrame();
  const told = codeOf(filling.field);
  if (told !== null) return told;
  const { clipboardData } = sendClipboard("copy");
  return clipboardData.types.includes("text/plain") ? clipboardData.getData("text/plain").replaceAll("\r\n", "\n") : null;
}

expose({ pasteCode, copyCode });

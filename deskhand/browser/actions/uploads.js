// Finds the file input behind a button or a drop zone, and checks that the page accepted the file.

const COMPLAINTS =
  "[class*=error i], [class*=danger], [class*=invalid], [class*=reject i], [role=alert]:not([class*=success], [class*=info])";
let givenFile = null;

function fileInputNear(element, levels) {
  for (const at of lineage(element).take(levels)) {
    if (at.localName === "body") break;
    const inputs = select("input[type=file]", [at]);
    if (inputs.length) return inputs.length === 1 ? inputs[0] : null;
  }
  return null;
}

/** Finds where to put a file. Returns {input} with a selector, or {} if a click must open the file chooser. */
function fileInputOf(ref, tag) {
  const element = elementOf(ref);
  if (!element) return { problem: "has left the page" };
  const submits = element.form && /submit|image/.test(element.type) && !listensTo(element, "click");
  const opens = !submits && (closest(element, PRESSABLE) || looksClickable(element));
  const input = closest(element, "label")?.control ?? fileInputNear(element, opens ? 1 : 4);
  if (input?.type !== "file") return opens ? {} : { problem: "has no file field, and opens no file chooser" };
  if (isDisabled(input)) return { problem: "is disabled" };
  input.setAttribute(tag, "");
  return { input: `[${tag}]` };
}

function complaintsShown() {
  return innermost(
    queryAll(COMPLAINTS).filter((box) => isVisible(box) && isShowing(box) && !box.querySelector(FIELDS)),
  )
    .map((box) => shorten(textOf(box), 200))
    .filter(Boolean);
}

function previewsShown() {
  return queryAll("img:is([src^='blob:'], [src^='data:']), canvas")
    .map((preview) => preview.src ?? "")
    .join();
}

/** Records the page's errors and previews before an upload, and returns the input's `accept` attribute. */
function watchFileInput(input, tag, marks) {
  input.removeAttribute(tag);
  if (marks) mark();
  activity.inputAt = now();
  givenFile = { input, complaints: complaintsShown(), previews: previewsShown() };
  return input.accept;
}

/**
 * Returns whether the page has `taken` the file, and any new error as `complaint`. Many pages empty the input
 * after they take the file, so a new preview or the file's name on the page counts too.
 */
async function fileTaken(name, isChecked) {
  if (!givenFile) return { taken: true };
  // A page may check the file for a moment before it sends or refuses it.
  await whenTrue(isSettled, 2500);
  const { input, complaints, previews } = givenFile;
  const held = [...input.files].some((file) => file.name.normalize() === name.normalize());
  const shown =
    occurrences(document, name).some((nodes) => nodes.some(isFresh)) || previewsShown() !== previews;
  // Advice is often styled like an error. Unless the text names the file, the step's `expect` decides.
  const refuses = (text) => !complaints.includes(text) && (!isChecked || text.includes(name));
  const complaint = input.validity.customError
    ? input.validationMessage
    : complaintsShown().find(refuses);
  return { taken: held || shown, complaint };
}

expose({ fileInputOf, watchFileInput, fileTaken });

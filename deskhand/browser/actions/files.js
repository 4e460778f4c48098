// File fields: finding the input behind a button or a drop zone, and seeing that it took the file.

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

/** How to give the element a file: {input} is a selector for its input; with none, it must be clicked. */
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

/** Gives the kinds of file that the input accepts. */
function watchFileInput(input, tag, marks) {
  input.removeAttribute(tag);
  if (marks) mark();
  activity.inputAt = now();
  givenFile = { input, complaints: complaintsShown(), previews: previewsShown() };
  return input.accept;
}

/** Whether the page has the file, and its `complaint` if it has newly made one. Many empty the input once they have it. */
async function fileTaken(name, isChecked) {
  if (!givenFile) return { taken: true };
  // A page may check the file for a moment before it sends or refuses it.
  await whenTrue(isSettled, 2500);
  const { input, complaints, previews } = givenFile;
  const held = [...input.files].some((file) => file.name.normalize() === name.normalize());
  const shown =
    occurrences(document, name).some((nodes) => nodes.some(isFresh)) || previewsShown() !== previews;
  // Advice is often as red as a refusal. Unless it names the file, the step's `expect` tells them apart.
  const refuses = (text) => !complaints.includes(text) && (!isChecked || text.includes(name));
  const complaint = input.validity.customError
    ? input.validationMessage
    : complaintsShown().find(refuses);
  return { taken: held || shown, complaint };
}

/** Saves a blob that the page has opened in a tab instead. */
function saveBlob(url) {
  Object.assign(document.createElement("a"), { href: url, download: "" }).click();
}

expose({ fileInputOf, watchFileInput, fileTaken, saveBlob });

// Finds what a live picture must hide. It changes nothing in the page, since a step may be under way there.

const seenAsPassword = new WeakSet();
let isChoosingByHand = false;

/**
 * Returns the frame's width, and each text in its viewport as `[text, left, top, right, bottom]`. The text is
 * null for a field that holds a secret. With `onlyFields`, no other text is listed.
 */
function textsInView(onlyFields) {
  const found = [];
  const add = (text, { left, top, right, bottom, width }) => {
    if (width && right > 0 && bottom > 0 && left < innerWidth && top < innerHeight) found.push([text, left, top, right, bottom]);
  };
  for (const field of new Set([...queryAll("input, textarea, select"), ...secretFields])) {
    if (field.type === "password") seenAsPassword.add(field);
    else if (secretFields.has(field) || seenAsPassword.has(field)) add(null, field.getBoundingClientRect());
    else if (!onlyFields) add(field.selectedOptions?.[0]?.label ?? (field.value || field.placeholder || ""), field.getBoundingClientRect());
  }
  const range = document.createRange();
  for (const [node, text] of onlyFields ? [] : visibleTextNodes()) {
    range.selectNodeContents(node);
    add(text, range.getBoundingClientRect());
  }
  return [innerWidth, found];
}

/** Returns what the password fields hold, so that what a person has typed there is scrubbed too. */
function typedPasswords() {
  const fields = queryAll("input").filter((field) => field.type === "password" || seenAsPassword.has(field));
  for (const field of fields) seenAsPassword.add(field);
  return fields.map((field) => field.value);
}

/** Chooses an option for a person in the console. A recording takes it for their own input. */
function chooseByHand(ref) {
  isChoosingByHand = true;
  const choosing = chooseNative(ref);
  isChoosingByHand = false;
  return choosing;
}

expose({ textsInView, typedPasswords, chooseByHand });

// What the console remembers while its tab is open: each list's filters, and what was typed into each form.
// Nothing is put into the browser's storage, and nothing is passed on to the next person who signs in.

import { session } from "./api.js";

const filters = new Map();
const drafts = new Map();
let owner = null;

/** Call this when someone has signed in. A person whose session was lost keeps what they had typed. */
export function forgetOthers() {
  if (owner !== session.name) (filters.clear(), drafts.clear());
  owner = session.name;
}

/** Puts a list's filters and page into the URL, and keeps the filters for the next visit. */
export function keepFilters(section, query) {
  history.replaceState(null, "", `#/${section}${query.size ? `?${query}` : ""}`);
  const kept = new URLSearchParams(
    [...query].filter(([name]) => !["cursor", "schedule", "sheet"].includes(name)),
  );
  filters.set(section, kept.size ? `?${kept}` : "");
}

/** The address of a list, with the filters that it last had. */
export const listLink = (section) => `#/${section}${filters.get(section) ?? ""}`;

/** The values that were typed into the form with this name. Clear them once they have been sent. */
export function draftOf(name) {
  if (!drafts.has(name)) drafts.set(name, new Map());
  return drafts.get(name);
}

/** Gives a text box its value from the draft, and keeps the draft up to date. */
export function drafted(draft, name, control) {
  if (draft.has(name)) control.value = draft.get(name);
  control.addEventListener("input", () => draft.set(name, control.value));
  return control;
}

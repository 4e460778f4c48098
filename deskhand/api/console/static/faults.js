// Rewords the server's messages about bad input, which are written for a terminal, for a person at a form.

import { brief, text, titled } from "./format.js";
import { shapeOf } from "./patterns.js";

export const labelOf = (name, param) => param?.label ?? titled(name);

/** Says which values an earlier job had in place of a new one's: `Reason was “Late”`. */
export const whatDiffers = (differs, params = {}) =>
  Object.entries(differs)
    .map(([name, value]) => {
      const was = value === "" ? "empty" : `“${brief(text(value), 80)}”`;
      return `${labelOf(name, params[name])} was ${was}`;
    })
    .join(", ");

const REWORDINGS = [
  [/add --param \S+=VALUE|add --param \S+= to keep its default/, "give it under “The same for every row”"],
  [/a column and a --param/, "a column, and also under “The same for every row”"],
  [/Choose one with "sheet"/, "Name one under “More options”"],
  [/Set locale in site\.yaml.*/, "Write it so that it has one meaning."],
];

export const plainly = (message) => REWORDINGS.reduce((words, each) => words.replace(...each), message);

/** The fault of one param, for the place beside its field. */
export function paramFault(message, param) {
  if (/^\S+ needs the param /.test(message)) return "This is needed.";
  const cause = message
    .replace(/^Param "[^"]*"(?: of \S+)?: /, "")
    .replace(/does not fit the pattern .*/s, (whole) => {
      const shape = param && shapeOf(param);
      return shape ? `is not in the right form. ${shape}` : whole;
    });
  return plainly(cause.charAt(0).toUpperCase() + cause.slice(1));
}

/** The fault of a sheet's row, with the label of the param that it is about. */
export function rowFault(message, params) {
  const [whole, name] = message.match(/^(?:Param )?"([^"]*)"(?: of \S+)?:? /) ?? [];
  if (!Object.hasOwn(params, name)) return paramFault(message);
  const cause = message.slice(whole.length);
  const label = labelOf(name, params[name]);
  return whole.endsWith(": ") ? `${label}: ${paramFault(cause, params[name])}` : `${label} ${cause}`;
}

// Puts a param's regular expression into words, or makes a sample that fits it.

const IN_WORDS = {
  "\\d+": "Digits only, such as 12345.",
  "[0-9]+": "Digits only, such as 12345.",
  "\\S+": "No spaces.",
  "\\S+@\\S+": "An email address.",
};
const PIECE = /(\\.|\[[^\]^]+\]|[^\\[\]()|?*+{}])(?:\{(\d+)(?:,\d*)?\}|([?*+]))?/gy;
const ALPHABETS = ["1234567890", "ABCDEFGHIJKLMNOPQRSTUVWXYZ", "abcdefghijklmnopqrstuvwxyz"];

/** A sentence that says what a value must look like, or null if the pattern is too involved for one. */
export function shapeOf({ pattern, example }) {
  if (example) return `Such as ${example}.`;
  if (!pattern) return null;
  const plain = pattern.replace(/^\^|(?<!\\)\$$/g, "");
  if (Object.hasOwn(IN_WORDS, plain)) return IN_WORDS[plain];
  const sample = sampleOf(plain);
  return sample ? `It looks like ${sample}.` : null;
}

function sampleOf(pattern) {
  try {
    const sample = [...pattern.matchAll(PIECE)].map(([, atom, count, sign]) => {
      const fits = new RegExp(`^${atom}$`);
      const letters = [...ALPHABETS.join(""), atom.at(-1)].filter((letter) => fits.test(letter));
      const length = Math.min(count ?? (sign === "+" ? 3 : sign ? 0 : 1), 40);
      return Array.from({ length }, (_, at) => letters[at % letters.length]).join("");
    });
    return new RegExp(`^(?:${pattern})$`).test(sample.join("")) ? sample.join("") : null;
  } catch {
    return null; // Python has syntax that JavaScript lacks.
  }
}

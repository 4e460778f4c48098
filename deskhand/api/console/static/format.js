// Formats durations, sizes, costs, times and cron expressions for display.

export const plural = (count, noun) => `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
export const text = (value) => (typeof value === "string" ? value : JSON.stringify(value));
export const money = (dollars) => `$${dollars.toFixed(dollars && dollars < 1 ? 4 : 2)}`;
export const pairs = (params) =>
  Object.entries(params ?? {})
    .map(([name, value]) => `${titled(name)}: ${text(value)}`)
    .join(", ");

/** Shortens a long text between two words, so that no number is cut off. */
export function brief(words, most = 160) {
  if (words.length <= most) return words;
  const end = words.lastIndexOf(" ", most);
  return `${words.slice(0, end > 0 ? end : most)} …`;
}

export const isDecimal = (value) => /^-?\d+(?:\.\d+)?$/.test(value);
/** The most decimal places that any of these plain decimals has. */
export const placesOf = (numbers) =>
  numbers.filter(isDecimal).reduce((most, each) => Math.max(most, `${each}`.split(".")[1]?.length ?? 0), 0);

/** Adds zeros until a plain decimal has this many places. It never rounds, and leaves other values as they are. */
export function padded(value, places) {
  if (!places || !isDecimal(value)) return value;
  const [whole, fraction = ""] = `${value}`.split(".");
  return `${whole}.${fraction.padEnd(places, "0")}`;
}

/** `shop/cancel_order` reads as "Cancel order". */
export function titled(name) {
  const words = name.split("/").at(-1).replace(/[_-]+/g, " ");
  return words.charAt(0).toUpperCase() + words.slice(1);
}

const STEP_KEY = String.raw`\d+(?:\.\w+)*(?:\[\d+(?:-\d+)?\])?(?:/\w+(?:\.\w+)*(?:\[\d+(?:-\d+)?\])?)*`;
const STEP_KEYS = new RegExp(String.raw`(?<=\b[Ss]teps? )${STEP_KEY}(?:, ${STEP_KEY})*`, "g");

/** The key `1[2]/1.1/5` reads as "1.1 › 5 (item 2)", and `2[4-9]` as "2 (items 4 to 9)". */
export function stepName(key) {
  const parts = key.split("/");
  const items = [...key.matchAll(/\[(\d+)(?:-(\d+))?\]/g)].map(([, first, last]) =>
    last ? `items ${first} to ${last}` : `item ${first}`,
  );
  const path = parts
    .filter((part, index) => !part.endsWith("]") || index === parts.length - 1)
    .map((part) => part.replace(/\[.*/, "").replace(/(?:\d[\d.]*\.)?done_when\.\d+$/, "check"))
    .join(" › ")
    .replace(/\.?agent\.(\d+)/, (whole, move) => `${whole[0] === "." ? " › " : ""}agent ${move}`);
  return path.replace(/^login\.\d+$/, "login") + (items.length ? ` (${items.join(", ")})` : "");
}

/** A sentence of the server's, with each step named as `stepName` does, and statuses as words. */
export const inWords = (sentence) =>
  sentence
    .replace(STEP_KEYS, (keys) => keys.split(", ").map(stepName).join(", "))
    .replace(/\b(?:not_landed|needs_review|already_done)\b/g, (word) => word.replace("_", " "));

/** Adds up plain decimals exactly, and groups the digits of the result. */
export function sum(numbers) {
  const parts = numbers.filter(Boolean).map((each) => each.split("."));
  const places = parts.reduce((most, [, fraction = ""]) => Math.max(most, fraction.length), 0);
  const total = parts.reduce(
    (all, [whole, fraction = ""]) => all + BigInt(whole + fraction.padEnd(places, "0")),
    0n,
  );
  const digits = Math.min(places, 20);
  return new Intl.NumberFormat(undefined, {
    minimumFractionDigits: digits,
    maximumFractionDigits: digits,
  }).format(`${total}E-${places}`);
}

export function duration(ms) {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 59950) return `${(ms / 1000).toFixed(1)} s`;
  const seconds = Math.round(ms / 1000);
  if (seconds < 3600) return `${Math.floor(seconds / 60)} min ${seconds % 60} s`;
  return `${Math.floor(seconds / 3600)} h ${Math.floor((seconds % 3600) / 60)} min`;
}

export function size(bytes) {
  if (bytes < 1000) return `${bytes} B`;
  return bytes < 1e6 ? `${(bytes / 1000).toFixed(1)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

export function moment(iso, timeZone) {
  const options = {
    weekday: "short",
    day: "numeric",
    month: "short",
    year: "numeric",
    timeZoneName: "short",
  };
  return new Date(iso).toLocaleString(undefined, {
    ...options,
    hour: "2-digit",
    minute: "2-digit",
    timeZone,
  });
}

export function relative(iso) {
  const minutes = (new Date(iso) - Date.now()) / 60000;
  const far = Math.abs(minutes);
  if (far < 1) return minutes > 0.1 ? "in under a minute" : "just now";
  const hours = Math.round(far / 60);
  const span =
    far < 59.5 ? `${Math.round(far)} min` : hours < 48 ? `${hours} h` : `${Math.round(hours / 24)} days`;
  return minutes > 0 ? `in ${span}` : `${span} ago`;
}

const DAYS = { "*": "Every day", "1-5": "Weekdays", "MON-FRI": "Weekdays" };
["Sunday", "Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday"].forEach((day, number) => {
  DAYS[number] = DAYS[day.slice(0, 3).toUpperCase()] = `${day}s`;
});

/** The common cron expressions in words, and null for the rest. */
export function cronInWords(cron) {
  const [minute, hour, day, month, weekday, ...more] = cron.trim().toUpperCase().split(/\s+/);
  if (minute === "@EVERY" && hour) return `Every ${hour.toLowerCase()}`;
  if (more.length || month !== "*")
    return { "@HOURLY": "Every hour", "@DAILY": "Every day at 00:00" }[minute] ?? null;
  const isNumber = (field) => /^\d{1,2}$/.test(field);
  if (hour === "*" && day === "*" && weekday === "*") {
    const step = Number(minute.match(/^\*\/(\d+)$/)?.[1]);
    if (minute === "*") return "Every minute";
    if (60 % step === 0) return `Every ${plural(step, "minute")}`;
    return isNumber(minute) ? `Every hour at :${minute.padStart(2, "0")}` : null;
  }
  if (!isNumber(minute) || !isNumber(hour)) return null;
  const at = `at ${hour.padStart(2, "0")}:${minute.padStart(2, "0")}`;
  if (day === "*") return DAYS[weekday] ? `${DAYS[weekday]} ${at}` : null;
  return isNumber(day) && weekday === "*" ? `Day ${Number(day)} of each month ${at}` : null;
}

// What a script may not learn. Each secret is replaced by a mark before the script sees the text that holds it.

const CREDENTIAL_NAMES = /token|secret|passw|pwd|auth(?!or\b)|session|jwt|bearer|credential|api[-_]?key|\bsid\b/i;
const ANTI_FORGERY = /csrf|xsrf|antiforgery/i;
const CREDENTIALS_IN_JSON = /("(?:(?:access|refresh|id|auth|api|session)_?token|token|jwt|password|(?:client_?)?secret|api_?key)"\s*:\s*")(?:[^"\\]|\\.)+/gi;
const PASSWORD_TAGS = /<input\b(?=[^<>]*\btype\s*=\s*["']?password)[^<>]*>/gi;
const FIELD_MARK = "${secret.field}";
const SHORTEST_TOKEN = 8;

const isSealed = (node) => is(node, "HTMLInputElement", "HTMLTextAreaElement") && (node.type === "password" || node.style.webkitTextSecurity === "disc");

function* passwordsIn(root) {
  for (const element of root.querySelectorAll("*")) {
    if (element.shadowRoot instanceof ShadowRoot) yield* passwordsIn(element.shadowRoot);
    if (is(element, "HTMLIFrameElement") && element.contentDocument) yield* passwordsIn(element.contentDocument);
    if (is(element, "HTMLInputElement") && element.type === "password") yield* [element.value, element.defaultValue];
  }
}

/** `patterns` are the run's own secrets, and `cookies` all that the site has set. */
function secretsOf({ patterns, cookies }) {
  const behind = new Map();
  const known = [...patterns];
  const conceal = (mark, value) => {
    const inMarkup = value.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
    const inUrls = [encodeURIComponent(value.toWellFormed()), `${new URLSearchParams([["", value]])}`.slice(1)];
    const forms = new Set([...inUrls, inMarkup.replaceAll('"', "&quot;"), inMarkup, JSON.stringify(value).slice(1, -1), value]);
    known.push([mark, [...forms].map(RegExp.escape).join("|")]);
  };
  const markFor = (place, value, everywhere) => {
    const mark = `\${secret.${place.replace(/[^\w.-]/g, "_")}}`;
    behind.set(mark, value);
    if (everywhere && value.length >= SHORTEST_TOKEN && !ANTI_FORGERY.test(place)) conceal(mark, value);
    return mark;
  };
  const looksRandom = (value) => value.length >= 16 && /\d/.test(value) && /[a-z]/i.test(value) && !/\s/.test(value);

  const marks = cookies.map(({ name, value, httpOnly }) => {
    const mark = markFor(`cookie.${name}`, value, looksRandom(value) || CREDENTIAL_NAMES.test(name));
    return httpOnly ? null : `${name}=${mark}`;
  });

  // Stored records stay readable elsewhere: only what is named or shaped like a credential is masked in the page too.
  const masked = (value, place, name) => {
    if (Object(value) === value) {
      const entries = Object.entries(value).map(([key, each]) => [key, masked(each, `${place}.${key}`, key)]);
      return Array.isArray(value) ? entries.map(([, each]) => each) : Object.fromEntries(entries);
    }
    const named = CREDENTIAL_NAMES.test(name);
    if (typeof value !== "string" || !(named || value.length >= SHORTEST_TOKEN)) return value;
    if (/^[[{"]/.test(value)) {
      try {
        return JSON.stringify(masked(JSON.parse(value), place, name));
      } catch {} // Not JSON after all.
    }
    return markFor(place, value, named || /^(Bearer )?eyJ/.test(value));
  };
  const stored = (name) => {
    try {
      return Object.fromEntries(Object.entries(window[name]).map(([key, value]) => [key, masked(value, `${name}.${key}`, key)]));
    } catch {
      return {}; // A page with no origin has no storage.
    }
  };
  const storage = { localStorage: stored("localStorage"), sessionStorage: stored("sessionStorage") };
  for (const password of passwordsIn(document)) if (password.length >= 4) conceal(FIELD_MARK, password);

  // Case is ignored, since a style can change that of `innerText`.
  const finders = known.map(([mark, pattern]) => [mark, new RegExp(pattern, "gi")]);
  const anyOf = new RegExp(known.map(([, pattern]) => pattern).join("|") || "(?!)", "i");
  /** Each is sought by itself, or a text put before a secret could make another match take its first letters. */
  const marked = (text) => {
    const hits = finders.flatMap(([mark, finder]) => [...text.matchAll(finder)].map((hit) => [hit.index, hit.index + hit[0].length, mark]));
    let [shown, at] = ["", 0];
    for (const [start, end, mark] of hits.sort((a, b) => a[0] - b[0] || b[1] - a[1])) {
      if (start >= at) shown += text.slice(at, start) + mark;
      at = Math.max(at, end);
    }
    return shown + text.slice(at);
  };
  const hide = (text) =>
    (anyOf.test(text) ? marked(text) : text)
      .replace(CREDENTIALS_IN_JSON, (_, start) => start + FIELD_MARK)
      .replace(PASSWORD_TAGS, (tag) => tag.replace(/\svalue\s*=\s*("[^"]*"|'[^']*'|[^\s>]+)/i, ""));

  /** A script can pass a token on to its own site without ever holding it. */
  const inHeader = (name, value) =>
    /^authorization$|token|csrf|xsrf|api-?key/i.test(name)
      ? value.replace(/\$\{secret\.[\w.-]+\}/g, (mark) => (behind.get(mark) ?? mark).replace(/%(3D|2B|2F)/gi, decodeURIComponent))
      : value;

  return { hide, inHeader, storage, cookie: marks.filter(Boolean).join("; ") };
}

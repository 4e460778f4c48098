// Finds the secrets in cookies, storage and password fields, and masks them before a model's script reads them.

const CREDENTIAL_NAMES = /token|secret|passw|pwd|auth(?!or\b)|session|jwt|bearer|credential|api[-_]?key|\bsid\b/i;
const ANTI_FORGERY = /csrf|xsrf|antiforgery/i;
const CREDENTIALS_IN_JSON = /("(?:(?:access|refresh|id|auth|api|session)_?token|token|jwt|password|(?:client_?)?secret|api_?key)"\s*:\s*")(?:[^"\\]|\\.)+/gi;
const PASSWORD_TAGS = /<input\b(?=[^<>]*\btype\s*=\s*["']?password)[^<>]*>/gi;
const FIELD_MARK = "${secret.field}";
const SHORTEST_TOKEN = 8;

/** Whether the node is a password field, or a field that is masked because it holds a secret. */
const isSealed = (node) => is(node, "HTMLInputElement", "HTMLTextAreaElement") && (node.type === "password" || node.style.webkitTextSecurity === "disc");

function* passwordsIn(root) {
  for (const element of root.querySelectorAll("*")) {
    if (element.shadowRoot instanceof ShadowRoot) yield* passwordsIn(element.shadowRoot);
    if (is(element, "HTMLIFrameElement") && element.contentDocument) yield* passwordsIn(element.contentDocument);
    if (is(element, "HTMLInputElement") && element.type === "password") yield* [element.value, element.defaultValue];
  }
}

/** Builds the masking functions. `patterns` match the run's own secrets, and `cookies` are all of the site's. */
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

  // Long values are masked in storage. Only those named or shaped like a credential are masked in the page too.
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
  /** Searches for each secret separately. Otherwise a crafted prefix could make another match consume its start. */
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

  /** Restores masked tokens in an authentication header, so a script can send a token that it cannot read. */
  const inHeader = (name, value) =>
    /^authorization$|token|csrf|xsrf|api-?key/i.test(name)
      ? value.replace(/\$\{secret\.[\w.-]+\}/g, (mark) => (behind.get(mark) ?? mark).replace(/%(3D|2B|2F)/gi, decodeURIComponent))
      : value;

  return { hide, inHeader, storage, cookie: marks.filter(Boolean).join("; ") };
}

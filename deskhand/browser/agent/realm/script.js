// Runs one script of a model: builds its global scope and its fetch, and converts its result to JSON.

const WINDOW_VALUES = listed("document location innerWidth innerHeight scrollX scrollY pageXOffset pageYOffset devicePixelRatio origin");
const WINDOW_CALLS = listed("scroll scrollTo scrollBy btoa atob addEventListener removeEventListener dispatchEvent");
let running = null;

function scopeOf(setup, secrets) {
  const rules = rulesOf(setup, secrets);
  const membrane = membraneOf(secrets, rules, (real) => (real === window ? scope : frameOf(real)));
  const { out, into, unwrap, guarded } = membrane;
  const frameOf = (real) => ({
    get document() {
      return guarded(() => out(real.document));
    },
  });
  const requests = new Set();

  async function send(address, method = "GET", headers = {}, body = null) {
    const sent = new Headers();
    for (const [name, value] of new Headers(headers)) {
      if (/range$/.test(name)) refuse("A script cannot ask for a part of an answer.");
      sent.set(name, secrets.inHeader(name, value));
    }
    const url = rules.address(String(address));
    // Either way a redirect to another origin fails, and so cannot take a token along.
    const home = new URL(url).origin === location.origin;
    const response = await fetch(url, { method: String(method), headers: sent, body, ...(home ? { mode: "same-origin" } : { redirect: "error", credentials: "include" }) });
    let [text, decoder] = ["", new TextDecoder()];
    for await (const chunk of response.body ?? [])
      if ((text += decoder.decode(chunk, { stream: true })).length > setup.most) refuse(`The answer has over ${setup.most} characters.`);
    return [response, secrets.hide(text)];
  }

  async function fetchForScript(address, { method, headers, body } = {}) {
    const request = guarded(() => send(into(address), into(method), into(headers), unwrap(body, "URLSearchParams")));
    requests.add(request);
    const [response, text] = await request.catch((error) => guarded(() => refuse(error.message))).finally(() => requests.delete(request));
    const head = ["ok", "status", "statusText", "url", "redirected", "headers"].map((key) => [key, out(response[key])]);
    return { ...Object.fromEntries(head), text: async () => text, json: async () => JSON.parse(text) };
  }

  const storageOf = (given) => {
    const items = JSON.parse(secrets.hide(JSON.stringify(given)));
    const keys = Object.keys(items);
    const unchanged = () => refuse("A script cannot change the page's storage.");
    const methods = { length: keys.length, key: (at) => keys[at] ?? null, getItem: (key) => (Object.hasOwn(items, key) ? items[key] : null) };
    return Object.setPrototypeOf(items, { ...methods, setItem: unchanged, removeItem: unchanged, clear: unchanged });
  };
  const timers = new Set();
  const timer = (start) => (callback, wait, ...args) =>
    guarded(() => {
      const id = start(() => void (membrane.open && callback(...args)), Number(wait) || 0);
      return (timers.add(id), id);
    });
  const stopTimer = (id) => void (timers.has(id) && clearTimeout(id));
  const nothing = () => {};

  const names = Object.create(null);
  for (const [name, json] of Object.entries(setup.page)) {
    const lacking = () => refuse(`${name} is a function of the page, which a script cannot call. ${ADVICE}`);
    names[name] = json === null ? lacking : hiddenIn(JSON.parse(json), secrets, name);
  }
  Object.assign(names, Object.fromEntries(LANGUAGE.map((name) => [name, globalThis[name]])), {
    fetch: fetchForScript,
    getComputedStyle: (element, pseudo) => guarded(() => out(getComputedStyle(unwrap(element, "Element"), into(pseudo)))),
    CSS: { escape: (text) => CSS.escape(String(text)) },
    setTimeout: timer(setTimeout),
    setInterval: timer(setInterval),
    requestAnimationFrame: (callback) => timer(setTimeout)(callback, 16),
    clearTimeout: stopTimer,
    clearInterval: stopTimer,
    console: { log: nothing, info: nothing, warn: nothing, error: nothing, debug: nothing },
    performance: { now: () => performance.now() },
    navigator: { userAgent: navigator.userAgent, language: navigator.language, sendBeacon: (url, body) => !!fetchForScript(url, { method: "POST", body }).catch(nothing) },
    localStorage: storageOf(secrets.storage.localStorage),
    sessionStorage: storageOf(secrets.storage.sessionStorage),
  });

  const scope = new Proxy(names, {
    get(_, name) {
      if (name in names || typeof name === "symbol") return names[name];
      if (/^(window|self|globalThis|top|parent)$/.test(name)) return scope;
      if (WINDOW_CALLS.has(name)) return (...args) => guarded(() => out(window[name](...args.map(into))));
      if (name.startsWith("__")) return undefined;
      if (!Object.hasOwn(globalThis, name)) return guarded(() => out(invoke(Document, document, "getElementById", name) ?? undefined));
      if (WINDOW_VALUES.has(name) || (/^[A-Z]/.test(name) && /Element$|^Node|^(Text|Document)$/.test(name)) || CONSTRUCTORS.has(name)) return guarded(() => out(window[name]));
      return refuse(`A script cannot use ${name}. ${ADVICE}`);
    },
    set: (_, name, value) => (name === "location" ? Reflect.set(scope.location, "href", value) : Reflect.set(names, name, value)),
  });

  const stop = () => {
    membrane.open = false;
    timers.forEach((id) => clearTimeout(id));
  };
  return { scope, membrane, requests, stop };
}

/** Returns a copy of the page's data with its secrets masked. */
function hiddenIn(value, secrets, name = "") {
  if (typeof value === "string") return value && CREDENTIAL_NAMES.test(name) && !ANTI_FORGERY.test(name) ? FIELD_MARK : secrets.hide(value);
  if (typeof value === "number") return secrets.hide(`${value}`) === `${value}` ? value : FIELD_MARK;
  if (Object(value) !== value) return value;
  if (Array.isArray(value)) return value.map((each) => hiddenIn(each, secrets, name));
  return Object.fromEntries(Object.entries(value).map(([key, each]) => [secrets.hide(key), hiddenIn(each, secrets, key)]));
}

function asJson(result, membrane, { most, deepest }) {
  let room = most;
  const plain = (value, depth) => {
    if ((room -= typeof value === "string" ? value.length + 3 : 4) < 0) refuse(`The result has over ${most} characters. Return less.`);
    if (typeof value === "bigint") return String(value);
    if (typeof value !== "object" || value === null) return /function|symbol|undefined/.test(typeof value) ? null : value;
    if (depth > deepest) refuse(`The result is nested over ${deepest} deep, or refers to itself.`);
    if (membrane.isProxy(value) && value.nodeType) return plain(value.outerHTML?.slice(0, 500) ?? value.textContent, depth);
    if (value instanceof Error) return plain(String(value), depth);
    if (typeof value.toJSON === "function") return plain(value.toJSON(), depth + 1);
    if (value[Symbol.iterator] && !(value instanceof Map)) return Array.from(value, (each) => plain(each, depth + 1));
    const entries = value instanceof Map ? [...value] : Object.entries(value);
    return Object.fromEntries(entries.map(([key, each]) => [plain(String(key), depth), plain(each, depth + 1)]));
  };
  return JSON.stringify(plain(result, 1), (_, each) => (typeof each === "string" ? each.toWellFormed() : each));
}

const realm = {
  origin: () => location.origin,
  hide: (text, setup) => secretsOf(setup).hide(text),
  stop: () => void running?.stop(),
  async run(source, args, setup) {
    running?.stop();
    const { scope, membrane, requests } = (running = scopeOf(setup, secretsOf(setup)));
    let answer;
    try {
      answer = { json: asJson(await runSource(source, scope, args), membrane, setup) };
    } catch (error) {
      answer = { error: String(error).slice(0, 1000).toWellFormed() };
    }
    // Wait for requests that the script did not await, since they belong to this action too.
    while (requests.size) await Promise.allSettled([...requests]);
    membrane.open = false;
    return answer;
  },
};

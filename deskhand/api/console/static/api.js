// The HTTP API. Every address is relative, so the console also works behind a path prefix.

const KEY = "deskhand.key";

export class Refusal extends Error {
  constructor(status, { code, message, details = {} }) {
    super(message);
    Object.assign(this, { status, code, details });
  }
}

/** Who is signed in: `{name, roles, temporal_ui, namespace, model}`. */
export let session = null;
/** Tells of "session" (signed in or out), "reachable" (a boolean in `detail`) and "decided". */
export const news = new EventTarget();
export const announce = (type, detail) => news.dispatchEvent(new CustomEvent(type, { detail }));

export const can = (role) => session.roles.includes(role);
export const runPath = (id, ...rest) => ["runs", encodeURIComponent(id), ...rest].join("/");
export const filePath = (id, name) => runPath(id, "files", encodeURIComponent(name));
export const get = (path, signal) => call("GET", path, { signal });
export const post = (path, body, headers) => call("POST", path, { body, headers });

export async function call(method, path, options = {}) {
  const answer = await (await send(method, path, options)).json().catch(() => null);
  options.signal?.throwIfAborted();
  return answer;
}

/** The response, unless it is a refusal. */
export async function send(method, path, { body, headers, signal } = {}) {
  const json = body !== undefined && !(body instanceof Blob);
  const sent = { Authorization: `Bearer ${sessionStorage.getItem(KEY)}`, ...headers };
  if (body !== undefined) sent["Content-Type"] = json ? "application/json" : "application/octet-stream";
  let response;
  try {
    response = await fetch(path, { method, signal, headers: sent, body: json ? JSON.stringify(body) : body });
  } catch (error) {
    if (signal?.aborted) throw error;
    announce("reachable", false);
    throw new Refusal(0, { message: "Deskhand does not answer. Check that the server is up, and try again." });
  }
  announce("reachable", response.status < 502);
  if (response.ok) return response;
  if (response.status === 401 && session) forget();
  const answer = await response.json().catch(() => null);
  throw new Refusal(response.status, answer?.error ?? { message: `The server answered ${response.status}.` });
}

/** A file as a blob's address. Its type is never the server's word, as a blob shares this page's origin. */
export async function blobUrl(path, type = "application/octet-stream") {
  const content = await (await send("GET", path)).blob();
  return URL.createObjectURL(content.slice(0, content.size, type));
}

export async function signIn(key) {
  session = await call("GET", "me", { headers: { Authorization: `Bearer ${key}` } });
  sessionStorage.setItem(KEY, key);
}

// The key lasts as long as a tab that has it. A new tab gets it from one that is open.
const tabs = new BroadcastChannel(KEY);
tabs.onmessage = ({ data }) => {
  if (data.wanted && session) tabs.postMessage({ key: sessionStorage.getItem(KEY) });
  if (data.key && !session) quietly(() => signIn(data.key).then(() => announce("session")));
  if (data.signedOut && session) forget();
};

export async function resumeSession() {
  const key = sessionStorage.getItem(KEY);
  if (key) await quietly(() => signIn(key));
  else tabs.postMessage({ wanted: true });
}

export function signOut() {
  tabs.postMessage({ signedOut: true });
  forget();
}

function forget() {
  session = null;
  sessionStorage.removeItem(KEY);
  announce("session");
}

/** Calls `refresh` every few seconds while the tab is in sight, one call at a time, until `signal` ends it. */
export function poll(signal, seconds, refresh) {
  let busy = false;
  const tick = async () => {
    if (busy || document.hidden) return;
    busy = true;
    await quietly(refresh);
    busy = false;
  };
  const timer = setInterval(tick, seconds * 1000);
  document.addEventListener("visibilitychange", tick, { signal });
  if (signal.aborted) clearInterval(timer);
  signal.addEventListener("abort", () => clearInterval(timer));
}

/** For a refresh in the background: what is on the page stays, and the next one may do better. */
export async function quietly(refresh) {
  try {
    await refresh();
  } catch (error) {
    if (!(error instanceof Refusal || error.name === "AbortError")) reportError(error);
  }
}

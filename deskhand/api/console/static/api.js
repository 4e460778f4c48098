// The console's client for the HTTP API, with its session and polling.
// Every URL is relative, so the console also works behind a path prefix.

const TOKEN = "deskhand.token";

export class ApiError extends Error {
  constructor(status, { code, message, details = {} }) {
    super(message);
    Object.assign(this, { status, code, details });
  }
}

/** The signed-in user: `{name, roles, temporal_ui, model}`. */
export let session = null;
/** Emits "session" (signed in or out), "reachable" (a boolean in `detail`) and "decided". */
export const appEvents = new EventTarget();
export const announce = (type, detail) => appEvents.dispatchEvent(new CustomEvent(type, { detail }));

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

/** Returns the response, or throws an ApiError if the request fails. */
export async function send(method, path, { body, headers, signal } = {}) {
  const json = body !== undefined && !(body instanceof Blob);
  const sent = { "X-Deskhand-Token": localStorage.getItem(TOKEN) ?? "", ...headers };
  if (body !== undefined) sent["Content-Type"] = json ? "application/json" : "application/octet-stream";
  let response;
  try {
    response = await fetch(path, { method, signal, headers: sent, body: json ? JSON.stringify(body) : body });
  } catch (error) {
    if (signal?.aborted) throw error;
    announce("reachable", false);
    throw new ApiError(0, {
      message: "Deskhand does not answer. Check that the server is up, and try again.",
    });
  }
  announce("reachable", response.status < 502);
  if (response.ok) return response;
  if (response.status === 401 && session) forget();
  const answer = await response.json().catch(() => null);
  throw new ApiError(
    response.status,
    answer?.error ?? { message: `The server answered ${response.status}.` },
  );
}

/** The key is exchanged for a cookie and a token, and is not kept. */
export async function signIn(key) {
  const { token, ...who } = await post("session", undefined, { Authorization: `Bearer ${key}` });
  localStorage.setItem(TOKEN, token);
  session = who;
}

export async function resumeSession() {
  session = localStorage.getItem(TOKEN) && (await get("session").catch(() => null));
}

export async function signOut() {
  await call("DELETE", "session");
  forget();
}

function forget() {
  session = null;
  localStorage.removeItem(TOKEN);
  announce("session");
}

// All tabs share the cookie, so none may go on showing the name of someone who has left.
addEventListener("storage", async ({ key }) => {
  if (key !== TOKEN) return;
  await resumeSession();
  announce("session");
});

/** Calls `refresh` every few seconds while the tab is visible, one call at a time, until `signal` ends it. */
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

/** Runs a background refresh and ignores its API errors, so that the page keeps what it shows. */
export async function quietly(refresh) {
  try {
    await refresh();
  } catch (error) {
    if (!(error instanceof ApiError || error.name === "AbortError")) reportError(error);
  }
}

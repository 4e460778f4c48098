// Tracks a page's requests, timers, sockets and DOM changes, to tell when it has loaded or is idle.
// Work that repeats with no input in between is taken for a poll or a clock, and is not waited for.

const now = performance.now.bind(performance);
const later = setTimeout.bind(window);
const cancelLater = clearTimeout.bind(window);

const LONG_POLL_MS = 8000;
const POLLING_URLS = /\b(long-?poll(ing)?|polling|socket\.io|sockjs|signalr|cometd?|heartbeat)\b|\/poll\/?$/i;
const DRAWING_MS = 35;
const activity = {
  requests: new Set(),
  failures: new Map(),
  // The latest addresses that were read with success, the oldest first.
  fetched: [],
  timers: new Map(),
  clocks: new Map(),
  sockets: new Set(),
  rounds: new Map(),
  waiters: new Set(),
  inputAt: 0,
  firstInputAt: 0,
  activeAt: 0,
  answeredAt: -Infinity,
  undrawnAnswers: 0,
  slices: 0,
  parsedAt: null,
  // The last row of each table that came with the document, and so depends on no data request.
  servedRows: new WeakSet(),
  leftAt: -Infinity,
  guardedAt: -Infinity,
  joinedAt: -Infinity,
  ticking: null,
  pacedUntil: 0,
};
const listened = new WeakMap();
const WATCHED_EVENTS = /^(click|mousedown|pointerdown|key(down|press|up))$/;

function wakeWaiters() {
  for (const waiter of activity.waiters) waiter();
}

function noteActivity() {
  activity.activeAt = now();
  wakeWaiters();
}

/** Wraps `owner[name]`, so that each call goes to `apply(original, self, args)`. */
function intercept(owner, name, apply) {
  owner[name] = new Proxy(owner[name], { apply });
}

/**
 * Counts how often the work named `key` has repeated with no input. Returns whether that count has reached
 * `limit`, a function to call when this round ends, and the round's record.
 */
function recurs(key, limit) {
  if (activity.rounds.size > 2000) activity.rounds.clear();
  const round = activity.rounds.get(key) ?? { count: 0, endedAt: -1 };
  activity.rounds.set(key, round);
  const prompted = !activity.ticking && activity.inputAt && now() - activity.inputAt < 300;
  if (/^(click|input|beforeinput|textInput|change|submit|key)/.test(window.event?.type)) round.count = 0;
  else if (round.endedAt > activity.inputAt) round.count++;
  else if (round.count < limit) round.count = 0;
  round.endedAt = -1;
  return [round.count >= limit && !prompted, () => (round.endedAt = now()), round];
}

/** Records a pending request, and returns the record. Call its `end` when the request is over. */
function startRequest(key, method = "GET") {
  const [polls, endRound] = key ? recurs(key.replace(/\d{10,}|0\.\d{6,}/g, ""), 2) : [false, () => {}];
  const request = {
    at: now(),
    background: polls || !!activity.ticking || POLLING_URLS.test(key?.split(/[? ]/)[0]),
    writes: !/^(get|head)$/i.test(method),
  };
  activity.requests.add(request);
  if (request.writes && !request.background) noteMessagesBeforeWrite();
  if (request.writes && activity.ticking) activity.ticking.sent = request;
  request.end = () => {
    if (!activity.requests.delete(request)) return;
    request.endedAt = now();
    if (!request.background) awaitDrawing();
    endRound();
    noteActivity();
  };
  return request;
}

/**
 * Gives the page time to draw an answer. The time is counted by timers and not by the clock, because timers fire in
 * order: however busy the machine is, the short timers that the page sets on getting the answer fire first.
 */
function awaitDrawing() {
  activity.answeredAt = now();
  activity.undrawnAnswers++;
  later(() => later(() => --activity.undrawnAnswers || wakeWaiters(), DRAWING_MS));
}

/** Returns a function that records the request's outcome. A failure is kept until a retry succeeds. */
function watchOutcome(address, body, request) {
  const url = URL.parse(address, document.baseURI);
  if (!url || POLLING_URLS.test(url.pathname)) return () => {};
  const key = `${url.href} ${body}`.replace(/\d{10,}|0\.\d{6,}/g, "");
  const [path, inputAt] = [url.origin + url.pathname, activity.inputAt];
  return (status, retryAfter = null, unusable = false) => {
    const { failures } = activity;
    if (!status || status >= 400 || unusable) {
      if (failures.size < 100)
        failures.set(key, { url: url.href, path, status, retryAfter, inputAt, unusable, writes: request.writes });
      return;
    }
    if (!request.writes && activity.fetched.push(url.href) > 50) activity.fetched.shift();
    for (const [other, failure] of failures)
      if (other === key || (failure.path === path && failure.inputAt < inputAt)) failures.delete(other);
  };
}

/** Whether JSON that came with HTTP 200 reports an error in place of data. */
function reportsError(value) {
  const complains = value?.errors?.length || (value?.error && value.error !== "0");
  return value?.ok === false || value?.success === false || (!!complains && !value.data);
}

function xhrReportsError(xhr) {
  if (xhr.status !== 200) return false;
  if (xhr.responseType === "json") return xhr.response === null || reportsError(xhr.response);
  if (typeof xhr.response !== "string" || xhr.response.length > 4000 || xhr.response[0] !== "{") return false;
  try {
    return reportsError(parse(xhr.response));
  } catch {
    return true;
  }
}

const backgroundResponses = new WeakSet();
const outcomeWatchers = new WeakMap();
intercept(window, "fetch", (fetch, self, args) => {
  const answer = Reflect.apply(fetch, self, args);
  const body = typeof args[1]?.body === "string" ? args[1].body.slice(0, 200) : "";
  const address = args[0]?.url ?? args[0];
  const request = startRequest(`${address} ${body}`, args[1]?.method ?? args[0]?.method);
  const unread = args[1]?.keepalive || args[1]?.mode === "no-cors";
  const ended = unread ? () => {} : watchOutcome(address, body, request);
  const answered = (response) => {
    if (request.background) backgroundResponses.add(response);
    if (!unread) noteAnswer(request);
    if (response.status === 200) outcomeWatchers.set(response, ended);
    ended(response.status, response.headers.get("retry-after"));
    return response;
  };
  const failed = (error) => {
    // A request that the page withdrew is no failure, unless it gave up waiting.
    const signal = args[1]?.signal ?? args[0]?.signal;
    if (!signal?.aborted || error?.name === "TimeoutError") ended(0);
    throw error;
  };
  return answer.then(answered, failed).finally(request.end);
});
for (const reader of ["json", "text", "blob", "arrayBuffer"]) {
  intercept(Response.prototype, reader, (read, response, args) => {
    let body = Reflect.apply(read, response, args);
    if (reader === "json" && outcomeWatchers.has(response)) {
      const unusable = () => outcomeWatchers.get(response)(200, null, true);
      body = body.then(
        (value) => (reportsError(value) && unusable(), value),
        (error) => (error?.name !== "AbortError" && unusable(), Promise.reject(error)),
      );
    }
    return backgroundResponses.has(response) ? body : body.finally(startRequest().end);
  });
}

const xhrUrls = new WeakMap();
intercept(XMLHttpRequest.prototype, "open", (open, xhr, args) => {
  xhrUrls.get(xhr)?.end?.();
  xhrUrls.set(xhr, { method: args[0], url: String(args[1]) });
  return Reflect.apply(open, xhr, args);
});
intercept(XMLHttpRequest.prototype, "send", (send, xhr, args) => {
  Reflect.apply(send, xhr, args);
  if (xhr.readyState === XMLHttpRequest.DONE) return;
  const sent = xhrUrls.get(xhr) ?? {};
  const body = typeof args[0] === "string" ? args[0].slice(0, 200) : "";
  const request = startRequest(`${sent.url} ${body}`, sent.method);
  const ended = watchOutcome(sent.url, body, request);
  const retryAfter = () => xhr.getAllResponseHeaders().match(/^retry-after: (.*?)\r?$/im)?.[1];
  const noteOutcome = () => xhrUrls.get(xhr) === sent && ended(xhr.status, retryAfter(), xhrReportsError(xhr));
  for (const type of ["load", "error", "timeout"]) xhr.addEventListener(type, noteOutcome, { once: true });
  xhr.addEventListener("readystatechange", () => noteAnswer(request), { once: true });
  sent.end = request.end;
  xhr.addEventListener("loadend", sent.end, { once: true });
});

/** Runs a timer's callback. `clock` is the record of a repeating timer, and null for any other. */
function runTick(clock, callback, args) {
  if (clock) [clock.overran, clock.sent] = [clock.sent?.endedAt ? null : clock.sent, null];
  activity.ticking = clock;
  try {
    return Reflect.apply(callback, window, args);
  } finally {
    activity.ticking = null;
  }
}

/**
 * The least delay before a repeating timer fires again. The gate sends one write at a time, so a timer that
 * fired before its previous write ended is slowed down.
 */
function paceOf({ overran }) {
  if (!overran) return 0;
  const pace = Math.min(3 * ((overran.endedAt ?? now()) - overran.at), LONG_POLL_MS);
  activity.pacedUntil = Math.max(activity.pacedUntil, now() + pace);
  return pace;
}

intercept(window, "setTimeout", (set, _, [callback, wait, ...rest]) => {
  if (typeof callback !== "function") return set(callback, wait, ...rest);
  const delay = Number(wait) || 0;
  const source = Function.prototype.toString.call(callback).slice(0, 120);
  const [ticks, endRound, round] = recurs(
    `${delay} ${source}`,
    delay < 50 ? 10 : source.includes("[native") ? 2 : 1,
  );
  const clock = ticks && delay >= 50 ? round : null;
  const fire = () => {
    forgetTimer(id);
    endRound();
    runTick(clock, callback, rest);
  };
  const pace = clock ? paceOf(clock) : 0;
  const id = set(fire, pace > delay ? pace : wait);
  (ticks ? activity.clocks : activity.timers).set(id, { at: now(), delay });
  return id;
});
intercept(window, "setInterval", (set, _, [callback, wait, ...rest]) => {
  if (typeof callback !== "function") return set(callback, wait, ...rest);
  const clock = {};
  const id = set(() => {
    if (!clock.sent || now() - clock.sent.at >= paceOf(clock)) runTick(clock, callback, rest);
  }, wait);
  activity.clocks.set(id, { at: now(), delay: Number(wait) || 0 });
  return id;
});
function forgetTimer(id) {
  activity.clocks.delete(id);
  if (activity.timers.delete(id)) wakeWaiters();
}
for (const name of ["clearTimeout", "clearInterval"]) {
  intercept(window, name, (clear, _, [id]) => (forgetTimer(id), clear(id)));
}

// React renders in slices, each begun by an empty message to itself.
const postToPort = MessagePort.prototype.postMessage;
const farPorts = new WeakMap();
window.MessageChannel = new Proxy(MessageChannel, {
  construct(Channel, args, target) {
    const channel = Reflect.construct(Channel, args, target);
    farPorts.set(channel.port1, channel.port2).set(channel.port2, channel.port1);
    return channel;
  },
});
intercept(MessagePort.prototype, "postMessage", (post, port, args) => {
  Reflect.apply(post, port, args);
  if (args[0] !== null) return;
  activity.slices++;
  sliceDone(farPorts.get(port)).then(() => --activity.slices || wakeWaiters());
});

/**
 * Resolves when the port gets its message. Order between channels is undefined, so only that port can tell.
 */
function sliceDone(port) {
  if (!port?.onmessage) return nextTask();
  return new Promise((resolve) => {
    const timer = later(resolve, 1000);
    port.addEventListener("message", () => (cancelLater(timer), resolve()), { once: true });
  });
}

for (const name of ["WebSocket", "EventSource"]) {
  window[name] = new Proxy(window[name], {
    construct(Socket, args, target) {
      const socket = Reflect.construct(Socket, args, target);
      activity.sockets.add(socket);
      // A page that gets its data this way has not loaded until the first message has come.
      awaitMessage(socket, /[?&]EIO=/.test(args[0]) && !/[?&]sid=/.test(args[0]));
      return socket;
    },
  });
}

// Until its greeting is answered, an app drops what is typed, or sends it in the wrong order.
const GREETINGS = /^40($|[{/])|^(CONNECT|STOMP)\r?\n|^\{"protocol":|"(connection_init|phx_join)"/;
const GREETING_MS = 5000;
const FIRST_STATE_MS = 300;
intercept(WebSocket.prototype, "send", (send, socket, args) => {
  Reflect.apply(send, socket, args);
  if (typeof args[0] === "string" && GREETINGS.test(args[0].slice(0, 100))) awaitMessage(socket, true);
});

/**
 * Treats the socket as a pending request until its next message, for longer if its protocol `promises` one.
 */
function awaitMessage(socket, promises) {
  const promised = promises && new URL(socket.url, location.href).hostname === location.hostname;
  const request = Object.assign(startRequest(), { promised });
  if (promised) socket.addEventListener("message", () => (activity.joinedAt = now()), { once: true });
  for (const type of ["message", "error", "close"]) socket.addEventListener(type, request.end, { once: true });
  later(request.end, promised ? GREETING_MS : 1000);
}

intercept(EventTarget.prototype, "addEventListener", (add, target, args) => {
  if (target instanceof Element && WATCHED_EVENTS.test(args[0])) {
    listened.set(target, (listened.get(target) ?? new Set()).add(args[0]));
  }
  if (args[0] === "beforeunload") activity.guardedAt = now();
  return Reflect.apply(add, target, args);
});

function listensTo(element, ...types) {
  return types.some((type) => unshadowed(element)[`on${type}`] || listened.get(element)?.has(type));
}

const changeObserver = new MutationObserver((records) => {
  noteChanges(records);
  for (const { addedNodes } of records) addedNodes.forEach(trackScript);
  // Some pages set an attribute to the value that it has, over and over.
  if (
    records.some(
      ({ type, target, attributeName, oldValue }) =>
        type !== "attributes" || target.getAttribute(attributeName) !== oldValue,
    )
  )
    noteActivity();
});
function observeChanges(root) {
  changeObserver.observe(root, {
    subtree: true,
    childList: true,
    characterData: true,
    attributeOldValue: true,
  });
}
intercept(Element.prototype, "attachShadow", (attach, host, args) => {
  const root = Reflect.apply(attach, host, args);
  observeChanges(root);
  return root;
});

function trackScript(node) {
  const runs =
    node.localName === "script" && node.src && !node.noModule && /^(|module|.*javascript)$/.test(node.type);
  if (!runs && node.rel !== "modulepreload") return;
  const { end } = startRequest();
  for (const type of ["load", "error"]) node.addEventListener(type, end);
  later(end, 2000);
}

// Observing starts after parsing, which would otherwise make a record for every node.
function onParsed() {
  if (activity.parsedAt !== null) return;
  activity.parsedAt = now();
  activity.servedRows = new WeakSet(document.querySelectorAll("tbody > tr:last-child"));
  observeChanges(document);
  noteActivity();
}
if (document.readyState === "loading") addEventListener("DOMContentLoaded", onParsed, true);
else onParsed();
addEventListener("load", () => (onParsed(), noteActivity()));
addEventListener("beforeunload", () => (activity.leftAt = now()));

/** Whether a request is pending that is not a poll and is younger than this many milliseconds. */
function awaitsRequest(youngerThan) {
  return [...activity.requests].some(
    ({ at, background, promised }) => !background && (promised || now() - at < youngerThan),
  );
}

/** Whether a timer is pending that was set after `since`, with a delay of at most `longest`. */
function awaitsTimer(longest, since = 0) {
  return [...activity.timers.values()].some(({ at, delay }) => delay <= longest && at >= since);
}

function isParsed() {
  if (document.readyState === "complete") onParsed();
  return activity.parsedAt !== null;
}

/** Whether scripts have had their chance to attach handlers and to fill forms in. */
function isUsable() {
  if (!isParsed()) return false;
  const age = now() - activity.parsedAt;
  if (document.readyState !== "complete" && age < 500) return false;
  return !awaitsRequest(1000) && !(age < 500 && awaitsTimer(1));
}

/**
 * Whether typed text will stay. An app that has just connected is sent its state, which overwrites fields.
 */
function keepsText() {
  return isUsable() && now() - activity.joinedAt > FIRST_STATE_MS;
}

const SPINNERS =
  "[aria-busy=true], [role=progressbar]:not([aria-valuenow]), progress:not([value]), .spinner, .spinner-border, .loading, .loader, .skeleton, #loading, #spinner";

function showsSpinner() {
  const shown = (element) => isVisible(element) && element.checkVisibility({ opacityProperty: true });
  return [...document.querySelectorAll(SPINNERS)].some(shown);
}

/** Whether an answer may have come and not be on the screen yet. */
function isDrawing() {
  return activity.slices > 0 || activity.undrawnAnswers > 0;
}

/** Whether the page is an app's shell, in which the script has not drawn anything yet. */
function isEmptyShell() {
  return (
    document.scripts.length > 0 &&
    !document.all[100] &&
    !textOf(document) &&
    !document.querySelector(`${CONTROLS}, iframe, img, canvas`)
  );
}

/** Whether the page is still at work on its last answer, however late that answer came. */
function isHandlingAnswer() {
  const age = now() - activity.answeredAt;
  return activity.undrawnAnswers > 0 || (age < LONG_POLL_MS && activity.slices > 0) || (age < 3000 && awaitsTimer(1500));
}

/** Whether the page has its data, so that something missing from it can be taken as absent. */
function isLoaded() {
  if (!isUsable() || awaitsRequest(LONG_POLL_MS) || isHandlingAnswer() || now() - activity.leftAt < 300) return false;
  // One timer after another could otherwise hold a page for ever.
  const age = now() - Math.max(activity.parsedAt, activity.inputAt);
  return (
    !(
      age < 3000 &&
      (document.readyState !== "complete" || awaitsTimer(1500) || isDrawing() || isEmptyShell())
    ) && !(age < LONG_POLL_MS && showsSpinner())
  );
}

/** Whether the requests, rendering and timers that the last input started have ended. */
function isSettled() {
  const since = activity.inputAt;
  const requested = [...activity.requests].some(({ at, background }) => !background && at >= since);
  return isParsed() && (!since || !(requested || isDrawing() || awaitsTimer(2500, since)));
}

/**
 * Whether a timer or a request of an earlier input is still pending. A form may hold its write back until such
 * work ends, as it does for a debounced validation of what was typed.
 */
function awaitsEarlierInput() {
  return activity.firstInputAt > 0 && (awaitsTimer(2500, activity.firstInputAt) || awaitsRequest(2500));
}

/** Waits up to a second for the writes that the last input started, so that they reach the gate. */
function writesSent() {
  const sending = ({ at, writes, background }) => writes && !background && at >= activity.inputAt;
  return whenTrue(() => ![...activity.requests].some(sending), 1000);
}

/** For how many milliseconds there has been no reason to expect a change. */
function idleFor() {
  for (const socket of activity.sockets) if (socket.readyState >= 2) activity.sockets.delete(socket);
  const animated = document.getAnimations().some(isPlaying);
  const busy =
    activity.requests.size ||
    activity.sockets.size ||
    now() < activity.pacedUntil ||
    awaitsTimer(5000) ||
    animated ||
    document.querySelector("meta[http-equiv=refresh i]");
  if (busy || document.readyState !== "complete" || !isLoaded()) return 0;
  const beats = [...activity.clocks.values()].map(({ delay }) => delay).filter((delay) => delay <= 2000);
  return Math.max(0, now() - Math.max(activity.activeAt, activity.inputAt) - Math.max(0, ...beats));
}

/** Whether the animation is running and will end soon, unlike a spinner or a slow decoration. */
function isPlaying(animation) {
  return animation.playState === "running" && animation.effect?.getComputedTiming().endTime <= 3000;
}

function nextTask() {
  const { port1, port2 } = new MessageChannel();
  return new Promise((resolve) => ((port1.onmessage = resolve), postToPort.call(port2, 0)));
}

/** Resolves when the page next does something, or after `most` milliseconds. */
async function nextActivity(most) {
  await new Promise((resolve) => {
    const waiter = () => (activity.waiters.delete(waiter), cancelLater(timer), resolve());
    const timer = later(waiter, most);
    activity.waiters.add(waiter);
  });
  await nextTask();
}

/** Waits up to `most` milliseconds for `test` to pass, and returns its last result. */
async function whenTrue(test, most) {
  const end = now() + most;
  while (!test() && now() < end) await nextActivity(Math.min(25, end - now()));
  return test();
}

function documentStatus() {
  return performance.getEntriesByType("navigation")[0]?.responseStatus ?? 0;
}

expose({
  isLoaded,
  idleFor,
  nextActivity,
  fetchedAddresses: () => activity.fetched,
  saw401: () => [...activity.failures.values()].some((each) => each.status === 401 && each.inputAt === activity.inputAt),
  arrival: async () => ({ parsed: await whenTrue(isParsed, 250), status: documentStatus(), encoding: encodingOfPage() }),
});

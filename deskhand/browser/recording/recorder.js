// The input that a page gets, told to the recorder as it happens. None of it runs under a playbook.

const RECORD_LOOK_MS = 250;
const RECORD_DRAG_PIXELS = 12;
const recordState = { words: [], pressed: null, clicked: null, typing: null, dating: null, seen: "" };

function recordTell(type, fields = {}) {
  window.__deskhandTell?.(stringify({ type, ...fields }))?.catch?.(() => {});
}

/** It must be taken before the page's own handlers have changed anything. */
function recordSighting(node, kind) {
  return { control: trailControl(node, kind, recordState.words), page: glance(null) };
}

function recordAction(action, sighting, more = {}) {
  recordTell("action", { action, ...sighting, ...more });
}

function recordPage(arrival = null) {
  if (!isParsed() || !recordState.byPerson) return;
  const page = glance(recordState.words);
  const seen = stringify(page);
  if (arrival || seen !== recordState.seen) recordTell("page", { page, arrival });
  recordState.seen = seen;
}

/** What a person would say that they clicked. */
function recordClicked(hit) {
  const label = closest(hit, "label");
  const control = closest(hit, `${TRAIL_OPTIONS}, ${CONTROLS}`) ?? label?.control;
  if (control && !control.matches("[role=listbox], [role=radiogroup]")) return control;
  const drawn = closest(hit, "svg")?.parentElement ?? hit;
  const near = [...lineage(drawn).take(4)].filter((at) => at.matches?.(":not(html, body)"));
  // The box round a split button has its neighbours' text, which is no name for the arrow.
  const isOwnBox = (at) => !select(PRESSABLE, [at]).some(isVisible);
  return near.find((at) => namesOf(at).length && (at === drawn || isOwnBox(at))) ?? drawn;
}

function recordFieldAt(node) {
  const field = closest(node, TEXT_FIELDS);
  return field && (codeBoxes(field)[0] ?? field);
}

function recordTypingIn(field) {
  if (recordState.typing?.field === field) return;
  recordTyped();
  recordState.typing = { field, sighting: recordSighting(field, "fill"), told: `${valueOf(field)}` };
  recordState.dating = null;
}

function recordTyped() {
  const { field, sighting, told } = recordState.typing ?? {};
  const text = field?.isConnected ? `${valueOf(field)}` : told;
  if (text === told) return;
  recordState.typing.told = text;
  // An eye button turns a password into plain text, and it is still one.
  if (field.type === "password") secretFields.add(field);
  if (secretFields.has(field)) sighting.control.type = "password";
  recordAction({ verb: "fill", text }, sighting, { secret: secretFields.has(field) });
}

/** What the page writes into the field from here on, as when it empties it, is not typing. */
function recordLeftField() {
  recordTyped();
  recordState.typing = null;
  recordDatePicked();
  recordPage();
}

/** The clicks in a calendar come to one `fill`, since the day is somewhere else in another month. */
function recordDatePicked() {
  const dating = recordState.dating;
  if (!dating?.field.isConnected || valueOf(dating.field) === dating.value) return;
  recordAction({ verb: "fill", text: valueOf(dating.field) }, dating.sighting, { replaces: dating.clicks });
  Object.assign(dating, { value: valueOf(dating.field), clicks: 0 });
}

function recordPress(event) {
  recordLeftField();
  recordState.pressed = null;
  const hit = event.composedPath()[0];
  if (event.button > 1 || !hit.matches || hit.matches("html, body")) return;
  const element = recordClicked(hit);
  for (const handle of recordState.byPerson ? hoversBefore(element, recordState.words) : [])
    recordAction({ verb: "hover" }, recordSighting(handle, "any"));
  // A native list and a native box tell of their own change.
  if (element.matches("select, option, input:is([type=checkbox], [type=radio])")) return;
  const ticks = element.matches(TOGGLES) && element.localName !== "input";
  const action = { verb: ticks ? (isTicked(element) && element.role !== "radio" ? "uncheck" : "check") : "click" };
  const sighting = recordSighting(element, ticks ? "toggle" : "click");
  recordState.pressed = { element, action, sighting, x: event.clientX, y: event.clientY };
  if (element.localName === "input" && element.matches(TEXT_FIELDS) && isDateField(element))
    recordState.dating = { field: element, value: valueOf(element), sighting: recordSighting(element, "fill"), clicks: 0 };
  else if (isField(element)) recordState.dating = null;
}

function recordRelease(event) {
  const { pressed, dating } = recordState;
  recordState.pressed = null;
  if (!pressed || pressed.element.type === "file") return;
  const far = Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > RECORD_DRAG_PIXELS;
  const goal = far && elementAt(event.clientX, event.clientY);
  if (far && getSelection().toString()) return;
  if (goal && !holds(pressed.element, goal) && !isField(pressed.element)) {
    const to = trailControl(recordClicked(goal), "any", recordState.words);
    return recordAction({ verb: "drag" }, pressed.sighting, { to });
  }
  if (dating) dating.clicks++;
  recordState.clicked = { sighting: pressed.sighting, at: now() };
  recordAction(pressed.action, pressed.sighting);
}

function recordClick(event) {
  const element = event.composedPath()[0];
  // A button that opens the file chooser is no step of its own.
  if (element.type === "file") {
    const opener = now() - recordState.clicked?.at < 1000 ? recordState.clicked.sighting : null;
    if (opener) recordTell("undo");
    recordState.clicked = null;
    recordState.chooser = { input: element, opener };
    if (!element.isConnected) element.addEventListener("change", recordChange, { capture: true, once: true });
  } else if (event.isTrusted && !event.detail && element === focused() && element.matches(PRESSABLE)) {
    if (element.matches("input:is([type=checkbox], [type=radio])")) return;
    recordLeftField();
    recordAction({ verb: "click" }, recordSighting(element, "click"));
  }
}

function recordChange(event) {
  const element = event.composedPath()[0];
  // The agent's lists and pickers are worked by script, on the field that has the focus.
  const agents = !recordState.byPerson && element === focused();
  if (!(event.isTrusted || agents) || !element.matches) return;
  if (!event.isTrusted && PICKED_TYPES.test(element.type)) {
    const sighting = recordSighting(element, "fill");
    sighting.control.value = "";
    recordAction({ verb: "fill", text: element.value }, sighting);
  } else if (element.localName === "select") {
    recordLeftField();
    const sighting = recordSighting(element, "select");
    sighting.control.value = "";
    for (const option of element.selectedOptions) recordAction({ verb: "select", option: tidy(option.label) }, sighting);
  } else if (element.matches("input:is([type=checkbox], [type=radio])")) {
    recordLeftField();
    const sighting = recordSighting(element, "toggle");
    sighting.control.value = `${!element.checked}`;
    recordAction({ verb: element.checked ? "check" : "uncheck" }, sighting);
  } else if (element.type === "file" && element.files.length) {
    const own = element.isConnected ? recordSighting(element, "file") : null;
    const { opener } = recordState.chooser?.input === element ? recordState.chooser : {};
    const isNamed = (sighting) => sighting?.control.ways.some(({ locator }) => locator.name);
    const sighting = [own, opener].find(isNamed) ?? own ?? opener;
    if (sighting) recordAction({ verb: "upload", file: element.files[0].name }, sighting);
  }
}

function recordKey(event) {
  const element = event.composedPath()[0];
  const field = recordFieldAt(element);
  const modifiers = [(event.ctrlKey || event.metaKey) && "ControlOrMeta", event.altKey && "Alt"].filter(Boolean);
  const breaksLine = field && field.localName !== "input" && !modifiers.length && !trailHighlighted();
  const enters = event.key === "Enter" && !breaksLine && !element.matches?.(PRESSABLE) && !event.isComposing;
  const saves = modifiers[0] === "ControlOrMeta" && event.key === "s";
  if (enters || saves || event.key === "Escape") {
    recordLeftField();
    recordAction({ verb: "press", key: [...modifiers, event.key].join("+") }, recordSighting(element, "key"));
  } else if (field && event.key !== "Tab") recordTypingIn(field);
}

/** Copying a value is how a person says that the job is to read it. */
function recordCopy() {
  const node = getSelection().anchorNode;
  const element = isField(focused()) ? focused() : node && closest(node, "*");
  if (!element || element.type === "password" || secretFields.has(element)) return;
  recordLeftField();
  const cell = isField(element) ? null : closest(element, CELLS);
  const sighting = recordSighting(cell ?? element, "read");
  const name = sighting.control.row?.locators[0]?.name ?? sighting.control.name;
  recordAction({ verb: "read", store_as: name || "value" }, sighting, { value: `${valueOf(cell ?? element)}` });
}

function startRecording(words, byPerson) {
  if (recordState.started) return;
  Object.assign(recordState, { words, byPerson, started: true });
  const listen = (type, handler) => addEventListener(type, (event) => event.isTrusted && handler(event), true);
  listen("pointerdown", recordPress);
  for (const type of ["pointerup", "drop"]) listen(type, recordRelease);
  listen("keydown", recordKey);
  listen("copy", recordCopy);
  for (const type of ["beforeinput", "paste", "input"])
    listen(type, (event) => {
      const field = recordFieldAt(event.composedPath()[0]);
      if (!field) return;
      // A browser that fills a field in by itself sends only `input`, when the old value is gone.
      const unannounced = type === "input" && recordState.typing?.field !== field;
      recordTypingIn(field);
      if (unannounced) recordState.typing.told = recordState.typing.sighting.control.value = "";
      if (type === "input") recordTyped();
    });
  listen("keyup", recordTyped);
  addEventListener("click", recordClick, true);
  addEventListener("change", recordChange, true);
  for (const name of ["alert", "confirm", "prompt"])
    intercept(window, name, (show, _, args) => {
      const answer = Reflect.apply(show, window, args);
      const accepted = name === "alert" || (answer !== false && answer !== null);
      recordTell("dialog", { text: `${args[0] ?? ""}`, accepted, value: name === "prompt" ? answer : null });
      return answer;
    });
  intercept(window, "close", (close) => (recordTell("closing"), Reflect.apply(close, window, [])));
  if (!byPerson) return;
  // The address bar and the browser's buttons do not fire this, which tells their navigations from the page's.
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.navigationType !== "traverse") recordTell("leaving", { stays: event.destination.sameDocument });
    else if (event.userInitiated && event.destination.sameDocument) recordTell("back");
  });
  watchHovers(listen);
  const arrive = () => recordPage(performance.getEntriesByType("navigation")[0]?.type ?? "navigate");
  if (isParsed()) arrive();
  else addEventListener("DOMContentLoaded", () => (onParsed(), arrive()));
  addEventListener("pageshow", (event) => event.persisted && recordPage("back_forward"));
  let lookedAt = 0;
  const look = () => {
    hoverLook();
    if (activity.stirredAt >= lookedAt) {
      lookedAt = now();
      recordDatePicked();
      recordPage();
    }
    later(look, RECORD_LOOK_MS);
  };
  look();
}

expose({ startRecording });

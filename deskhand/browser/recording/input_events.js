// Listens to a page's clicks, keys and changes, and reports them to Python as actions while recording.
// None of this runs during a playbook.

const RECORD_LOOK_MS = 250;
const RECORD_DRAG_PIXELS = 12;
const recordState = { words: [], pressed: null, clicked: null, typing: null, datePicking: null, seen: "" };

function recordEmit(type, fields = {}) {
  window.__deskhandEmit?.(stringify({ type, ...fields }))?.catch?.(() => {});
}

/** Describes the control and the page. It must be called before the page's own handlers change anything. */
function recordCapture(node, kind) {
  return { control: trailControl(node, kind, recordState.words), page: pageSnapshot(null) };
}

function recordAction(action, captured, more = {}) {
  recordEmit("action", { action, ...captured, ...more });
}

function recordPage(arrival = null) {
  if (!isParsed() || !recordState.byPerson) return;
  const page = pageSnapshot(recordState.words);
  const seen = stringify(page);
  if (arrival || seen !== recordState.seen) recordEmit("page", { page, arrival });
  recordState.seen = seen;
}

/** Returns the control that a person would say they clicked, given the element under the pointer. */
function recordClicked(hit) {
  const label = closest(hit, "label");
  const control = closest(hit, `${TRAIL_OPTIONS}, ${CONTROLS}`) ?? label?.control;
  if (control && !control.matches("[role=listbox], [role=radiogroup]")) return control;
  const drawn = closest(hit, "svg")?.parentElement ?? hit;
  const near = [...lineage(drawn).take(4)].filter((at) => at.matches?.(":not(html, body)"));
  // The box around a split button has the other button's text, which is no name for the arrow.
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
  recordState.typing = { field, captured: recordCapture(field, "fill"), reported: `${valueOf(field)}` };
  recordState.datePicking = null;
}

function recordTyped() {
  const { field, captured, reported } = recordState.typing ?? {};
  const text = field?.isConnected ? `${valueOf(field)}` : reported;
  if (text === reported) return;
  recordState.typing.reported = text;
  // A "show password" button changes the field's type, but the value is still a secret.
  if (field.type === "password") secretFields.add(field);
  if (secretFields.has(field)) captured.control.type = "password";
  recordAction({ verb: "fill", text }, captured, { secret: secretFields.has(field) });
}

/** Ends the typing in a field. Later changes by the page, such as clearing the field, are not recorded. */
function recordLeftField() {
  recordTyped();
  recordState.typing = null;
  recordDatePicked();
  recordPage();
}

/** Records the clicks in a calendar as one `fill`, since a day's position differs from month to month. */
function recordDatePicked() {
  const datePicking = recordState.datePicking;
  if (!datePicking?.field.isConnected || valueOf(datePicking.field) === datePicking.value) return;
  recordAction({ verb: "fill", text: valueOf(datePicking.field) }, datePicking.captured, { replaces: datePicking.clicks });
  Object.assign(datePicking, { value: valueOf(datePicking.field), clicks: 0 });
}

function recordPress(event) {
  recordLeftField();
  recordState.pressed = null;
  const hit = event.composedPath()[0];
  if (event.button > 2 || !hit.matches || hit.matches("html, body")) return;
  const element = recordClicked(hit);
  for (const handle of recordState.byPerson ? hoversBefore(element, recordState.words) : [])
    recordAction({ verb: "hover" }, recordCapture(handle, "any"));
  if (event.button === 2) return void (recordState.rightPressed = recordCapture(element, "any"));
  // A native list or checkbox is recorded from its change event.
  if (element.matches("select, option, input:is([type=checkbox], [type=radio])")) return;
  const ticks = element.matches(TOGGLES) && element.localName !== "input";
  const action = { verb: ticks ? (isTicked(element) && element.role !== "radio" ? "uncheck" : "check") : "click" };
  const captured = recordCapture(element, ticks ? "toggle" : "click");
  recordState.pressed = { element, action, captured, x: event.clientX, y: event.clientY };
  if (element.localName === "input" && element.matches(TEXT_FIELDS) && isDateField(element))
    recordState.datePicking = { field: element, value: valueOf(element), captured: recordCapture(element, "fill"), clicks: 0 };
  else if (isField(element)) recordState.datePicking = null;
}

function recordRelease(event) {
  const { pressed, datePicking } = recordState;
  recordState.pressed = null;
  if (!pressed || pressed.element.type === "file") return;
  const far = Math.hypot(event.clientX - pressed.x, event.clientY - pressed.y) > RECORD_DRAG_PIXELS;
  const goal = far && elementAt(event.clientX, event.clientY);
  if (far && getSelection().toString()) return;
  if (goal && !holds(pressed.element, goal) && !isField(pressed.element)) {
    const to = trailControl(recordClicked(goal), "any", recordState.words);
    return recordAction({ verb: "drag" }, pressed.captured, { to });
  }
  if (datePicking) datePicking.clicks++;
  recordState.clickedBefore = recordState.clicked;
  recordState.clicked = { element: pressed.element, captured: pressed.captured, at: now() };
  recordAction(pressed.action, pressed.captured);
}

function recordClick(event) {
  const element = event.composedPath()[0];
  // The click that opens a file chooser is part of the `upload` step, so its recorded click is undone.
  if (element.type === "file") {
    const opener = now() - recordState.clicked?.at < 1000 ? recordState.clicked.captured : null;
    if (opener) recordEmit("undo");
    recordState.clicked = null;
    recordState.chooser = { input: element, opener };
    if (!element.isConnected) element.addEventListener("change", recordChange, { capture: true, once: true });
  } else if (event.isTrusted && !event.detail && element === focused() && element.matches(PRESSABLE)) {
    if (element.matches("input:is([type=checkbox], [type=radio])")) return;
    recordLeftField();
    recordAction({ verb: "click" }, recordCapture(element, "click"));
  }
}

/** Records a right click that the page answers itself. The browser's own menu is no part of a job. */
function recordContextMenu(event) {
  const captured = recordState.rightPressed;
  recordState.rightPressed = null;
  if (captured) later(() => event.defaultPrevented && recordAction({ verb: "right_click" }, captured), 0);
}

/** Replaces the two clicks of a double click. On a button, a link or a field, each click counts by itself. */
function recordDoubleClick() {
  const { clicked, clickedBefore: first } = recordState;
  if (!first || first.element !== clicked?.element || first.element.matches(`${PRESSABLE}, ${FIELDS}, ${TOGGLES}`)) return;
  recordAction({ verb: "double_click" }, first.captured, { replaces: 2 });
}

function recordChange(event) {
  const element = event.composedPath()[0];
  // The agent's choices in native lists and pickers, and those in the console, are set by script, on the field that has the focus.
  const agents = (!recordState.byPerson || isChoosingByHand) && element === focused();
  if (!(event.isTrusted || agents) || !element.matches) return;
  if (!event.isTrusted && PICKED_TYPES.test(element.type)) {
    const captured = recordCapture(element, "fill");
    captured.control.value = "";
    recordAction({ verb: "fill", text: element.value }, captured);
  } else if (element.localName === "select") {
    recordLeftField();
    const captured = recordCapture(element, "select");
    captured.control.value = "";
    for (const option of element.selectedOptions) recordAction({ verb: "select", option: tidy(option.label) }, captured);
  } else if (element.matches("input:is([type=checkbox], [type=radio])")) {
    recordLeftField();
    const captured = recordCapture(element, "toggle");
    captured.control.value = `${!element.checked}`;
    recordAction({ verb: element.checked ? "check" : "uncheck" }, captured);
  } else if (element.type === "file" && element.files.length) {
    const own = element.isConnected ? recordCapture(element, "file") : null;
    const { opener } = recordState.chooser?.input === element ? recordState.chooser : {};
    const isNamed = (captured) => captured?.control.ways.some(({ locator }) => locator.name);
    const captured = [own, opener].find(isNamed) ?? own ?? opener;
    if (captured) recordAction({ verb: "upload", file: element.files[0].name }, captured);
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
    recordAction({ verb: "press", key: [...modifiers, event.key].join("+") }, recordCapture(element, "key"));
  } else if (field && event.key !== "Tab") recordTypingIn(field);
}

/** Records a copy as a `read` step. Copying a value is how a person marks it as a result of the job. */
function recordCopy() {
  const node = getSelection().anchorNode;
  const element = isField(focused()) ? focused() : node && closest(node, "*");
  if (!element || element.type === "password" || secretFields.has(element)) return;
  recordLeftField();
  const cell = isField(element) ? null : closest(element, CELLS);
  const captured = recordCapture(cell ?? element, "read");
  const name = captured.control.row?.locators[0]?.name ?? captured.control.name;
  recordAction({ verb: "read", store_as: name || "value" }, captured, { value: `${valueOf(cell ?? element)}` });
}

function startRecording(words, byPerson) {
  if (recordState.started) return;
  Object.assign(recordState, { words, byPerson, started: true });
  const listen = (type, handler) => addEventListener(type, (event) => event.isTrusted && handler(event), true);
  listen("pointerdown", recordPress);
  for (const type of ["pointerup", "drop"]) listen(type, recordRelease);
  listen("dblclick", recordDoubleClick);
  listen("contextmenu", recordContextMenu);
  listen("keydown", recordKey);
  listen("copy", recordCopy);
  for (const type of ["beforeinput", "paste", "input"])
    listen(type, (event) => {
      const field = recordFieldAt(event.composedPath()[0]);
      if (!field) return;
      // A browser that fills a field in by itself sends only `input`, when the old value is gone.
      const unannounced = type === "input" && recordState.typing?.field !== field;
      recordTypingIn(field);
      if (unannounced) recordState.typing.reported = recordState.typing.captured.control.value = "";
      if (type === "input") recordTyped();
    });
  listen("keyup", recordTyped);
  addEventListener("click", recordClick, true);
  addEventListener("change", recordChange, true);
  for (const name of ["alert", "confirm", "prompt"])
    intercept(window, name, (show, _, args) => {
      const answer = Reflect.apply(show, window, args);
      const accepted = name === "alert" || (answer !== false && answer !== null);
      recordEmit("dialog", { text: `${args[0] ?? ""}`, accepted, value: name === "prompt" ? answer : null });
      return answer;
    });
  intercept(window, "close", (close) => (recordEmit("closing"), Reflect.apply(close, window, [])));
  if (!byPerson) return;
  // The address bar and the browser's buttons do not fire this event, so it marks the page's own navigations.
  window.navigation?.addEventListener("navigate", (event) => {
    if (event.navigationType !== "traverse") recordEmit("leaving", { stays: event.destination.sameDocument });
    else if (event.userInitiated && event.destination.sameDocument) recordEmit("back");
  });
  watchHovers(listen);
  const arrive = () => recordPage(performance.getEntriesByType("navigation")[0]?.type ?? "navigate");
  if (isParsed()) arrive();
  else addEventListener("DOMContentLoaded", () => (onParsed(), arrive()));
  addEventListener("pageshow", (event) => event.persisted && recordPage("back_forward"));
  let lookedAt = 0;
  const look = () => {
    hoverLook();
    if (activity.activeAt >= lookedAt) {
      lookedAt = now();
      recordDatePicked();
      recordPage();
    }
    later(look, RECORD_LOOK_MS);
  };
  look();
}

expose({ startRecording });

// Turns the mouse and keys on a live picture into the input events of the HTTP API.

const BUTTONS = { 0: "left", 2: "right" };
const NOT_KEYS = /^(Alt|AltGraph|CapsLock|Control|Dead|Meta|Process|Shift|Unidentified)$/;
const LINE_PIXELS = 40;

export function forwardInput(canvas, keys, { send, onPick, isMine, leave }) {
  const pointOf = ({ clientX, clientY }) => {
    const { left, top, width } = canvas.getBoundingClientRect();
    const scale = canvas.width / width;
    return { x: Math.round((clientX - left) * scale), y: Math.round((clientY - top) * scale) };
  };
  const on = (target, type, handler) =>
    target.addEventListener(type, (event) => isMine() && handler(event), { passive: false });
  const press = (type) => (event) => {
    event.preventDefault();
    keys.focus({ preventScroll: true });
    const [button, clicks] = [BUTTONS[event.button], Math.min(event.detail || 1, 3)];
    if (button) send({ type, ...pointOf(event), button, clicks });
  };

  canvas.addEventListener("click", (event) => !isMine() && onPick?.(pointOf(event)));
  // With the capture, a drag that ends beside the picture still lets its button go.
  on(canvas, "pointerdown", (event) => canvas.setPointerCapture(event.pointerId));
  on(canvas, "mousedown", press("down"));
  on(canvas, "mouseup", press("up"));
  on(canvas, "mousemove", (event) => send({ type: "move", ...pointOf(event) }));
  on(canvas, "contextmenu", (event) => event.preventDefault());
  on(canvas, "wheel", (event) => {
    event.preventDefault();
    const unit = event.deltaMode ? LINE_PIXELS : 1;
    send({ type: "wheel", ...pointOf(event), right: event.deltaX * unit, down: event.deltaY * unit });
  });

  on(keys, "keydown", (event) => {
    const { key, shiftKey, altKey } = event;
    const isShortcut = (event.ctrlKey || event.metaKey) && !event.getModifierState("AltGraph");
    // A paste and a composed letter arrive as input to the field.
    if (event.isComposing || NOT_KEYS.test(key) || (isShortcut && key.toLowerCase() === "v")) return;
    event.preventDefault();
    if (key === "Escape" && shiftKey) return leave();
    const isLetter = [...key].length === 1 && !isShortcut;
    const held = [altKey && "Alt", isShortcut && "ControlOrMeta", shiftKey && "Shift"].filter(Boolean);
    send({ type: "key", key, modifiers: isLetter ? [] : held });
  });
  const flush = (event) => {
    if (event.isComposing || !keys.value) return;
    send({ type: "text", text: keys.value });
    keys.value = "";
  };
  on(keys, "input", flush);
  on(keys, "compositionend", flush);
}

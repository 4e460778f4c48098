// A live picture of a browser, which takes the mouse and keys while it is this person's turn.
// It knows nothing of runs: `GET path?after=TAG` gives the next picture, and `POST path/input` takes the input.

import { ApiError, can, get, post, session } from "../api.js";
import { h, newId, redraw } from "../dom.js";
import { button, notice } from "./common.js";
import { forwardInput } from "./screen_input.js";

const RETRY_MS = 700;
const MOST_EVENTS = 200;

/**
 * `onPicture(picture)` is called for each picture, and with null while there is no browser. `onPick({x, y})`,
 * if given, gets the page's coordinates of a click that is not input. `doneLabel` names the button that ends the
 * turn. Returns `{element, watch}`, where `watch(false)` stops asking for pictures until `watch(true)`.
 */
export function liveScreen(path, signal, { onPicture, onPick, doneLabel = "Hand back" } = {}) {
  const canvas = h("canvas", { role: "img", "aria-label": "The browser's page", width: 1280, height: 720 });
  const hint = newId();
  // Keys go to a text field, since only there does a browser compose accents and offer a phone's keyboard.
  const keys = h("textarea.keys", {
    "aria-label": "Keys for the browser",
    "aria-describedby": hint,
    autocapitalize: "off",
    autocomplete: "off",
    spellcheck: "false",
    hidden: true,
  });
  const [address, turn, prompt] = [h("bdi.mono.small.muted"), h(".actions"), h("")];
  const [notices, fault] = [h(".stack", { role: "alert" }), h("", { role: "status" })];
  const stage = h(".stage", { hidden: true }, canvas, keys, prompt);
  const element = h(".screen", h("header", address, turn), stage, notices, fault);
  let [isMine, watching, drawn, sending] = [false, null, null, false];
  const unsent = [];

  /** Input is sent in order, one request at a time. What comes meanwhile goes with the next. */
  async function send(event) {
    if (event.type === "move" && unsent.at(-1)?.type === "move" && unsent.length > 20) unsent.pop();
    unsent.push(event);
    if (sending) return;
    sending = true;
    try {
      while (unsent.length) await post(`${path}/input`, { events: unsent.splice(0, MOST_EVENTS) });
    } catch (error) {
      unsent.length = 0;
      if (!(error instanceof ApiError)) throw error;
      if (isMine && event.type !== "move") report(error.message);
    } finally {
      sending = false;
    }
  }

  const report = (message) => redraw(fault, message, () => message && notice("warn", message));

  async function show(picture) {
    if (picture?.jpeg && picture.jpeg !== drawn) {
      const bytes = Uint8Array.from(atob((drawn = picture.jpeg)), (each) => each.charCodeAt(0));
      const image = await createImageBitmap(new Blob([bytes], { type: "image/jpeg" }));
      if (canvas.width !== image.width || canvas.height !== image.height)
        Object.assign(canvas, { width: image.width, height: image.height });
      canvas.getContext("2d").drawImage(image, 0, 0);
      image.close();
    }
    const wasMine = isMine;
    isMine = can("approve") && Boolean(picture?.is_free || picture?.held_by === session.name);
    [stage.hidden, keys.hidden] = [!drawn, !isMine];
    element.classList.toggle("mine", isMine);
    element.classList.toggle("gone", !picture);
    if (isMine && !wasMine) {
      keys.focus({ preventScroll: true });
      element.scrollIntoView({ block: "nearest" });
    }
    redraw(address, picture?.url, (url) => url);
    redraw(turn, [isMine, picture?.held_by && !isMine && picture.held_by], ([, other]) =>
      isMine
        ? [
            h("span.small.muted", { id: hint }, "You have the mouse and keys. Shift+Esc leaves the picture."),
            button("", "Back", () => send({ type: "back" }), { glyph: "left" }),
            button(".primary", doneLabel, () => send({ type: "hand_back" }), { glyph: "check" }),
          ]
        : other && h("span.small", h("bdi", other), " has the mouse and keys."),
    );
    redraw(notices, picture?.notices, (all) => all?.map((words) => notice("warn", h("p.prose", words))));
    const hadPrompt = prompt.hasChildNodes();
    redraw(prompt, isMine && picture.prompt, (asked) => asked && promptOf(asked, send));
    if (prompt.hasChildNodes() !== hadPrompt)
      (prompt.querySelector("input, select, button") ?? keys).focus({ preventScroll: true });
    onPicture?.(picture);
  }

  async function follow(until) {
    let after = "";
    while (!until.aborted) {
      try {
        const picture = await get(`${path}?${new URLSearchParams({ after })}`, until);
        report(null);
        await show(picture);
        after = picture.tag;
      } catch (error) {
        if (until.aborted) return;
        if (!(error instanceof ApiError)) reportError(error);
        report(error.status === 409 ? error.message : null);
        await show(null);
        after = "";
        await new Promise((resolve) => setTimeout(resolve, RETRY_MS));
      }
    }
  }

  let wanted = false;
  /** A hidden tab asks for nothing, so the browser's worker takes no pictures for it. */
  function watch(isWanted) {
    wanted = isWanted;
    if (wanted && !document.hidden) {
      if (!watching) follow(AbortSignal.any([signal, (watching = new AbortController()).signal]));
    } else if (watching) {
      watching.abort();
      watching = null;
      if (!wanted) (report(null), show(null));
    }
  }

  document.addEventListener("visibilitychange", () => watch(wanted), { signal });
  forwardInput(canvas, keys, {
    send,
    onPick,
    isMine: () => isMine,
    leave: () => turn.querySelector(".primary")?.focus(),
  });
  return { element, watch };
}

/** Draws a dialog or a list of the browser's own, which its pictures do not show. */
function promptOf({ kind, message, text, options }, send) {
  const label = message || "Leave this page? Changes may not be saved.";
  const field =
    kind === "list"
      ? h(
          "select",
          { size: Math.max(Math.min(options.length, 10), 2), required: true, "aria-label": label },
          options.map((each) => h("option", each || "(empty)")),
        )
      : kind === "prompt" && h("input", { value: text, "aria-label": label });
  const onsubmit = (event) => {
    event.preventDefault();
    send({ type: "reply", ...(kind === "list" ? { option: field.selectedIndex } : { text: field.value ?? "" }) });
  };
  return h(
    "form.prompt.card",
    { onsubmit, "aria-label": kind === "list" ? "The page's list" : "The page's dialog" },
    h("p.prose", label),
    field,
    h(
      ".actions",
      h("button.button.primary", "OK"),
      kind !== "alert" && button("", "Cancel", () => send({ type: "reply" })),
    ),
  );
}

// The Workbench view: a playbook's YAML beside a live picture of the page on which its steps are tried.

import { ApiError, call, get, post, quietly } from "../api.js";
import { fill, h, redraw } from "../dom.js";
import { titled } from "../format.js";
import { button, card, confirmed, empty, field, heading, notice, once, select } from "../components/common.js";
import { liveScreen } from "../components/screen.js";
import { fileCard, paramsCard } from "../components/workbench_file.js";
import { controlFinder, heldCard, outcome, printed, requestList } from "../components/workbench_replies.js";
import { yamlEditor } from "../components/yaml_editor.js";

const POLL_MS = 2000;
const SCROLL_PIXELS = 400;
const DECISIONS = /^(send|keep|drop|reads|noise)\b/;

const showAgain = () => dispatchEvent(new Event("hashchange"));

export async function workbench({ query, signal }) {
  const info = await get("workbench", signal);
  return info.session ? editor(info, query.get("playbook"), signal) : opener(info.sites, query.get("playbook"));
}

function opener(sites, wanted) {
  const title = heading("Workbench", "Write or mend a playbook on the live page. Writes are held until you decide.");
  const choices = Object.entries(sites).flatMap(([site, names]) => [
    [`${site}/`, `A new playbook for ${site}`],
    ...names.map((name) => [`${site}/${name}`, `${site}/${name}`]),
  ]);
  if (!choices.length)
    return [title, h(".card", empty("playbook", "No sites yet", h("p", "Make one with ", h("code", "deskhand init URL"), ".")))];
  const [choice, status] = [select(choices, wanted), h("", { role: "status" })];
  const open = async () => {
    const [site, ...name] = choice.value.split("/");
    fill(status, h("p.muted", "Signing in to the site…"));
    await post("workbench", { site, playbook: name.join("/") || null });
    history.replaceState(null, "", "#/workbench");
    showAgain();
  };
  const onsubmit = (event) => {
    event.preventDefault();
    once(form, open, (error) => fill(status, notice("bad", h("p.prose", error.message))));
  };
  const form = h(
    "form.card.stack.opener",
    { onsubmit },
    field("Playbook", choice, "A browser on the server signs in with the site's own login."),
    h(".actions", h("button.button.primary", "Open a session")),
    status,
  );
  return [title, form];
}

function editor(info, wanted, signal) {
  let [state, pending, changes, hasEnded, isAboutFile] = [info.session, 0, 0, false, false];
  const path = `workbench/${state.id}`;
  const [held, said, requests, stopper] = [h(""), h(".stack", { role: "status" }), h(""), h("span")];
  const [alert, picked, progress] = [h("", { role: "alert" }), h("span.small.muted"), h("span.small.muted")];
  const line = h("input.mono", { required: true, autocomplete: "off", spellcheck: "false", placeholder: "click: Orders" });
  const refuse = (error) => {
    if (!(error instanceof ApiError)) throw error;
    fill(said, notice("bad", h("p.prose", error.message)));
  };
  const runNext = () => give("run", (done) => ` ${done + 1}`);
  const yaml = yamlEditor(async (text) => {
    changes++;
    return (state.yaml = await post(`${path}/text`, { text }).finally(() => changes++));
  }, runNext);
  const params = paramsCard(give);
  const finder = controlFinder((step) => offer({ step }));
  const screen = liveScreen(`${path}/screen`, signal, { onPick: (at) => post(`${path}/pick`, at).then(offer, refuse) });

  /** Posts to the session, one request at a time, once the YAML has arrived. `body` may be a function. */
  let last = Promise.resolve();
  function act(route, body, { needsText = true, aboutFile = false } = {}) {
    const send = async () => {
      if (needsText) await yaml.flush();
      isAboutFile = aboutFile;
      return (state = await post(`${path}/${route}`, body instanceof Function ? body() : body));
    };
    pending++;
    draw();
    return (last = last.then(send, send).finally(() => (pending--, changes++, draw())));
  }

  /** Gives a command, and resolves to whether it worked. `ending(done)` may add to it when its turn comes. */
  function give(text, ending = () => "") {
    const seen = state.held?.number;
    const body = () => ({ line: text + ending(state.yaml.done), held: seen });
    return act("commands", body, { needsText: !DECISIONS.test(text) }).then(({ reply }) => !reply.error, refuse);
  }

  /** Puts a step in the box, with the value that is to be replaced selected. */
  function offer({ step, detail }) {
    line.value = step;
    fill(picked, detail);
    line.focus();
    const value = /, (?:with|option): (.*?)(?:, in(?:_row|_dialog)?: .*)?$/d.exec(step);
    if (value) line.setSelectionRange(...value.indices[1]);
  }

  let [drawnReply, drawnHeld] = [-1, null];
  function draw() {
    const isBusy = pending > 0 || state.busy;
    if (!pending) (yaml.show(state.yaml), params.show(state.params));
    yaml.box.readOnly = !hasEnded && (isBusy || Boolean(state.held));
    screen.watch(state.has_browser && !hasEnded);
    const count = `${state.yaml.done} of ${state.yaml.step_lines.length} steps done`;
    fill(progress, isBusy ? "Working…" : state.has_browser ? count : "No browser is open. A step opens one.");
    redraw(stopper, isBusy, () => isBusy && button("", "Stop", () => post(`${path}/stop`), { glyph: "stop" }));
    if (state.replies !== drawnReply) {
      const { reply } = state;
      drawnReply = state.replies;
      const isListing = /^(param |[→ ] |There is no step)/.test(reply.text);
      fill(said, !isAboutFile && [outcome(reply), reply.text && !isListing && printed("Text", reply.text)]);
      if (reply.page || !state.has_browser) finder.show(reply.page);
    }
    redraw(requests, state.requests, (all) => requestList(all, give, info));
    const number = state.held?.number ?? null;
    if (number === drawnHeld) return;
    const hadFocus = held.contains(document.activeElement);
    drawnHeld = number;
    fill(held, state.held && heldCard(state.held, give, info));
    if (state.held) held.querySelector("h2").focus();
    else if (hadFocus) line.focus();
  }

  // This also runs in a hidden tab, since it tells the server that the author is still there.
  async function refresh() {
    const before = changes;
    try {
      const fresh = await get(path, signal);
      if (before === changes && !pending) state = fresh;
    } catch (error) {
      if (error.status !== 404) throw error;
      clearInterval(timer);
      [hasEnded, state] = [true, { ...state, held: null, busy: false, has_browser: false }];
      fill(alert, notice("warn", "This session has ended, and no held write was sent. You can still download the YAML."));
    }
    draw();
  }
  const timer = setInterval(() => quietly(refresh), POLL_MS);
  if (signal.aborted) clearInterval(timer);
  signal.addEventListener("abort", () => (clearInterval(timer), quietly(yaml.flush)));

  const canvas = screen.element.querySelector("canvas");
  let [unscrolled, isScrolling] = [0, false];
  async function scroll(down, at = { x: canvas.width / 2, y: canvas.height / 2 }) {
    unscrolled += down;
    if (isScrolling) return;
    for (isScrolling = true; unscrolled; ) {
      const wheel = { type: "wheel", ...at, down: unscrolled };
      unscrolled = 0;
      await quietly(() => post(`${path}/scroll`, wheel));
    }
    isScrolling = false;
  }
  const onWheel = (event) => {
    if (event.ctrlKey || state.held || !state.has_browser) return;
    event.preventDefault();
    const scale = canvas.width / canvas.clientWidth;
    scroll(event.deltaY * (event.deltaMode ? 40 : 1), { x: event.offsetX * scale, y: event.offsetY * scale });
  };
  canvas.addEventListener("wheel", onWheel, { passive: false });

  async function submit(prefix) {
    const typed = line.value;
    if (!line.reportValidity()) return;
    if ((await give(prefix + typed.trim())) && line.value === typed) (fill(picked), (line.value = ""));
  }
  const onsubmit = (event) => (event.preventDefault(), once(stepForm, () => submit("")));
  const stepForm = h(
    "form.step",
    { onsubmit },
    field("Step", line, picked),
    h(
      ".actions",
      h("button.button.primary", "Do and add"),
      button("", "Add to done_when", () => submit("done_when ")),
      button("", "Check done_when", () => give("done_when")),
    ),
  );

  async function end() {
    const consequence = "Its browser closes, a held write is not sent, and YAML that you have not saved or downloaded is lost.";
    if (!(await confirmed("End the session?", consequence, "End it", "danger"))) return;
    if (!hasEnded) await call("DELETE", path);
    showAgain();
  }

  const file = fileCard(state, {
    act: (route, body) => act(route, body, { aboutFile: true }),
    text: () => yaml.box.value,
    whyNot: info.why_not_save,
    taken: info.sites[state.site] ?? [],
  });
  if (wanted && wanted !== `${state.site}/${state.name}`)
    fill(alert, notice("warn", `This session was open already. End it to open ${wanted}.`));
  draw();
  return [
    heading(state.name ? titled(state.name) : "A new playbook", `Workbench on ${state.site}`, button("", "End session", end)),
    h(
      ".bench",
      alert,
      h(
        ".stack",
        card(
          "Playbook",
          yaml.element,
          h(
            ".actions",
            button("", "Next step", runNext, { glyph: "right" }),
            button("", "Run the rest", () => give("run"), { glyph: "play" }),
            button("", "Skip", () => give("skip")),
            button("", "Back", () => give("back"), { glyph: "left" }),
            button("", "Restart", () => give("back 0"), { glyph: "again" }),
          ),
        ),
        params.element,
        file,
      ),
      h(
        ".stack",
        held,
        h(
          "section.card",
          h("header.actions", h("h2", "Page"), progress, stopper),
          screen.element,
          h(
            ".actions",
            h("span.small.muted", "Click the picture to get a step. The page itself is not clicked."),
            button(".bare", "Scroll up", () => scroll(-SCROLL_PIXELS)),
            button(".bare", "Scroll down", () => scroll(SCROLL_PIXELS)),
          ),
          stepForm,
          said,
        ),
        card("Controls on the page", finder.element),
        requests,
      ),
    ),
  ];
}

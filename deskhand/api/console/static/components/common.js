// Small components that several views share: cards, pills, buttons, fields, toasts and dialogs.

import { can, filePath, ApiError, session } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { moment, relative, size, titled } from "../format.js";
import { icon } from "../icons.js";

export const STATUSES = {
  queued: ["Queued", "neutral", "clock"],
  running: ["Running", "info", "spin"],
  waiting: ["Waiting", "warn", "person"],
  needs_review: ["Needs review", "review", "warning"],
  succeeded: ["Succeeded", "good", "check"],
  failed: ["Failed", "bad", "cross"],
  stopped: ["Stopped", "neutral", "stop"],
  previewed: ["Previewed", "info", "eye"],
};
export const PATHS = { playbook: "Playbook", healed: "Healed", handoff: "Handoff", agent: "Agent" };

export const hasEnded = (run) => !["queued", "running", "waiting"].includes(run.status);
export const isPicture = (name) => /\.(png|jpe?g)$/i.test(name);
export const runLink = (id) => `#/runs/${encodeURIComponent(id)}`;
export const batchLink = (id) => `#/batches/${encodeURIComponent(id)}`;
export const playbookLink = (name) => `#/playbooks/${encodeURIComponent(name)}`;
export const jobOf = (run) =>
  (run.batch ? "Batch: " : "") + (run.directive || (run.playbook && titled(run.playbook)) || "Run");
export const pill = (label, tone, glyph) => h(`span.pill.${tone}`, glyph && icon(glyph), label);
/** A batch fails if any one row does, which must not read as if none had been done. */
export const statusPill = (status, isBatch = false) =>
  isBatch && status === "failed"
    ? pill("Not all done", "warn", "warning")
    : pill(...(STATUSES[status] ?? [status, "neutral"]));
/** Who denied the run, if that ended it. A run in a list has no decisions, but its error begins with the name. */
export const denierOf = ({ error, decisions }) =>
  error?.code === "approval_denied" &&
  (decisions?.findLast((each) => each.verdict === "denied")?.by ?? error.message.split(" denied step ")[0]);
export const sentBy = (run) => run.writes.filter((write) => !["blocked", "rejected"].includes(write.state));
/** A denial is no failure, unless it left the job partly done. A run in a list tells that by its summary. */
export function runPill(run) {
  if (!denierOf(run)) return statusPill(run.status, run.batch);
  const wrote = run.writes ? sentBy(run).length > 0 : /\d writes? went out/.test(run.summary);
  return wrote ? pill("Partly done", "bad", "warning") : pill("Denied", "neutral", "person");
}
export const time = (iso) => iso && h("time", { datetime: iso, title: moment(iso) }, relative(iso));
/** Wraps in <code> each part of the text that the pattern's one group captures. */
export const withCode = (words, pattern) =>
  words.split(pattern).map((part, index) => (index % 2 ? h("code", part) : part));
export const unseen = (words) => h("span.unseen", words);

setInterval(() => {
  for (const each of document.querySelectorAll("time")) each.textContent = relative(each.dateTime);
}, 10000);

export function heading(title, about, ...actions) {
  return h(
    "header.heading",
    h("", h("h1", { tabindex: -1 }, title), about && h("p.muted", about)),
    h(".actions", actions),
  );
}

export const back = (href, label) => h("a.back", { href }, icon("left"), label);
export const card = (title, ...content) => h("section.card", h("h2", title), content);
export const empty = (glyph, title, ...more) => h(".empty", icon(glyph), h("h2", title), more);
export const banner = (tone, glyph, ...content) => h(`.notice.${tone}`, icon(glyph), h("", content));
export const notice = (tone, ...content) => banner(tone, "warning", content);

/** Draws `[label, value]` rows as a definition list, without the rows that have no value. */
export function facts(rows) {
  const given = rows.filter(([, value]) => value != null && value !== false);
  return h(
    "dl.facts",
    given.map(([label, value]) => h("", h("dt", label), h("dd", value))),
  );
}

/** A scrolling box, which is focusable so that the keyboard can scroll it. */
export const scroller = (label, content) =>
  h(".scroller", { tabindex: 0, role: "group", "aria-label": label }, content);

export const temporalLink = (spec, label, ...path) =>
  outsideLink(spec, label, [session.temporal_ui, ...path.map(encodeURIComponent)].join("/"));

export function outsideLink(spec, label, href) {
  if (!/^https?:\/\//.test(href ?? "")) return null;
  return h(spec, { href, target: "_blank", rel: "noreferrer" }, icon("outside"), h("span", label));
}

export function toast(message, tone = "good") {
  const element = h(`.toast.${tone}`, icon(tone === "good" ? "check" : "warning"), h("span", message));
  document.getElementById("toasts").append(element);
  setTimeout(() => element.remove(), tone === "good" ? 4000 : 12000);
}

/** Runs `work` unless the element is busy with it already. Unlike a disabled control, it keeps the focus. */
export async function once(element, work, refused = (error) => toast(error.message, "bad")) {
  if (element.ariaBusy) return;
  element.ariaBusy = "true";
  try {
    await work();
  } catch (error) {
    if (!(error instanceof ApiError)) throw error;
    refused(error);
  } finally {
    element.ariaBusy = null;
  }
}

export function button(spec, label, work, { glyph, role, name } = {}) {
  const barred = role && !can(role);
  const attributes = {
    type: "button",
    disabled: barred,
    title: barred && `Needs a key with the ${role} role`,
    "aria-label": name,
  };
  const element = h(
    `button.button${spec}`,
    { ...attributes, onclick: () => once(element, work) },
    glyph && icon(glyph),
    label,
  );
  return element;
}

const READING_MS = 800;

/**
 * Makes a button that acts at once ignore presses just after it is drawn. Such a press was meant for whatever
 * was in its place before.
 */
export function guarded(element) {
  element.ariaDisabled = "true";
  setTimeout(() => (element.ariaDisabled = null), READING_MS);
  return element;
}

function ignore(event) {
  event.preventDefault();
  event.stopPropagation();
}

// The second click of a double click, or a key that is held down, would press whatever the first has put there.
addEventListener(
  "click",
  (event) => {
    const pressed = event.target.closest?.("button");
    if (pressed?.ariaDisabled || (pressed && event.detail > 1 && !pressed.closest(".pager"))) ignore(event);
  },
  { capture: true },
);
addEventListener(
  "keydown",
  (event) => event.repeat && event.key === "Enter" && !event.target.matches("textarea") && ignore(event),
  { capture: true },
);

export function copyButton(label, value) {
  const copy = () =>
    navigator.clipboard.writeText(value).then(
      () => toast("Copied."),
      () => toast("The browser refused to copy.", "bad"),
    );
  return navigator.clipboard && button(".bare", "", copy, { glyph: "copy", name: label });
}

export function field(label, control, hint, { optional = false } = {}) {
  const [id, hintId] = [newId(), newId()];
  control.id = id;
  control.setAttribute("aria-describedby", hintId);
  const title = h(".label", h("label", { for: id }, label), optional && h("span.muted", "Optional"));
  return h(
    ".field",
    title,
    control,
    h("", { id: hintId }, h(".hint", hint), h("p.fault", { role: "alert" })),
  );
}

export function select(options, chosen, attributes = {}) {
  return h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { value, selected: value === chosen }, label)),
  );
}

/** A pager's button, which stays focusable where there is no page to turn to. */
export function turn(label, go) {
  const element = button("", label, () => go());
  element.ariaDisabled = go ? null : "true";
  return element;
}

/** Opens a modal dialog, and resolves to the value that the dialog is closed with. */
function modal(spec, attributes, draw) {
  const dialog = h(`dialog${spec}`, attributes);
  document.body.append(
    fill(
      dialog,
      draw((value) => dialog.close(value)),
    ),
  );
  dialog.showModal();
  return new Promise((resolve) =>
    dialog.addEventListener("close", () => (dialog.remove(), resolve(dialog.returnValue))),
  );
}

/** Asks for confirmation. The focus starts on Cancel, so that a key that is held down confirms nothing. */
export async function confirmed(title, consequence, verb, tone = "primary") {
  const [titleId, textId] = [newId(), newId()];
  const answer = await modal("", { "aria-labelledby": titleId, "aria-describedby": textId }, (close) => [
    h("h2", { id: titleId }, title),
    h("p.muted", { id: textId }, consequence),
    h(
      ".actions",
      button("", "Cancel", () => close()),
      button(`.${tone}`, verb, () => close("yes")),
    ),
  ]);
  return answer === "yes";
}

/** A thumbnail that opens at full size. The thumbnail is removed if its image does not load. */
export function screenshot(id, name, caption) {
  const src = filePath(id, name);
  const enlarge = () =>
    modal(".picture", { "aria-label": caption }, (close) => [
      h(
        "header",
        h("h2", caption),
        button("", "Close", () => close()),
      ),
      h("img", { src, alt: caption }),
    ]);
  const image = h("img", { loading: "lazy", src, alt: "", onerror: () => element.remove() });
  const element = h(
    "button.shot",
    { type: "button", onclick: enlarge, "aria-label": `Screenshot: ${caption}` },
    image,
  );
  return element;
}

/** Links to `path` as a workbook and as a CSV file. */
export function downloads(path, what) {
  const link = (ending, kind, title) =>
    h(
      "a.button",
      { href: `${path}.${ending}`, download: true, title },
      icon("download"),
      `${what} as ${kind}`,
    );
  return [link("xlsx", "Excel"), link("csv", "CSV", "Excel drops leading zeros when it opens a CSV file")];
}

export function fileRow(href, name, bytes) {
  return h(
    "li",
    icon("download"),
    h("a", { href, download: name }, name),
    h("span.small.muted", size(bytes)),
  );
}

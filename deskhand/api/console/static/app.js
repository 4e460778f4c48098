// The frame around the views, and the way from an address to a view.

import { get, news, poll, quietly, Refusal, resumeSession, session, signOut } from "./api.js";
import { fill, h } from "./dom.js";
import { playbookForm } from "./form.js";
import { icon } from "./icons.js";
import { inbox, WAITING } from "./inbox.js";
import { button, empty, heading, notice, temporalLink, unseen } from "./parts.js";
import { playbooks } from "./playbooks.js";
import { repairs } from "./repairs.js";
import { run } from "./run.js";
import { runs } from "./runs.js";
import { schedules } from "./schedules.js";
import { signInPage } from "./signin.js";

// A view takes `{id, query, signal}` and gives its content. The signal ends when the person leaves it.
const SECTIONS = new Map([
  ["runs", { label: "Runs", glyph: "runs", all: runs, one: run }],
  ["inbox", { label: "Inbox", glyph: "inbox", all: inbox }],
  ["playbooks", { label: "Playbooks", glyph: "playbook", all: playbooks, one: playbookForm }],
  ["schedules", { label: "Schedules", glyph: "calendar", all: schedules }],
  ["repairs", { label: "Repairs", glyph: "repair", all: repairs }],
]);

let frameLife = new AbortController();
let viewLife = new AbortController();

function start() {
  frameLife.abort();
  viewLife.abort();
  closeDialogs();
  frameLife = new AbortController();
  const app = document.getElementById("app");
  if (session) {
    fill(app, frame(frameLife.signal));
    show();
  } else {
    document.title = "Sign in · Deskhand";
    fill(app, signInPage(start)).querySelector("input").focus();
  }
}

function frame(signal) {
  const badge = h("span.badge");
  const count = async () => {
    const { runs: waiting, next } = await get(WAITING, signal);
    fill(
      badge,
      waiting.length > 0 && [unseen(", "), `${waiting.length}${next ? "+" : ""}`, unseen(" waiting")],
    );
  };
  const offline = h("", { role: "status" });
  const lost = notice("warn", "Deskhand does not answer, so this page may be out of date. Trying again…");
  news.addEventListener("reachable", ({ detail }) => fill(offline, !detail && lost), { signal });
  news.addEventListener("decided", () => quietly(count), { signal });
  addEventListener("hashchange", show, { signal });
  poll(signal, 5, count);
  quietly(count);
  const links = [...SECTIONS].map(([name, { label, glyph }]) =>
    h("a", { href: `#/${name}` }, icon(glyph), h("span", label), name === "inbox" && badge),
  );
  return h(
    ".frame",
    h("button.button.skip", { onclick: () => document.querySelector("h1")?.focus() }, "Skip to content"),
    h(
      "header.side",
      h("a.brand", { href: "#/runs" }, h("img", { src: "console/logo.svg", alt: "" }), "Deskhand"),
      h("nav", { "aria-label": "Sections" }, links),
      h(
        ".account",
        temporalLink("a.temporal", "Temporal UI", "workflows"),
        h(
          ".who",
          h("", h("strong", session.name), h("span.muted", session.roles.join(", "))),
          button(".bare", "", signOut, { glyph: "leave", name: "Sign out" }),
        ),
      ),
    ),
    h("main", offline, h("", { id: "view" })),
  );
}

async function show() {
  viewLife.abort();
  const { signal } = (viewLife = new AbortController());
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, ...rest] = (path || "runs").split("/");
  const view = document.getElementById("view");
  for (const link of document.querySelectorAll("nav a"))
    link.ariaCurrent = link.hash === `#/${name}` ? "page" : null;
  closeDialogs();
  // The old view stays in sight while the new one loads, but nothing in it can be pressed.
  view.inert = true;
  let content;
  try {
    const id = decoded(rest.join("/"));
    const draw = SECTIONS.get(name)?.[id ? "one" : "all"];
    if (!draw) throw new Refusal(404, { message: "There is no such page." });
    content = await draw({ id, query: new URLSearchParams(search), signal });
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof Refusal)) reportError(error);
    const way =
      error.status === 404
        ? h("a.button", { href: "#/runs" }, "See all runs")
        : button("", "Try again", show);
    content = [
      heading(error.status === 404 ? "Not found" : "This page did not load"),
      h(".card", empty("warning", error.message, way)),
    ];
  }
  if (signal.aborted) return;
  fill(view, content).inert = false;
  const title = view.querySelector("h1");
  document.title = `${title.textContent.slice(0, 80)} · Deskhand`;
  title.focus({ preventScroll: true });
  scrollTo(0, 0);
}

function closeDialogs() {
  for (const dialog of document.querySelectorAll("dialog")) dialog.close();
}

function decoded(part) {
  try {
    return decodeURIComponent(part);
  } catch {
    return part;
  }
}

news.addEventListener("session", start);
await resumeSession();
start();

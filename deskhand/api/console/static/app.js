// The console's entry point: draws the navigation, and routes the URL's hash to a view.

import { can, get, appEvents, poll, quietly, ApiError, resumeSession, session, signOut } from "./api.js";
import { fill, h } from "./dom.js";
import { playbookForm } from "./views/playbook_form.js";
import { icon } from "./icons.js";
import { forgetOthers, listLink } from "./memory.js";
import { batch, batches } from "./views/batches.js";
import { overview } from "./views/overview.js";
import { inbox } from "./views/inbox.js";
import { button, empty, heading, notice, temporalLink, unseen } from "./components/common.js";
import { playbooks } from "./views/playbooks.js";
import { repairs } from "./views/repairs.js";
import { run } from "./views/run.js";
import { runs } from "./views/runs.js";
import { schedules } from "./views/schedules.js";
import { screen } from "./views/screen.js";
import { signInPage } from "./views/signin.js";
import { workbench } from "./views/workbench.js";

// A view takes `{id, query, signal}` and returns its content. The signal aborts when the user leaves.
const SECTIONS = new Map([
  ["overview", { label: "Overview", glyph: "plot", all: overview }],
  ["runs", { label: "Runs", glyph: "runs", all: runs, one: run }],
  ["inbox", { label: "Inbox", glyph: "inbox", all: inbox }],
  ["batches", { label: "Batches", glyph: "sheet", all: batches, one: batch }],
  ["playbooks", { label: "Playbooks", glyph: "playbook", all: playbooks, one: playbookForm }],
  ["schedules", { label: "Schedules", glyph: "calendar", all: schedules }],
  ["repairs", { label: "Repairs", glyph: "repair", all: repairs }],
  ["workbench", { label: "Workbench", glyph: "pencil", all: workbench, role: "author" }],
]);

let frameController = new AbortController();
let viewController = new AbortController();

function start() {
  frameController.abort();
  viewController.abort();
  closeDialogs();
  frameController = new AbortController();
  const app = document.getElementById("app");
  if (session) {
    forgetOthers();
    fill(app, frame(frameController.signal));
    show();
  } else {
    document.title = "Sign in · Deskhand";
    fill(app, signInPage(start)).querySelector("input").focus();
  }
}

function frame(signal) {
  const badge = h("span.badge");
  const count = async () => {
    const { runs: waiting, next } = await get("runs?waiting=true&limit=99", signal);
    fill(
      badge,
      waiting.length > 0 && [unseen(", "), `${waiting.length}${next ? "+" : ""}`, unseen(" waiting")],
    );
  };
  const offline = h("", { role: "status" });
  const lost = notice("warn", "Deskhand does not answer, so this page may be out of date. Trying again…");
  appEvents.addEventListener("reachable", ({ detail }) => fill(offline, !detail && lost), { signal });
  appEvents.addEventListener("decided", () => quietly(count), { signal });
  addEventListener("hashchange", show, { signal });
  poll(signal, 5, count);
  quietly(count);
  const offered = [...SECTIONS].filter(([, { role }]) => !role || can(role));
  const links = offered.map(([name, { label, glyph }]) =>
    h(
      "a",
      { href: `#/${name}`, "data-section": name },
      icon(glyph),
      h("span", label),
      name === "inbox" && badge,
    ),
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
  viewController.abort();
  const { signal } = (viewController = new AbortController());
  const [path, search] = location.hash.replace(/^#\/?/, "").split("?");
  const [name, ...rest] = (path || "runs").split("/");
  const view = document.getElementById("view");
  for (const link of document.querySelectorAll("[data-section]")) {
    const { section } = link.dataset;
    link.ariaCurrent = section === name ? "page" : null;
    link.href = section === name && !rest.length ? `#/${section}` : listLink(section);
  }
  closeDialogs();
  // The old view stays visible while the new one loads, but nothing in it can be pressed.
  view.inert = true;
  let content;
  try {
    const id = decoded(rest.join("/"));
    const draw = name === "screens" && id ? screen : SECTIONS.get(name)?.[id ? "one" : "all"];
    if (!draw) throw new ApiError(404, { message: "There is no such page." });
    content = await draw({ id, query: new URLSearchParams(search), signal });
  } catch (error) {
    if (signal.aborted) return;
    if (!(error instanceof ApiError)) reportError(error);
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

appEvents.addEventListener("session", start);
await resumeSession();
start();

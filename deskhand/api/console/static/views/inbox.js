// The Inbox view: the runs that wait for an approval, an answer or a review.
// A card never moves or shrinks while the inbox is open, so that a click that was meant for one run cannot
// land on another run's button.

import { get, poll, runPath } from "../api.js";
import { decision, questionOf } from "../components/decision.js";
import { fill, h, redraw } from "../dom.js";
import { pairs } from "../format.js";
import { icon } from "../icons.js";
import { empty, hasEnded, heading, jobOf, runLink, runPill, time, turn } from "../components/common.js";

const PAGE = 20;

export async function inbox({ query, signal }) {
  const [list, note, pager] = [h(".stack"), h(""), h("nav.pager", { "aria-label": "Pages" })];
  const cursors = query.getAll("cursor");
  const asking = new URLSearchParams({ waiting: true, order: "oldest", limit: PAGE });
  if (cursors.length) asking.set("cursor", cursors.at(-1));
  /** The cards whose question is open, or whose run has yet to end or to ask again. */
  const followed = new Set();
  const seen = new Set();

  function add(asked, row) {
    const { run } = asked;
    const key = `${run.run_id}\n${questionOf(run)}`;
    if (!questionOf(run) || seen.has(key)) return;
    seen.add(key);
    const card = inboxCard(asked, row, signal, () => followed.delete(card));
    followed.add(card);
    list.append(card.element);
  }

  async function load() {
    const { runs, next } = await get(`runs?${asking}`, signal);
    const isOf = (card, row) =>
      card.id === row.run_id && card.isOpen() && card.expires === row.waiting?.expires_at;
    const unsure = [...followed].filter((card) => !runs.some((row) => isOf(card, row)));
    await Promise.allSettled(unsure.map((card) => card.refresh()));
    const fresh = runs.filter((row) => ![...followed].some((card) => isOf(card, row)));
    const read = (row) => get(runPath(row.run_id, "question"), signal).catch(() => null);
    (await Promise.all(fresh.map(read))).forEach((asked, at) => asked && add(asked, fresh[at]));
    redraw(note, !list.children.length, (none) => none && h(".card", nothing(cursors.length > 0)));
    redraw(
      pager,
      next,
      () =>
        (next || cursors.length > 0) && [
          h("span.muted", `Page ${cursors.length + 1}${next ? ". More are waiting." : ""}`),
          turn("Older", cursors.length > 0 && (() => moveTo(cursors.slice(0, -1)))),
          turn("Newer", next && (() => moveTo([...cursors, next]))),
        ],
    );
  }

  await load();
  poll(signal, 2, load);
  return [heading("Inbox", "Runs that cannot go on without a person, oldest first."), list, note, pager];
}

function moveTo(cursors) {
  location.hash = `#/inbox?${new URLSearchParams(cursors.map((cursor) => ["cursor", cursor]))}`;
}

function nothing(paged) {
  return empty(
    "inbox",
    paged ? "Nothing more waits on this page" : "Nothing waits for you",
    h("p", "Approvals, questions and writes in doubt appear here as they come."),
  );
}

/** `finished` is called once the card will not change any more. */
function inboxCard(asked, row, signal, finished) {
  const { run } = asked;
  const id = run.run_id;
  const question = decision(asked, refresh);
  const [state, settled] = [h("span", runPill(run)), h(".settled", { role: "status" })];
  const link = h("a", { href: runLink(id) }, "Follow the run");
  const title = h(
    "h2",
    h("a", { href: runLink(id) }, h("bdi", jobOf(run))),
    !run.directive && h("span.muted", ` ${pairs(row.params)}`),
  );
  const about = h("p.small.muted", h("bdi.mono", id), " · started ", time(run.started_at));
  const element = h(
    "article.card.ask",
    h("header", h("", title, about), state),
    h(".body", question.element, settled),
  );

  async function refresh() {
    const now = await get(runPath(id), signal);
    if (questionOf(now) === question.id) return;
    const focused = element.contains(document.activeElement);
    question.element.inert = true;
    element.classList.add("done");
    fill(state, runPill(now));
    redraw(settled, question.outcome(now), ({ tone, glyph, words }) =>
      h(`p.${tone}`, icon(glyph), h("span", words, " ", link)),
    );
    if (focused) link.focus({ preventScroll: true });
    if (hasEnded(now) || now.waiting) finished();
  }

  return { element, id, refresh, expires: run.waiting?.expires_at, isOpen: () => !question.element.inert };
}

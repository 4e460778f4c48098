// The Inbox view: the runs that wait for an approval, an answer or a review.
// A card never moves or shrinks while the inbox is open, so that a click that was meant for one run cannot
// land on another run's button.

import { get, poll, runPath } from "../api.js";
import { decision, questionOf } from "../components/decision.js";
import { fill, h } from "../dom.js";
import { pairs } from "../format.js";
import { icon } from "../icons.js";
import { empty, heading, jobOf, runLink, statusPill, time } from "../components/common.js";

export const WAITING = "runs?waiting=true&limit=99";

export async function inbox({ signal }) {
  const [list, note] = [h(".stack"), h("")];
  const open = new Map();
  const seen = new Set();

  function settle(id, words) {
    const { element, body, state } = open.get(id);
    const focused = element.contains(document.activeElement);
    const link = h("a", { href: runLink(id) }, "Follow the run");
    open.delete(id);
    body.firstChild.inert = true;
    body.append(h(".settled", { role: "status" }, h("p", icon("check"), words, link)));
    element.classList.add("done");
    state.remove();
    if (focused) link.focus();
  }

  function add(run, row) {
    const [id, question] = [run.run_id, questionOf(run)];
    if (!question || seen.has(`${id}\n${question}`)) return;
    seen.add(`${id}\n${question}`);
    const decided = (words) =>
      open.get(id)?.question === question
        ? settle(id, words)
        : fill(body.lastChild.firstChild, icon("check"), words);
    const [body, state] = [h(".body", decision(run, decided)), statusPill(run.status)];
    const title = h(
      "h2",
      h("a", { href: runLink(id) }, h("bdi", jobOf(run))),
      !run.directive && h("span.muted", ` ${pairs(row.params)}`),
    );
    const about = h("p.small.muted", h("bdi.mono", id), " · started ", time(run.started_at));
    const element = h("article.card.ask", h("header", h("", title, about), state), body);
    open.set(id, { element, body, state, question });
    list.append(element);
  }

  async function load() {
    const { runs, next } = await get(WAITING, signal);
    const rows = new Map(runs.reverse().map((row) => [row.run_id, row]));
    const changed = (row) => row.waiting && row.waiting.expires_at !== open.get(row.run_id).question;
    const unsure = [...open.keys()].filter((id) => !rows.has(id) || changed(rows.get(id)));
    const ids = new Set([...unsure, ...[...rows.keys()].filter((id) => !open.has(id))]);
    for (const run of await Promise.all([...ids].map((id) => get(runPath(id), signal).catch(() => null)))) {
      if (!run) continue;
      const shown = open.get(run.run_id);
      if (shown && shown.question !== questionOf(run))
        settle(run.run_id, "It does not wait for this any more.");
      add(run, rows.get(run.run_id) ?? {});
    }
    const nothing = empty(
      "inbox",
      "Nothing waits for you",
      h("p", "Approvals, questions and writes in doubt appear here as they come."),
    );
    fill(
      note,
      !list.children.length && h(".card", nothing),
      next && h("p.muted.more", "More are waiting. They appear as these are decided."),
    );
  }

  await load();
  poll(signal, 2, load);
  return [heading("Inbox", "Runs that cannot go on without a person, oldest first."), list, note];
}

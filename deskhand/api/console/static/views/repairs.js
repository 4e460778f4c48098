// The Repairs view: the proposed fixes for playbooks whose site has changed.

import { get, poll } from "../api.js";
import { h, redraw, redrawList } from "../dom.js";
import { stepName } from "../format.js";
import {
  copyButton,
  empty,
  heading,
  pill,
  playbookLink,
  runLink,
  scroller,
  withCode,
} from "../components/common.js";

const VERDICTS = {
  true: ["Test passed", "good", "check"],
  false: ["Test failed", "bad", "cross"],
  null: ["Not tested", "neutral"],
};

export async function repairs({ signal }) {
  const [list, note] = [h(".stack"), h("")];
  const nothing = () =>
    empty(
      "repair",
      "No repairs are proposed",
      h(
        "p",
        "When a site changes and a run finds its way all the same, the fix for its playbook appears here.",
      ),
    );

  async function load() {
    const { repairs: all } = await get("repairs", signal);
    redrawList(list, all, (each) => `${each.playbook} ${each.run_id}`, repairCard);
    redraw(note, !all.length, (none) => none && h(".card", nothing()));
  }

  await load();
  poll(signal, 5, load);
  return [
    heading(
      "Repairs",
      "Fixes for playbooks whose site has changed. No file changes until someone applies one.",
    ),
    list,
    note,
  ];
}

export function changes(all) {
  const change = ({ step, was, now, why }) =>
    h(
      "li",
      `Step ${stepName(step)}: `,
      h("code", was),
      " is now ",
      h("code", now),
      h("span.muted", ` (${why})`),
    );
  return h("ul.wordings", all.map(change));
}

function repairCard(repair) {
  return h(
    "article.card.repair",
    h(
      "header",
      h(
        "",
        h("h2", h("a", { href: playbookLink(repair.playbook) }, repair.playbook)),
        h("p.small.muted", "From the run ", h("a.mono", { href: runLink(repair.run_id) }, repair.run_id)),
      ),
      pill(...VERDICTS[repair.passed ?? null]),
    ),
    h(
      ".stack",
      changes(repair.changes),
      repair.diff &&
        scroller(
          `The change to ${repair.playbook}`,
          h("pre.diff", repair.diff.trimEnd().split("\n").map(line)),
        ),
      h(
        "",
        h("p.small.muted", withCode(repair.tested, /`([^`]*)`/)),
        h(
          "p.command",
          "To test and apply it:",
          h("code", repair.command),
          copyButton("Copy the command", repair.command),
        ),
      ),
    ),
  );
}

function line(text) {
  const spec = /^(@@|---|\+\+\+) /.test(text) ? "span.muted" : { "+": "ins.good", "-": "del.bad" }[text[0]];
  return h(spec ?? "span", text || " ");
}

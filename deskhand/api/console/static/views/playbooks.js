// The Playbooks view: the playbooks by site, and a box that starts a run from a directive.

import { can, get, session } from "../api.js";
import { fill, h, newId } from "../dom.js";
import { plural, titled } from "../format.js";
import { empty, field, heading, notice, pill, playbookLink, select } from "../components/common.js";
import { labelOf } from "../faults.js";
import { drafted, draftOf, keepFilters } from "../memory.js";
import { runControls } from "../components/submit.js";

const PURPOSES = {
  schedule: "Choose the one to put on a schedule.",
  sheet: "Choose the one to run for each row of your sheet.",
};

export async function playbooks({ query, signal }) {
  const purpose = Object.keys(PURPOSES).find((each) => query.has(each));
  const suffix = purpose ? `?${purpose}` : "";
  const { playbooks: all, errors } = await get("playbooks", signal);
  const list = h(".stack");
  const draw = (words) => {
    const found = all.filter((each) =>
      `${each.name} ${titled(each.name)} ${each.description}`
        .toLowerCase()
        .includes(words.toLowerCase().trim()),
    );
    const sites = [...new Set(found.map((each) => each.site))];
    const nothing = all.length
      ? empty("playbook", "No playbook fits")
      : empty(
          "playbook",
          "No playbooks yet",
          h("p", "Add a site's folder under ", h("code", "DESKHAND_PLAYBOOKS"), "."),
        );
    fill(
      list,
      sites.map((site) =>
        section(
          site,
          found.filter((each) => each.site === site),
          suffix,
        ),
      ),
      !found.length && h(".card", nothing),
    );
  };
  draw(query.get("q") ?? "");
  if (!purpose) keepFilters("playbooks", query);
  const finder = h("input", {
    type: "search",
    placeholder: "Find a playbook",
    "aria-label": "Find a playbook",
    value: query.get("q"),
    oninput: () => {
      finder.value ? query.set("q", finder.value) : query.delete("q");
      keepFilters("playbooks", query);
      draw(finder.value);
    },
  });
  const broken =
    errors.length > 0 &&
    notice(
      "warn",
      h(
        "details",
        h("summary", `${plural(errors.length, "file")} could not be loaded`),
        errors.map((error) => h("p.prose.small", error.message)),
      ),
    );
  return [
    heading("Playbooks", PURPOSES[purpose] ?? "The jobs that run with no model.", all.length > 0 && finder),
    h(
      ".stack",
      broken,
      can("run") && !suffix && directiveBox([...new Set(all.map((each) => each.site))]),
      list,
    ),
  ];
}

function section(site, playbooks, suffix) {
  const id = newId();
  return h(
    "section",
    { "aria-labelledby": id },
    h("h2.site", { id }, site, h("span.muted.small", ` ${plural(playbooks.length, "playbook")}`)),
    h(
      "ul.tiles",
      playbooks.map((each) => tile(each, suffix)),
    ),
  );
}

function tile(playbook, suffix) {
  return h(
    "li.card.tile",
    h("h3", h("a.cover", { href: playbookLink(playbook.name) + suffix }, titled(playbook.name))),
    h("p.muted", playbook.description),
    h(
      "footer",
      h(
        "span.small.muted.clip",
        Object.entries(playbook.params)
          .map((each) => labelOf(...each))
          .join(", "),
      ),
      !playbook.writes && pill("Only reads", "outline"),
    ),
  );
}

function directiveBox(sites) {
  const directive = h("input", {
    required: true,
    maxlength: 20000,
    autocomplete: "off",
    placeholder: "Say what to do, in a sentence",
  });
  const site = select([["", "The one that fits"], ...sites.map((name) => [name, name])], "");
  const draft = draftOf("directive");
  drafted(draft, "directive", directive);
  drafted(draft, "site", site);
  const form = h(
    "form.card.directive",
    field(
      "Describe a job",
      directive,
      `A playbook does it if its wording fits. ${session.model ? "Otherwise the agent does." : "No model is set to do any other."}`,
    ),
    sites.length > 1 && field("Site", site),
  );
  form.append(
    runControls(form, "run", () => ({ directive: directive.value.trim(), site: site.value || undefined }), {
      draft,
    }),
  );
  return form;
}

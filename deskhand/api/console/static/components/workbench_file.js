// The cards of a workbench session that give the params their values, and that save or download the playbook.

import { ApiError } from "../api.js";
import { fill, h, redraw } from "../dom.js";
import { button, card, confirmed, field, notice, toast } from "./common.js";
import { outcome, printed } from "./workbench_replies.js";

export function paramsCard(give) {
  const set = (name, value) => give(JSON.stringify({ command: "param", name, value }));
  const list = h(".pairs");
  const [name, value] = [h("input", { required: true, autocomplete: "off" }), h("input", { autocomplete: "off" })];
  const onsubmit = async (event) => {
    event.preventDefault();
    if (await set(name.value.trim(), value.value)) form.reset();
  };
  const form = h("form.pairs", { onsubmit }, field("New param", name), field("Its value", value), h("button.button", "Add"));
  const show = (params) => {
    redraw(list, Object.keys(params), (names) =>
      names.map((each) => field(each, h("input", { name: each, onchange: ({ target }) => set(each, target.value) }))),
    );
    for (const input of list.querySelectorAll("input"))
      if (input !== document.activeElement) input.value = params[input.name] ?? "";
  };
  return { element: card("Params", list, form), show };
}

function download(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/yaml" }));
  h("a", { href, download: `${name}.yaml` }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60000);
}

/** `act(route, body)` resolves to the session's new state, and `text()` is the YAML as it stands. */
export function fileCard(first, { act, text, whyNot, taken }) {
  let own = first.name;
  const name = h("input", { value: own, autocomplete: "off", placeholder: "cancel_order" });
  const directive = h("input", { autocomplete: "off", maxlength: 2000, placeholder: "Cancel order 1042" });
  const result = h(".stack", { role: "status" });
  const report = (reply) => fill(result, outcome(reply), reply.text && printed("The completed file", reply.text));

  async function completeAndDownload() {
    const heading = { name: name.value.trim() || "playbook", directive: directive.value };
    const { reply } = await act("complete", heading).catch((error) => {
      if (!(error instanceof ApiError)) throw error;
      return { reply: { error } };
    });
    download(heading.name, reply.text || text());
    if (reply.text) return report(reply);
    const why = reply.error?.message ?? "";
    fill(result, notice("warn", h("p.prose", `The YAML was downloaded as it stands, with nothing added. ${why}`)));
  }

  async function save() {
    const command = { command: "save", name: name.value.trim(), directive: directive.value };
    if (!command.name) return (name.focus(), toast("Name the playbook first.", "bad"));
    const replace = command.name === own || taken.includes(command.name);
    const consequence = "Every run and schedule of this playbook uses the new file from now on.";
    if (replace && !(await confirmed(`Replace ${command.name}?`, consequence, "Replace"))) return;
    const state = await act("commands", { line: JSON.stringify({ ...command, replace }) });
    own = state.name;
    report(state.reply);
  }

  const saving = button(whyNot ? "" : ".primary", "Save", save);
  saving.disabled = Boolean(whyNot);
  return card(
    "The file",
    h(".pairs", field("Name", name), field("Directive", directive, "The job, with this session's values.", { optional: true })),
    h(".actions", button("", "Download", completeAndDownload, { glyph: "download" }), saving),
    h("p.small.muted", "The file gets its params, may_write and done_when from what was done here. ", whyNot),
    result,
  );
}

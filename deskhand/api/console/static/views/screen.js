// The browser of a `deskhand login` or a `deskhand record`, at the address that the command has printed.

import { get } from "../api.js";
import { banner, heading } from "../components/common.js";
import { liveScreen } from "../components/screen.js";
import { fill, h } from "../dom.js";

export async function screen({ id, signal }) {
  const path = `screens/${encodeURIComponent(id)}`;
  const { title, instruction } = await get(`${path}/about`, signal);
  const body = h("", { role: "status" });
  const live = liveScreen(path, signal, { doneLabel: "Finish", onPicture: (picture) => picture || endIfGone() });
  const card = h("section.card", live.element);

  async function endIfGone() {
    const error = await get(`${path}/about`, signal).then(
      () => null,
      (failure) => failure,
    );
    if (error?.status !== 404) return;
    live.watch(false);
    card.remove();
    fill(body, banner("neutral", "check", "The browser has closed. The command prints the result."));
  }

  live.watch(true);
  return [heading(title, instruction), body, card];
}

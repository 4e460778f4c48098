// The card on a run's page that shows its browser, for as long as the run has one.

import { runPath } from "../api.js";
import { card, hasEnded } from "./common.js";
import { h } from "../dom.js";
import { liveScreen } from "./screen.js";

/** Returns `{element, update}`. Call `update(run)` whenever the run has changed. */
export function runScreen(id, signal) {
  const screen = liveScreen(runPath(id, "screen"), signal, {
    onPicture: (picture) => (element.hidden = !picture && !screen.element.querySelector(".notice")),
  });
  const element = h("", { hidden: true }, card("Browser", screen.element));
  const update = (run) => {
    const mayHaveOne = !hasEnded(run) && run.status !== "queued";
    screen.watch(mayHaveOne);
    if (!mayHaveOne) element.hidden = true;
  };
  return { element, update };
}

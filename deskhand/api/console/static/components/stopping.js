// The button that stops a run or a batch, and the notice that a stop has been asked for.

import { post, runPath } from "../api.js";
import { h } from "../dom.js";
import { banner, button, confirmed } from "./common.js";

const EFFECT = "A write that is under way is allowed to finish. Nothing that was written is undone.";

export function stopButton(id, stopping, stopped, what = "run") {
  const stop = async () => {
    if (!(await confirmed(`Stop this ${what}?`, EFFECT, `Stop the ${what}`, "danger"))) return;
    await post(runPath(id, "stop"));
    await stopped();
  };
  const element = button("", stopping ? "Stopping…" : "Stop", stop, { glyph: "stop", role: "run" });
  element.ariaDisabled = stopping ? "true" : null;
  return element;
}

export const stopNotice = (stop) =>
  banner("warn", "stop", h("p", { role: "status" }, `${stop?.by ?? "Someone"} asked for a stop. ${EFFECT}`));

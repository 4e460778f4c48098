// Adds a recorded run's screenshots to its timeline, and links to its trace.

import { get, runPath } from "../api.js";
import { h, redraw } from "../dom.js";
import { stepName } from "../format.js";
import { card, fileRow, screenshot } from "./common.js";

export function recorder(id, timeline, signal) {
  const element = h("");

  async function refresh() {
    const { steps, trace, truncated } = await get(runPath(id, "recording", "manifest"), signal);
    // A step that was tried twice is in both lists twice, in the same order.
    const frames = Map.groupBy(steps, (frame) => frame.step);
    for (const row of timeline.querySelectorAll("[data-step]")) {
      const [frame, shots] = [frames.get(row.dataset.step)?.shift(), row.querySelector(".shots")];
      if (frame?.screenshot && !shots.firstChild)
        shots.append(screenshot(id, frame.screenshot, `after step ${stepName(frame.step)}, ${frame.action}`));
    }
    redraw(
      element,
      [trace, truncated],
      () =>
        (trace || truncated) &&
        card(
          "Recording",
          trace && h("ul.files", fileRow(runPath(id, "recording", "trace"), "trace.zip", trace.size)),
          h(
            "p.small.muted",
            trace && ["Open it with ", h("code", "playwright show-trace"), ". "],
            truncated && "It met a limit, so its end is missing.",
          ),
        ),
    );
  }

  return { card: element, refresh };
}

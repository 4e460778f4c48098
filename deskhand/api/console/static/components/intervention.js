// The question of a run that waits for a person to take over its browser.

import { h } from "../dom.js";
import { button, confirmed, guarded, runLink } from "./common.js";

export function intervention({ run }, send) {
  const body = { asked: run.waiting.expires_at };
  const takeOver = async () => {
    await send("take_over", body, "Take over");
    location.hash = runLink(run.run_id);
  };
  const decline = async () => {
    const consequence = "The run ends as failed. It sends nothing more, and whatever has landed stays.";
    if (await confirmed("Decline to take over?", consequence, "Decline", "danger"))
      await send("deny", body, "Decline");
  };
  const isLogin = run.waiting.step.startsWith("login");
  return {
    story: [
      h("h3.prose", run.waiting.question),
      !isLogin && h("p.muted", "You can send only what the playbook may write, and it is recorded under your name."),
    ],
    controls: [
      guarded(button(".primary", "Take over", takeOver, { glyph: "person" })),
      button("", "Decline…", decline),
    ],
  };
}

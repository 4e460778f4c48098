// Says what became of a question that was on the screen: who decided what, and how the run stands.

import { session } from "../api.js";
import { inWords } from "../format.js";
import { denierOf, hasEnded } from "./common.js";
import { whatWasWritten } from "./outcome.js";

export const VERDICTS = {
  approved: "approved it",
  denied: "denied it",
  answered: "answered",
  took_over: "took over",
  stopped: "stopped the run",
  landed: "found that it landed",
  not_landed: "found that it did not land",
  abandoned: "abandoned the run",
};
const ENDINGS = {
  succeeded: "The run succeeded.",
  failed: "The run failed.",
  stopped: "The run was stopped.",
  previewed: "The dry run has ended.",
  needs_review: "The run needs a review.",
};

/**
 * `before` is the run as it asked, and `now` is the run since. `mine` is what this person pressed, if anything:
 * `{label, taken}`, where `taken` is undefined until the server has answered. Returns
 * `{tone, glyph, words, lost}`, where `lost` says that their press changed nothing.
 */
export function aftermath(before, now, mine) {
  const since = now.decisions.slice(before.decisions.length);
  const decided = since.filter((each) => each.at === since[0].at);
  const isMine = Boolean(mine?.taken) && decided[0]?.by === session.name;
  const lost = mine?.taken !== undefined && !isMine;
  const deed = decided.length > 1 ? "gave a verdict on each write" : VERDICTS[decided[0]?.verdict];
  const words = [
    lost && `Your “${mine.label}” came too late, and changed nothing.`,
    deed ? `${isMine ? "You" : decided[0].by} ${deed}${lost ? " first" : ""}.` : "Nobody decided it.",
    hasEnded(now)
      ? denierOf(now)
        ? whatWasWritten(now)
        : `${ENDINGS[now.status]} ${inWords(now.summary)}`
      : now.waiting
        ? "The run now asks something else."
        : "The run goes on…",
  ];
  const failedAnyway = hasEnded(now) && now.status !== "succeeded" && decided[0]?.verdict !== "denied";
  const [tone, glyph] =
    lost || failedAnyway
      ? ["warn", "warning"]
      : isMine && now.status === "succeeded"
        ? ["good", "check"]
        : ["neutral", "person"];
  return { tone, glyph, lost, words: words.filter(Boolean).join(" ") };
}

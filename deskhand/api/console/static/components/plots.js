// A small plot of stacked bars, one bar for each day.

import { h, svg } from "../dom.js";

const [STEP, HEIGHT] = [10, 60];

/**
 * Each of `bars` is `{title, parts}`, where a part is `[tone, value]`. `format` puts a value into words.
 * `summary` stands above the plot, and is what a screen reader gets for it.
 */
export function plot(name, summary, bars, format, [first, last]) {
  const top = Math.max(...bars.map(({ parts }) => parts.reduce((all, [, value]) => all + value, 0)));
  const bar = ({ title, parts }, at) => {
    let y = HEIGHT;
    const boxes = parts
      .filter(([, value]) => value > 0)
      .map(([tone, value]) => {
        const height = Math.max((value / top) * HEIGHT, 1);
        return svg("rect", { class: tone, x: at * STEP + 1, y: (y -= height), width: STEP - 2, height });
      });
    return svg(
      "g",
      {},
      svg("title", {}, title),
      svg("rect", { class: "slot", x: at * STEP, width: STEP, height: HEIGHT }),
      ...boxes,
    );
  };
  const frame = {
    viewBox: `0 0 ${bars.length * STEP} ${HEIGHT}`,
    preserveAspectRatio: "none",
    role: "img",
    "aria-label": `${name} by day: ${summary}`,
  };
  return h(
    "figure.plot",
    h("figcaption", h("span.muted.small", name), h("strong", summary)),
    h(".small.muted.top", top > 0 ? format(top) : "\u00a0"),
    svg("svg", frame, ...bars.map(bar)),
    h(".axis.small.muted", h("span", first), h("span", last)),
  );
}

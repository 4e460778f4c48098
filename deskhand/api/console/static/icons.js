// The console's SVG line icons, drawn on a 16 by 16 grid.

import { svg } from "./dom.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5 6.25 6.25 0 0 0 0-12.5";
const PATHS = {
  runs: "M2 4h1M6 4h8M2 8h1M6 8h8M2 12h1M6 12h8",
  inbox: "M2 9l1.8-6h8.4L14 9v4H2zM2 9h3.5l1 1.8h3l1-1.8H14",
  playbook: "M3 12.5V3.5A1.5 1.5 0 0 1 4.5 2H13v9H4.5a1.5 1.5 0 0 0 0 3H13M6 5.5h4",
  sheet: "M2.5 2.5h11v11h-11zM2.5 6h11M2.5 9.8h11M6.3 2.5v11",
  plot: "M2 13.5h12M4 11V8M8 11V3M12 11V6",
  calendar: "M2.5 3.5h11v10h-11zM2.5 6.5h11M5.5 2v2.5M10.5 2v2.5",
  repair:
    "M13.7 4.6a3.6 3.6 0 0 1-4.8 4.3l-4.4 4.4a1.3 1.3 0 0 1-1.8-1.8l4.4-4.4a3.6 3.6 0 0 1 4.3-4.8L9.5 4.5l2 2z",
  pencil: "M2.5 13.5l.8-3.3L11 2.5 13.5 5l-7.7 7.7zM9.5 4 12 6.5",
  outside: "M7 3.5H3v9.5h9.5V9M9.5 2.5h4v4M13.5 2.5 7.5 8.5",
  leave: "M6.5 2.5H3v11h3.5M10.5 5l3 3-3 3M13.5 8H6.5",
  check: "M3.5 8.5l3 3 6-7",
  cross: "M4 4l8 8M12 4l-8 8",
  dot: "M8 6.8a1.2 1.2 0 1 0 0 2.4 1.2 1.2 0 0 0 0-2.4",
  clock: `${RING}M8 4.8V8l2.2 1.4`,
  spin: "M8 2a6 6 0 1 1-6 6",
  person: "M8 2.5a2.6 2.6 0 1 0 0 5.2 2.6 2.6 0 0 0 0-5.2M3 13.8c.4-2.5 2.4-3.8 5-3.8s4.6 1.3 5 3.8",
  warning: "M8 2.2l6.3 11.3H1.7zM8 6.5v3M8 11.5v.1",
  stop: "M4 4h8v8H4z",
  eye: "M1.5 8C3 5 5.3 3.5 8 3.5S13 5 14.5 8C13 11 10.7 12.5 8 12.5S3 11 1.5 8M8 6.3a1.7 1.7 0 1 0 0 3.4 1.7 1.7 0 0 0 0-3.4",
  play: "M4.5 2.8v10.4L13 8z",
  pause: "M5.5 3.5v9M10.5 3.5v9",
  send: "M8 13V3M3.5 7.5 8 3l4.5 4.5",
  agent: "M8 2c.5 3.7 2.3 5.5 6 6-3.7.5-5.5 2.3-6 6-.5-3.7-2.3-5.5-6-6 3.7-.5 5.5-2.3 6-6",
  plus: "M8 3v10M3 8h10",
  copy: "M5.5 5.5h8v8h-8zM10.5 3V2.5h-8v8H3",
  download: "M8 2.5v8M4.5 7.5 8 11l3.5-3.5M3 13.5h10",
  again: "M13 8a5 5 0 1 1-1.7-3.8L13 5.7M13 2.5v3.2H9.8",
  left: "M10 3.5 5.5 8l4.5 4.5",
  right: "M6 3.5 10.5 8 6 12.5",
};

export function icon(name) {
  const frame = { viewBox: "0 0 16 16", "aria-hidden": true, class: `icon icon-${name}` };
  return svg("svg", frame, svg("path", { d: PATHS[name] }));
}

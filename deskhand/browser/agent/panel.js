// Draws demo mode's log panel. The panel lies outside the body, in a closed shadow root, and takes no input.

const PANEL_BOX =
  "all: initial; position: fixed; inset: auto 12px 12px auto; z-index: 2147483647; width: min(380px, 40vw); pointer-events: none";
const PANEL_LIST = `display: flex; flex-direction: column; justify-content: flex-end; max-height: 45vh; overflow: hidden;
  padding: 8px 12px; border-radius: 8px; background: #111827e6; font: 12px/1.45 ui-monospace, monospace`;
const PANEL_INKS = { info: "#e5e7eb", action: "#93c5fd", error: "#fca5a5", done: "#86efac" };
let logPanel = null;

function drawPanel(entries) {
  if (!entries.length) return void (logPanel?.host.remove(), (logPanel = null));
  const styled = (tag, style) => {
    const element = document.createElement(tag);
    element.style.cssText = style;
    return element;
  };
  if (!logPanel) {
    const host = styled("deskhand-panel", PANEL_BOX.replaceAll(";", " !important;") + " !important");
    Object.assign(host, { inert: true, ariaHidden: "true" });
    logPanel = { host, list: host.attachShadow({ mode: "closed" }).appendChild(styled("div", PANEL_LIST)) };
  }
  const line = ([kind, text]) => {
    const row = styled("div", `color: ${PANEL_INKS[kind]}; margin: 2px 0; white-space: pre-wrap; overflow-wrap: anywhere`);
    row.textContent = text;
    return row;
  };
  logPanel.list.replaceChildren(...entries.map(line));
  hidePanel(false);
}

function hidePanel(hidden) {
  if (hidden) logPanel?.host.remove();
  else if (logPanel && !logPanel.host.isConnected) document.documentElement?.append(logPanel.host);
}

expose({ drawPanel });

// Prepares a scratch tab for its next use.

function forgetTabState() {
  window.name = "";
  sessionStorage.clear();
}

expose({
  /** Empties what the tab keeps as the page is left, after the page's own handlers have saved their state. */
  forgetOnLeaving: () => ["pagehide", "visibilitychange", "unload"].forEach((event) => addEventListener(event, forgetTabState)),
});

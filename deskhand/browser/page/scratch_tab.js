// Prepares a scratch tab for its next use.

expose({
  /** Empties the storage as the page is left, after the page's own handlers have saved their state. */
  emptySessionStorage: () => addEventListener("pagehide", () => sessionStorage.clear()),
});

// Chromium fetches what speculation rules name without pausing, and no switch turns that off.
// It reads the rules only after the observers have run, so removing them here is in time.
new MutationObserver(() => {
  for (const rules of document.querySelectorAll('script[type*="speculationrules" i]')) rules.remove();
}).observe(document, { childList: true, subtree: true });

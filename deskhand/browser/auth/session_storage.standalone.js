// Gives a new tab the session storage of the saved login.
(saved) => {
  const items = saved[location.origin];
  // A page that has just emptied its storage and reloaded or moved on has signed out.
  if (!items || sessionStorage.length || document.referrer) return;
  if (performance.getEntriesByType("navigation")[0]?.type === "reload") return;
  for (const [name, value] of items) sessionStorage.setItem(name, value);
}

// Blocks the two ways in which a page could bypass the gate: speculation rules and WebSockets in workers.
(() => {
  // A form or an image of that name hides the method on the document itself.
  const { querySelectorAll } = Document.prototype;
  // Chromium fetches what speculation rules name without pausing, and no switch turns that off.
  // It reads the rules only after the observers have run, so removing them here is in time.
  new MutationObserver(() => {
    for (const rules of querySelectorAll.call(document, 'script[type*="speculationrules" i]')) rules.remove();
  }).observe(document, { childList: true, subtree: true });

  // A worker's socket can share an HTTP/2 connection, where the proxy cannot see it. A worker loaded from a
  // URL gets a header that forbids sockets, and a worker made from a blob gets this code. A function
  // declaration is hoisted, so the code can be appended, which leaves a leading "use strict" in force.
  const noSockets = `\n;function WebSocket() {
    throw new DOMException("Deskhand refuses WebSockets in workers.", "SecurityError");
  }`;
  const blobs = new Map();
  const { createObjectURL, revokeObjectURL } = URL;
  URL.createObjectURL = (source) => {
    const url = createObjectURL(source);
    blobs.set(url, source);
    return url;
  };
  URL.revokeObjectURL = (url) => {
    blobs.delete(url);
    revokeObjectURL(url);
  };
  const guarded = new WeakMap();
  const construct = (kind, [url, ...rest], subclass) => {
    const blob = blobs.get(url instanceof URL ? url.href : url);
    if (blob && !guarded.has(blob)) {
      guarded.set(blob, createObjectURL(new Blob([blob, noSockets], { type: blob.type })));
    }
    return Reflect.construct(kind, [guarded.get(blob) ?? url, ...rest], subclass);
  };
  for (const name of ["Worker", "SharedWorker"]) {
    if (name in globalThis) globalThis[name] = new Proxy(globalThis[name], { construct });
  }
})();

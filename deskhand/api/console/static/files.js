// A run's files. Neither an image nor a link can send a key, so each is fetched and shown as a blob.

import { blobUrl, filePath } from "./api.js";
import { h } from "./dom.js";
import { button, modal } from "./parts.js";

const SAVED_WITHIN_MS = 60000;
const unused = new FinalizationRegistry((url) => URL.revokeObjectURL(url));

export function download(spec, label, path, name) {
  const save = async () => {
    const href = await blobUrl(path);
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVED_WITHIN_MS);
  };
  return button(spec, label, save, { glyph: "download" });
}

/** It is fetched when it comes into sight, and opens at full size. One that cannot be had takes no room. */
export function screenshot(id, name, caption) {
  const image = h("img", { alt: "", onerror: () => element.remove() });
  const enlarge = () =>
    modal(".picture", { "aria-label": caption }, (close) => [
      h("header", h("h2", caption), button("", "Close", () => close())),
      h("img", { src: image.src, alt: caption }),
    ]);
  const element = h("button.shot", { type: "button", onclick: enlarge, "aria-label": `Screenshot: ${caption}` }, image);
  const load = (changes) => {
    if (!changes.some((change) => change.isIntersecting)) return;
    sight.disconnect();
    blobUrl(filePath(id, name), "image/png").then((url) => unused.register(image, (image.src = url)), () => element.remove());
  };
  const sight = new IntersectionObserver(load, { rootMargin: "600px" });
  sight.observe(element);
  return element;
}

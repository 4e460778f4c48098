// The in-page part of the `download` verb.

/** Downloads a blob that the page has opened in a tab instead of saving it. */
function saveBlob(url) {
  Object.assign(document.createElement("a"), { href: url, download: "" }).click();
}

expose({ saveBlob });

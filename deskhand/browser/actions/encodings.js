// Tells in which character encoding a page sends its forms and the queries of its links.

function encodingOfForm(form) {
  const labels = form instanceof HTMLFormElement ? (form.getAttribute("accept-charset") ?? "") : "";
  for (const label of labels.split(/[\s,]+/).filter(Boolean)) {
    try {
      return new TextDecoder(label).encoding;
    } catch {
      // The browser also skips a label that it does not know.
    }
  }
  return document.characterSet;
}

function encodingOfPage() {
  const encodings = new Set([...document.querySelectorAll("form")].map(encodingOfForm));
  return encodings.size === 1 ? [...encodings][0] : document.characterSet;
}

/**
 * Returns the page's encoding, or null if that may be only the browser's default. A page that states none
 * shows what its server expects only if it has a form that the browser itself sends.
 */
function evidentEncoding() {
  if (!/html/.test(document.contentType)) return null;
  const signs = "meta[charset], meta[http-equiv=content-type i][content*=charset i], form [name]";
  return document.characterSet !== "windows-1252" || document.querySelector(signs) ? encodingOfPage() : null;
}

/** Returns the Content-Type and the start of the site's first page, or null if it cannot be fetched. */
async function startOfPage(url) {
  try {
    const response = await ownFetch(url, { headers: { Accept: "text/html" }, signal: AbortSignal.timeout(15000) });
    if (response.status >= 500 || response.status === 429) return null;
    const type = response.headers.get("content-type") ?? "";
    return response.ok && /html/.test(type) ? [type, (await response.text()).slice(0, 8192)] : ["", ""];
  } catch {
    return null;
  }
}

expose({ evidentEncoding, startOfPage });

// The in-page part of the `request` verb: finds CSRF tokens, and runs the fetch.

// This is saved before the page's scripts run, because some of them wrap fetch to retry failed requests.
const ownFetch = fetch.bind(window);
const TOKEN_CARRIERS = {
  "meta[name=csrf-token], meta[name=csrf_token], meta[name=_token], input[name=authenticity_token], input[name=_token], input[name=_csrf]":
    "X-CSRF-Token",
  "input[name=csrfmiddlewaretoken], input[name=csrf_token], meta[name=csrf-token]": "X-CSRFToken",
  "input[name=__RequestVerificationToken]": "RequestVerificationToken",
};
let exchange = null;

/** Returns the document's CSRF tokens, keyed by the header that their framework reads. */
function tokensInPage() {
  const named = document.querySelector("meta[name=_csrf_header]")?.content;
  const carriers = Object.entries({ ...TOKEN_CARRIERS, "meta[name=_csrf]": named || "X-CSRF-Token" });
  const tokens = carriers.map(([selector, header]) => [header, document.querySelector(selector)]);
  return Object.fromEntries(
    tokens
      .map(([header, carrier]) => [header, carrier?.content ?? carrier?.value])
      .filter(([, token]) => token),
  );
}

async function exchangeWith(url, options, most) {
  // A redirect to another origin fails in this mode, and so cannot take the tokens along.
  const response = await ownFetch(url, { ...options, mode: "same-origin", cache: "no-store" });
  const type = response.headers.get("content-type") ?? "";
  const chunks = [];
  let size = 0;
  for await (const chunk of response.body ?? []) {
    if ((size += chunk.length) > most) return { tooLarge: true };
    chunks.push(chunk);
  }
  const text = decoderFor(type).decode(await new Blob(chunks).arrayBuffer());
  const headers = Object.fromEntries(response.headers);
  return { status: response.status, url: response.url, redirected: response.redirected, type, text, headers };
}

function decoderFor(type) {
  try {
    return new TextDecoder(type.match(/charset="?([\w-]+)/i)?.[1]);
  } catch {
    return new TextDecoder();
  }
}

expose({
  tokensInPage,
  originOfPage: () => self.origin,
  startExchange(url, options, most) {
    const stop = new AbortController();
    exchange = {
      stop,
      answer: exchangeWith(url, { ...options, signal: stop.signal }, most).catch(() => ({ failed: true })),
    };
  },
  /** Returns the response, or null if it has not arrived within half a second. */
  exchangeAnswer: () =>
    exchange
      ? Promise.race([exchange.answer, new Promise((resolve) => later(resolve, 500))])
      : { failed: true },
  stopExchange: () => exchange?.stop.abort(),
});

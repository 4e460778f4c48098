// Reads the facts that the agent's guardrails need: where a control sends its form, and any CAPTCHA.

const CAPTCHA_WIDGETS = [
  ".g-recaptcha, .h-captcha, .cf-turnstile, .frc-captcha, .geetest_holder, #px-captcha, awswaf-captcha",
  ...["/recaptcha/", "hcaptcha.com", "challenges.cloudflare.com", "arkoselabs.com", "captcha-delivery.com"].map((part) => `iframe[src*="${part}"]`),
].join(", ");
const CAPTCHA_BADGES = '.grecaptcha-badge, [data-size=invisible], [src*="size=invisible"], [src*="checkbox-invisible"], button, input';
const CAPTCHA_TOKENS = "[name=g-recaptcha-response], [name=h-captcha-response], [name=cf-turnstile-response], [name=frc-captcha-solution]";
const CAPTCHA_PAGES = "#challenge-form, #challenge-running, #challenge-stage, #cf-challenge-running, #anubis_challenge";
const CAPTCHA_TITLES = /^(just a moment|attention required|checking your browser|human verification|verify(ing)? (that )?you are (a )?human|are you a (human|robot)|robot check|ddos-guard)/i;
const CAPTCHA_PAGE_TEXT = 600;

function unsolvedWidgets(root) {
  return [...root.querySelectorAll(CAPTCHA_WIDGETS)].filter((widget) => {
    const box = widget.getBoundingClientRect();
    const token = (widget.closest("form") ?? document).querySelector(CAPTCHA_TOKENS)?.value ?? "";
    const shows = box.width > 30 && box.height > 30 && isVisible(widget) && !isOffThePage(widget);
    return shows && !widget.closest(CAPTCHA_BADGES) && /^(\.|$)/.test(token);
  });
}

/** Returns "page" if a CAPTCHA replaces the page, "widget" if one is a part of the page, or null. */
function captchaShown() {
  const widget = unsolvedWidgets(document).length > 0;
  const suspect = widget || CAPTCHA_TITLES.test(document.title) || document.querySelector(CAPTCHA_PAGES);
  const bare = suspect && (document.body?.innerText.length ?? 0) < CAPTCHA_PAGE_TEXT && !queryAll(`${TEXT_FIELDS}, table`).some(isVisible);
  return bare ? "page" : widget ? "widget" : null;
}

const scriptSources = () => [...document.scripts].map((script) => script.src).filter(Boolean);

/** Returns the URLs that a form can be sent to. It reads attributes, as a field named "action" hides the property. */
function formTargets(form) {
  const given = [form.getAttribute("action"), ...[...form.querySelectorAll("[formaction]")].map((button) => button.getAttribute("formaction"))];
  return given.map((address) => URL.parse(address || document.URL, document.baseURI)?.href.split(/[?#]/)[0]).filter(Boolean);
}

/** Returns what guards.py needs to know about an element before the agent acts on it. */
function traitsOf(element) {
  if (element?.nodeType === Node.TEXT_NODE) element = parentOf(element);
  if (!element) return { problem: "has left the page" };
  const form = element.form ?? closest(element, "form");
  const sender = form?.querySelector("button:not([type=button], [type=reset]), [type=submit]");
  const submits = form && /^(submit|image)$/.test(element.type);
  const verbOf = (button) => (namesOf(button)[0] ?? "").split(" ")[0];
  const link = element.matches("a[href]:not([href^='#'], [href^=javascript], [data-method], [data-turbo-method])");
  // "Save and continue" does what the default button "Save" does.
  const role = !submits ? "" : !sender || verbOf(element) === verbOf(sender) ? "default" : "other";
  return {
    place: { ...placeOf(element), link: link ? (URL.parse(element.getAttribute("href"), document.baseURI)?.href ?? "") : "", submits: role },
    entry: placeEntry(element),
    discloses: !submits && element.matches("[aria-expanded], [aria-haspopup]:not([aria-haspopup=false]), [role=tab], summary"),
    password: element.type === "password",
    link,
    icon: (!tidy(element.textContent) && !namesOf(element).length && guessName(element).guess) || "",
    targets: form ? formTargets(form) : [],
    button: sender ? tidy(sender.textContent) || (namesOf(sender)[0] ?? "") : "",
    captcha: (!!element.closest(CAPTCHA_WIDGETS) && !element.closest(CAPTCHA_BADGES)) || (!!submits && unsolvedWidgets(form).length > 0),
  };
}

/** Returns the traits of the focused element, or null in a frame that does not have the focus. */
function focusTraits() {
  const held = document.hasFocus() && focused();
  return held && !held.matches("iframe, frame") ? { ...traitsOf(held), name: held.matches(PRESSABLE) ? (namesOf(held)[0] ?? "") : null } : null;
}

expose({ captchaShown, scriptSources, focusTraits, traits: (ref) => traitsOf(elementOf(ref)) });

// Finds the controls by which a page shows that nobody is signed in, and the links that sign in and out.

const SIGN_IN_MARKUP = /(log|sign)[-_]?(in|on)(?![a-z])|(?<![a-z])(auth|sso|sessions?\/new)(?![a-z])/i;
const SIGN_OUT_MARKUP = /(log|sign)[-_]?(out|off)/i;

/** Returns the links, and the buttons outside forms. A `key` is the same for one control on any page. */
function accountControls() {
  const controls = queryAll("a[href], button, [role=button]").filter((control) => !control.form);
  return controls.map((control) => {
    const leaves = control.matches("a[href]") && !/^#(?!!?\/)/.test(control.getAttribute("href"));
    const url = leaves ? URL.parse(control.getAttribute("href"), document.baseURI) : null;
    const name = tidy(control.textContent).slice(0, 60) || control.ariaLabel || "";
    return { control, url, name, key: [control.checkVisibility(), control.id, name, url?.pathname].join("|") };
  });
}

/** Returns each control's key, address and whether it has a name. The page is told nothing about the login. */
function keyedControls() {
  return accountControls().map(({ key, url, name }) => [key, url?.href ?? "", !!name]);
}

/** Returns what a control's markup calls it. Programmers write that in English on a page in any language. */
function markupNames(control) {
  const parent = parentOf(control);
  const named = parent?.children?.length === 1 ? [control, parent] : [control];
  const values = named.flatMap((each) => [...each.attributes].map(({ value }) => value));
  // A parameter that holds the address to come back to says nothing about the control.
  return [...values, control.form?.getAttribute("action")].join(" ").replace(/=[^&\s]*(%2F|\/)[^&\s]*/gi, "");
}

/** Returns the links that may lead to a login form, the likeliest first. `named` says that the markup agrees. */
function signInLinks() {
  const links = accountControls().filter(({ url }) => url?.protocol.startsWith("http") && url.href !== location.href);
  const isNamed = ({ control }) => SIGN_IN_MARKUP.test(markupNames(control));
  const inMenu = ({ control, url }) => url.origin === location.origin && closest(control, "header, nav, [role=navigation], [role=banner]");
  // An account's links usually end a menu.
  const found = [...links.filter(isNamed), ...links.filter(inMenu).reverse()].filter(({ control }) => !SIGN_OUT_MARKUP.test(markupNames(control)));
  const first = found.filter((link, at) => found.findIndex(({ url }) => url.href === link.url.href) === at);
  return first.map((link) => ({ url: link.url.href, name: link.name, named: isNamed(link) }));
}

/** Returns what the markup says that the password field is for: "sign in", "other" or "unknown". */
function passwordPurpose() {
  const field = queryAll("input[type=password]").find(isVisible);
  if (!field || field.autocomplete === "new-password") return "other";
  const names = [location.pathname, markupNames(field), field.form?.getAttribute("id")].join(" ");
  return field.autocomplete === "current-password" || SIGN_IN_MARKUP.test(names) ? "sign in" : "unknown";
}

/** Returns the texts of the visible controls that sign out. */
function signOutTexts() {
  const controls = queryAll("a, button, [role=button]").filter((control) => SIGN_OUT_MARKUP.test(markupNames(control)));
  return controls.filter(isVisible).map((control) => textOf(control)).filter((text) => /\p{L}/u.test(text) && text.length <= 40);
}

expose({ keyedControls, signInLinks, passwordPurpose, signOutTexts });

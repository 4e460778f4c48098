// Describes the page's visible form, so that a login form can be recognized at any URL.
() => {
  // A form or an image of that name hides the method on the document itself.
  const { querySelectorAll } = Document.prototype;
  const shown = (selector) => [...querySelectorAll.call(document, selector)].filter((each) => each.checkVisibility());
  const fields = shown("input:not([type=hidden], [type=submit], [type=button], [type=checkbox])");
  const passwords = fields.filter((field) => field.type === "password");
  const fingerprint = fields.map((field) => [field.type, field.name, field.placeholder, field.labels[0]?.innerText]);
  const buttons = fields.length ? shown("button, input[type=submit]") : [];
  return {
    fingerprint: fields.length && fields.length < 10 ? JSON.stringify([fingerprint, buttons.length]) : "",
    password: passwords.length > 0,
    typed: passwords.some((field) => field.value),
  };
}

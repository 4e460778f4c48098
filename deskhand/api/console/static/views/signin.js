// The sign-in page, which exchanges an API key for a session.

import { signIn } from "../api.js";
import { h } from "../dom.js";
import { field, once } from "../components/common.js";

const WRONG = "That key is not one of this server's.";

export function signInPage(signedIn) {
  const key = h("input", { type: "password", name: "key", required: true, autocomplete: "current-password" });
  const refuse = (message) => {
    form.querySelector(".fault").textContent = message;
    key.ariaInvalid = "true";
    key.select();
  };
  const submit = (event) => {
    event.preventDefault();
    const given = key.value.trim();
    if (!/^[ -~]+$/.test(given)) return refuse(WRONG); // An HTTP header could not carry such a key.
    once(
      form,
      () => signIn(given).then(signedIn),
      (error) => refuse(error.status === 401 ? WRONG : error.message),
    );
  };
  const form = h(
    "form.card",
    { onsubmit: submit },
    h("img", { src: "console/logo.svg", alt: "" }),
    h("h1", "Sign in to Deskhand"),
    field("API key", key, "Ask whoever runs Deskhand for your own. The server also prints one as it starts."),
    h("button.button.primary", "Sign in"),
  );
  return h("main.signin", form);
}

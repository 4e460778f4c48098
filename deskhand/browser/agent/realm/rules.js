// Enforces what a model's script may call, set, click and open, and holds the lists of what is allowed.
// Everything else is refused, since it could run code in the page's own world, or split a secret into pieces
// that the masks would not match.

const listed = (text) => new Set(text.split(/\s+/));
const byInterface = (table) => new Map(Object.entries(table).map(([name, members]) => [name, listed(members)]));
const SEARCHES = "querySelector querySelectorAll getElementById getElementsByClassName getElementsByTagName getElementsByName";
const INSERTS = "append prepend appendChild insertBefore replaceChildren before after replaceWith";
const MAPPING = "get getAll has set append delete keys values entries forEach toString";

const METHODS = byInterface({
  EventTarget: "addEventListener removeEventListener dispatchEvent",
  Node: `${SEARCHES} ${INSERTS} contains compareDocumentPosition hasChildNodes getRootNode cloneNode remove removeChild`,
  Element: `matches closest getAttribute getAttributeNames hasAttribute setAttribute removeAttribute checkVisibility click focus blur
    getBoundingClientRect getClientRects scrollIntoView scroll scrollTo scrollBy assignedNodes assignedElements getBBox`,
  Document: "elementFromPoint elementsFromPoint createTreeWalker hasFocus createElement createTextNode",
  HTMLFormElement: "submit requestSubmit reset checkValidity",
  HTMLInputElement: "select checkValidity",
  NodeList: "item forEach keys values entries",
  HTMLCollection: "item namedItem",
  NamedNodeMap: "item getNamedItem",
  DOMTokenList: "item contains add remove toggle forEach toString",
  CSSStyleDeclaration: "getPropertyValue",
  TreeWalker: "nextNode previousNode parentNode firstChild nextSibling",
  DOMRectReadOnly: "toJSON",
  DOMParser: "parseFromString",
  MutationObserver: "observe disconnect",
  Event: "preventDefault",
  Location: "assign replace toString",
  URL: "toString toJSON",
  URLSearchParams: `${MAPPING} sort`,
  FormData: MAPPING,
  Headers: MAPPING,
});
const SETTERS = byInterface({
  Element: `value checked selected selectedIndex textContent innerText scrollTop scrollLeft className id name type title hidden
    disabled readOnly open method href action`,
  Text: "textContent nodeValue data",
  Document: "title",
  TreeWalker: "currentNode",
  Location: "href hash search pathname",
  URL: "href hash search pathname",
});
const CONSTRUCTORS = listed("URL URLSearchParams FormData Headers DOMParser MutationObserver Event CustomEvent InputEvent KeyboardEvent MouseEvent PointerEvent FocusEvent WheelEvent");
const UNREAD = listed("constructor __proto__ styleSheets adoptedStyleSheets sheet attributeStyleMap");
const PLAIN_TAGS = listed(`a b br button code div em fieldset form h1 h2 h3 h4 h5 h6 hr i input label li ol option p pre select small span
  strong table tbody td textarea tfoot th thead tr ul`);
const PLAIN_ATTRIBUTES = /^(id|name|class|value|type|checked|selected|disabled|readonly|hidden|title|placeholder|method|for|colspan|rowspan|role|open|aria-[a-z]+)$/;
const PLAIN_NAMES = listed("id name title action method target role");
const TAKE_NODES = listed(`${INSERTS} contains compareDocumentPosition removeChild createTreeWalker observe`);
const EDITS = listed(`${INSERTS} remove removeChild setAttribute removeAttribute add toggle`);
const INPUTS = listed("value checked selected selectedIndex scrollTop scrollLeft");
const ACTIVE_TAGS = /^(script|style|link|meta|base|i?frame|object|embed|template|set|animate\w*)$/i;
const ADVICE = "A script can read the page, click, scroll, set values and fetch. For the rest, use the other actions.";

const interfaces = new WeakMap();
function interfacesOf(real) {
  const proto = protoOf(real);
  if (!proto) return [];
  if (!interfaces.has(proto)) interfaces.set(proto, [Object.getOwnPropertyDescriptor(proto, Symbol.toStringTag)?.value, ...interfacesOf(proto)]);
  return interfaces.get(proto);
}

/** Whether the object has one of these interfaces. Unlike `instanceof`, this works across frames. */
const is = (real, ...names) => Object(real) === real && interfacesOf(real).some((name) => names.includes(name));
const allows = (table, real, key) => interfacesOf(real).some((name) => table.get(name)?.has(key));
/** Reads a property through the prototype, because a form's fields hide its members of the same name. */
const own = (kind, real, key) => Reflect.get(kind.prototype, key, real);
const invoke = (kind, real, key, ...args) => kind.prototype[key].apply(real, args);
const isLive = (node) => !!own(Document, own(Node, node, "ownerDocument") ?? node, "defaultView");
const takesValue = (real) => is(real, "HTMLInputElement", "HTMLTextAreaElement", "HTMLSelectElement") && !real.readOnly && !/submit|button|reset/.test(real.type);
/** The documents that a script has made. A template's content is not live either, but the page may copy it in. */
const scratch = new WeakSet();
const isScratch = (node) => scratch.has(own(Node, node, "ownerDocument") ?? node);
const withInner = (root, selector) => [
  ...(is(root, "Element") ? [root] : []),
  ...(is(root, "Element", "Document", "DocumentFragment") ? invoke(is(root, "Element") ? Element : is(root, "Document") ? Document : DocumentFragment, root, "querySelectorAll", selector) : []),
];

function rulesOf({ origins, risky, checked }, secrets) {
  /** Refuses an edit of the visible page if a check follows, since the check must read what the site shows. */
  const redraws = (real) => {
    const shows = is(real, "Node") ? !isScratch(real) : is(real, "DOMTokenList", "CSSStyleDeclaration");
    if (checked && shows) refuse("A playbook checks this page afterwards, so a script may read it, click and set values, but not edit it.");
  };

  const address = (given, anywhere) => {
    const url = new URL(given, document.baseURI);
    if (!/^https?:$/.test(url.protocol)) refuse("A script can use only http and https addresses.");
    if (!anywhere && !origins.includes(url.origin)) refuse(`${url.origin} is outside the site, which a script cannot reach.`);
    return url.href;
  };

  const style = (text) => {
    if (/[^\w\s#%.,:;!-]|transform|security/i.test(text.replace(/\b(rgba?|hsla?)\([\d\s.,%]*\)/g, ""))) refuse("A script can set only plain styles.");
  };

  const attribute = (name, value) => {
    // An element's name hides the member of that name in its form or document, where the guards would look.
    const hides = /^(id|name)$/.test(name) && !PLAIN_NAMES.has(value) && (value in Document.prototype || value in HTMLFormElement.prototype);
    if (hides || (name === "type" && /password/i.test(value))) refuse(`A script cannot set ${name} to "${value}".`);
    if (name === "href" || name === "action") address(value);
    else if (name === "style") style(value);
    else if (!PLAIN_ATTRIBUTES.test(name)) refuse(`A script cannot set the attribute ${name}. ${ADVICE}`);
  };

  const changeable = (node) => {
    for (const each of [node, own(Node, node, "parentNode")]) {
      if (isSealed(each)) refuse("That field holds a secret, and a script cannot change it.");
      if (is(each, "Element") && ACTIVE_TAGS.test(own(Element, each, "localName")) && !isScratch(each))
        refuse(`A script cannot change a <${each.localName}>. ${ADVICE}`);
    }
  };

  /** Checks a node before it enters the page. Until then, a script's own nodes are in a document where nothing runs. */
  const admit = (node) => {
    if (isLive(node)) return changeable(node);
    for (const element of withInner(node, "*")) {
      const tag = own(Element, element, "localName");
      if (!is(element, "HTMLElement") || !PLAIN_TAGS.has(tag)) refuse(`A script cannot add a <${tag}> to the page. ${ADVICE}`);
      for (const { name, value } of own(Element, element, "attributes")) attribute(name, value);
    }
  };

  /** Refuses a substring selector, such as `[value^="a"]`, that could reveal a secret one letter at a time. */
  const selector = (node, text) => {
    for (const [, before] of text.matchAll(/([^[]*?)[\^$*|~]\s*(?:=|\/\*)/g)) {
      const name = before.trim();
      if (!/^[\w-]+$/.test(name)) refuse("Write the selector's attribute names plainly, with no escapes or comments.");
      const roots = new Set([false, true].map((composed) => invoke(Node, node, "getRootNode", { composed })));
      for (const element of [...roots].flatMap((root) => withInner(root, `[${name}]`))) {
        const value = invoke(Element, element, "getAttribute", name);
        if (value && (secrets.hide(value) !== value || (isSealed(element) && /value/i.test(name))))
          refuse(`A ${name} attribute on this page holds a secret, so select by [${name}] and filter the result.`);
      }
    }
  };

  /** Refuses a click on a risky control. The gate cannot do so, as it never learns which control a script pressed. */
  const pressed = (node) => {
    if (!is(node, "Element")) return;
    const near = invoke(Element, node, "closest", "a, button, label, input, form, [role=button], [role=menuitem]") ?? node;
    const form = is(near, "HTMLFormElement") && near;
    const control = form ? invoke(Element, form, "querySelector", "button:not([type=button], [type=reset]), [type=submit]") : (near.control ?? near);
    const names = control ? [control.textContent, /submit|button/.test(control.type) && control.value, control.ariaLabel, control.title] : [];
    for (const name of names.filter((each) => typeof each === "string" && each.length < 200)) {
      const words = (name.toLowerCase().match(/[\p{L}\p{N}]+/gu) ?? []).join(" ");
      if (risky.some((pattern) => new RegExp(pattern).test(words))) refuse(`"${name.trim()}" may do what the job does not ask for, so a script cannot press it.`);
    }
  };

  /**
   * Checks a method call and returns its arguments. They become strings first, so they cannot change after
   * the check.
   */
  function call(real, key, args) {
    if (EDITS.has(key)) [real, ...args.filter((each) => is(each, "Node"))].forEach(redraws);
    if (/^(querySelector(All)?|matches|closest)$/.test(key)) selector(real, (args[0] = String(args[0])));
    else if (is(real, "Location") && key !== "toString") args[0] = address(String(args[0]), true);
    else if (/^(click|submit|requestSubmit)$/.test(key)) pressed((key === "requestSubmit" && args[0]) || real);
    else if (key === "dispatchEvent" && /click|mouse(down|up)|pointer(down|up)|submit/.test(args[0]?.type)) pressed(real);
    else if (is(real, "Node") && /^(set|remove)Attribute$/.test(key)) {
      changeable(real);
      args = [String(args[0]).toLowerCase(), String(args[1] ?? "")];
      if (!isScratch(real)) attribute(...args);
    } else if (is(real, "Node") && INSERTS.split(" ").includes(key)) {
      changeable(real);
      for (const node of args.filter((each) => is(each, "Node"))) isScratch(real) ? changeable(node) : admit(node);
    }
    return args;
  }

  /** Checks an assignment to a property, and returns the value to set. */
  function set(real, key, given) {
    const value = Object(given) === given && key !== "currentNode" ? String(given) : given;
    if (!INPUTS.has(key) || (key === "value" && !takesValue(real))) redraws(real);
    if (is(real, "CSSStyleDeclaration") && /^[a-z]/i.test(key)) return (style(`${key}: ${value}`), value);
    const parsed = key === "innerHTML" && is(real, "Element") && isScratch(real);
    if (!parsed && !allows(SETTERS, real, key)) refuse(`A script cannot set ${String(key)} here. ${ADVICE}`);
    if (is(real, "Node")) changeable(real);
    if (/^(id|name|type)$/.test(key)) attribute(key, String(value));
    return /^(href|action)$/.test(key) && !is(real, "URL") ? address(String(value), is(real, "Location")) : value;
  }

  return { address, call, set };
}

// Wraps every page object in a proxy for a model's script, and masks secrets in every string the script reads.

const READ_AS_TEXT = ["URL", "URLSearchParams", "Location", "DOMTokenList", "HTMLAnchorElement", "HTMLAreaElement", "MediaList"];

/** Returns the membrane: `out` converts a page's value for the script, and `into` converts the other way. */
function membraneOf(secrets, rules, windowOf) {
  const [proxies, reals, callbacks] = [new WeakMap(), new WeakMap(), new WeakMap()];
  const inert = document.implementation.createHTMLDocument("");
  scratch.add(inert);
  const membrane = { open: true, out, into, unwrap, guarded, isProxy: (value) => reals.has(value) };

  /** Runs `work`, and replaces any error with a masked copy, since a browser's error may quote the page. */
  function guarded(work) {
    if (!membrane.open) throw new Error("The script has ended.");
    try {
      return work();
    } catch (error) {
      throw new (error?.name === "TypeError" ? TypeError : Error)(secrets.hide(String(error?.message ?? error)));
    }
  }

  function out(real) {
    if (typeof real === "string") return secrets.hide(real);
    if (Object(real) !== real) return real;
    if (real.window === real) return windowOf(real);
    if (Array.isArray(real)) return Array.from(real, out);
    if (Object.prototype.toString.call(real).endsWith("Iterator]")) return Array.from(real, out).values();
    if (!proxies.has(real)) {
      const proxy = new Proxy(typeof real === "function" ? function () {}.bind() : {}, trapsFor(real));
      proxies.set(real, proxy);
      reals.set(proxy, real);
    }
    return proxies.get(real);
  }

  /**
   * Converts a script's value for the page. Objects are copied, so the script's code never gets an unwrapped
   * argument.
   */
  function into(value) {
    const real = reals.get(value);
    // The browser would convert these objects to unmasked text, and could be made to encode that text.
    if (real) return is(real, ...READ_AS_TEXT) ? secrets.hide(String(real)) : real;
    if (typeof value === "function") {
      if (!callbacks.has(value)) callbacks.set(value, (...args) => (membrane.open ? into(value(...args.map(out))) : undefined));
      return callbacks.get(value);
    }
    if (Object(value) !== value) return value;
    if (Array.isArray(value)) return Array.from(value, into);
    return Object.fromEntries(Object.entries(value).filter(([key]) => key !== "view").map(([key, each]) => [key, into(each)]));
  }

  /** Returns the real object behind a proxy if it has one of the interfaces `kinds`, and otherwise acts as `into`. */
  function unwrap(value, ...kinds) {
    return is(reals.get(value), ...kinds) ? reals.get(value) : into(value);
  }

  function parse(text, type) {
    let parsed;
    try {
      parsed = new DOMParser().parseFromString(text, type);
    } catch {
      parsed = Document.parseHTML(text, { sanitizer: {} }); // The page demands Trusted Types.
    }
    scratch.add(parsed);
    return parsed;
  }

  function read(real, key) {
    if (key === Symbol.iterator && real[key]) return () => guarded(() => Array.from(real, out).values());
    if (key === Symbol.hasInstance) return (value) => is(reals.get(value), real.name);
    if (key === Symbol.toPrimitive) return () => guarded(() => out(String(real)));
    if (typeof key === "symbol" || UNREAD.has(key)) return undefined;
    if (key === "cookie" && is(real, "Document")) return secrets.cookie;
    if (isSealed(real) && /^(value|defaultValue|valueAsNumber|style|textContent)$/.test(key)) return key === "style" ? undefined : real.value && FIELD_MARK;
    const value = real[key];
    if (typeof value !== "function") return out(value);
    if (!allows(METHODS, real, key)) return key === "toJSON" ? undefined : () => refuse(`A script cannot call ${key}(). ${ADVICE}`);
    if (key === "parseFromString") return (text, type) => guarded(() => out(parse(into(text), into(type))));
    const given = TAKE_NODES.has(key) && is(real, "Node", "MutationObserver") ? (arg) => unwrap(arg, "Node") : into;
    const owner = /^create(Element|TextNode)$/.test(key) ? inert : real;
    return (...args) => guarded(() => out(value.apply(owner, rules.call(real, key, args.map(given)))));
  }

  function construct(real, args) {
    if (!CONSTRUCTORS.has(real.name) || real !== globalThis[real.name]) refuse(`A script cannot make a ${real.name}. ${ADVICE}`);
    const made = new real(...args);
    if (made instanceof FormData && args[0])
      for (const field of own(HTMLFormElement, args[0], "elements")) if (isSealed(field) && made.has(field.name)) made.set(field.name, FIELD_MARK);
    return made;
  }

  function trapsFor(real) {
    const write = (key, value) => guarded(() => ((real[key] = rules.set(real, key, key === "currentNode" ? unwrap(value, "Node") : into(value))), true));
    return {
      get: (_, key) => guarded(() => read(real, key)),
      set: (_, key, value) => write(key, value),
      has: (_, key) => guarded(() => key in real),
      ownKeys: () => guarded(() => [...new Set(Object.keys(real).map(secrets.hide))]),
      // Scripts take a field's setter from its prototype, to get a value past React.
      getOwnPropertyDescriptor: (_, key) =>
        guarded(() => Object.hasOwn(real, key))
          ? {
              configurable: true,
              enumerable: true,
              get() {
                return this[key];
              },
              set(value) {
                this[key] = value;
              },
            }
          : undefined,
      construct: (_, args) => guarded(() => out(construct(real, args.map(into)))),
      apply: () => refuse(`A script cannot call that. ${ADVICE}`),
      defineProperty: () => false,
      deleteProperty: () => false,
      setPrototypeOf: () => false,
      preventExtensions: () => false,
    };
  }

  return membrane;
}

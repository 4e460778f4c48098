// Freezes JavaScript's built-ins and evaluates a model's script, with no access to the real global object.

const LANGUAGE = `Object Array String Number Boolean Symbol BigInt Math JSON Date RegExp Map Set WeakMap WeakSet Promise
  Proxy Reflect Iterator Intl Error AggregateError EvalError RangeError ReferenceError SyntaxError TypeError URIError
  ArrayBuffer Uint8Array Uint16Array Uint32Array Int32Array Float64Array parseInt parseFloat isNaN isFinite encodeURI
  decodeURI encodeURIComponent decodeURIComponent escape unescape NaN Infinity undefined`.split(/\s+/);
const protoOf = Object.getPrototypeOf;
const realEval = eval;
const AsyncFunction = (async () => {}).constructor;
// `eval` is direct inside this function, so the script's names are looked up only in the given scope.
const enclose = new Function(`with (arguments[0]) return function () { "use strict"; return eval(arguments[0]); };`);

function refuse(why) {
  throw new Error(why);
}

/** Freezes the built-ins. The membrane handles unmasked text with them, so a script must not change them. */
function lockDown() {
  const kinds = [function () {}, async function () {}, function* () {}, async function* () {}].map(protoOf);
  for (const kind of kinds) Object.defineProperty(kind, "constructor", { value: () => refuse("A script cannot make code from text.") });
  // RegExp.input and the other legacy properties would hold the last text that was searched for secrets.
  for (const [name, { get }] of Object.entries(Object.getOwnPropertyDescriptors(RegExp))) if (get) delete RegExp[name];
  const iterators = [[].values(), new Map().values(), new Set().values(), ""[Symbol.iterator](), "".matchAll(/a/g), [].values().take(0), Iterator.from({ next() {} })];
  const frozen = new Set([...LANGUAGE.map((name) => globalThis[name]), ...kinds, ...iterators]);
  for (const each of frozen) {
    if (Object(each) !== each) continue;
    Object.freeze(each);
    frozen.add(protoOf(each));
    for (const key of Reflect.ownKeys(each)) {
      const { value, get, set } = Object.getOwnPropertyDescriptor(each, key);
      frozen.add(value).add(get).add(set);
    }
  }
}

function parses(body) {
  try {
    return !!new AsyncFunction(`"use strict"; ${body}`);
  } catch {
    return false;
  }
}

/** Runs the script, which is an expression, a function, or statements that end in a value or a `return`. */
async function runSource(given, scope, args) {
  // This blocks `import()`. The escaped word means the same in a string or a name, but is not a keyword.
  const source = given.replaceAll("import", "\\u0069mport");
  const evaluate = (code) => {
    let first = true;
    const names = new Proxy(Object.create(null), {
      has: (_, name) => name !== "arguments",
      get: (_, name) => (typeof name !== "string" ? undefined : first && name === "eval" ? ((first = false), realEval) : scope[name]),
      set: (_, name, value) => Reflect.set(scope, name, value),
    });
    return enclose(names).call(scope, code);
  };
  const inFunction = (body) => evaluate(`(async function () {${body}\n})`).apply(scope, args);
  const expression = `return (${source.replace(/[\s;]+$/, "")}\n)`;
  let value;
  if (parses(expression) && parses(source.replace(/^\s*(?=(async\s+)?function|\{)/, "0,"))) value = await inFunction(expression);
  else {
    new AsyncFunction(`"use strict"; ${source}`);
    // Only a body with neither `await` nor `return` can stand in a class's static block.
    value = await (parses(`(class { static {${source}\n} })`) ? evaluate(source) : inFunction(withReturn(source)));
  }
  return typeof value === "function" ? value(...args) : value;
}

/** Adds `return` before the last statement, if that statement is an expression. */
function withReturn(source) {
  const body = source.replace(/[\s;]+$/, "");
  for (const { index } of [...body.matchAll(/[;\n]/g)].slice(-20).reverse()) {
    const [head, tail] = [body.slice(0, index + 1), body.slice(index + 1)];
    const goesOn = body[index] === "\n" && !/;\s*$/.test(head) && /^\s*[-+([`/]/.test(tail);
    const whole = `${head} return (${tail}\n)`;
    if (!goesOn && parses(head) && parses(whole)) return whole;
  }
  return source;
}

lockDown();

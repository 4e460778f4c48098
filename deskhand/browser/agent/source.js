// The page's markup, text and data, for a model's code. They are masked before it gets them.

const LONGEST_PAGE_DATA = 1000000;

/** Those of these names that the page has made global: as JSON, or null for a function. */
function pageData(names) {
  const data = {};
  for (const name of names) {
    const { value, enumerable } = Object.getOwnPropertyDescriptor(window, name) ?? {};
    if (!enumerable || value === undefined || value instanceof Node) continue;
    try {
      const json = typeof value === "function" ? null : stringify(value);
      if (json === null ? !`${value}`.includes("[native code]") : json.length <= LONGEST_PAGE_DATA) data[name] = json;
    } catch {} // It refers to itself.
  }
  return data;
}

function markupOf(ref) {
  const node = ref ? elementOf(ref) : document.documentElement;
  return node ? { text: node.outerHTML ?? node.textContent } : { problem: "has left the page" };
}

function wordsOf(ref) {
  const node = ref ? elementOf(ref) : document.body;
  if (ref && (!node?.matches || node.matches("input, select, textarea"))) {
    const read = readValue(ref);
    return read.problem ? read : { text: `${read.value}` };
  }
  // innerText keeps lines and columns, but leaves out what is in shadow roots.
  const shadowed = node && (node.shadowRoot || queryAll("*", node).some((each) => each.shadowRoot));
  return { text: !node ? "" : shadowed ? textOf(node) : (node.innerText ?? textOf(node)) };
}

expose({ pageData, markupOf, wordsOf });

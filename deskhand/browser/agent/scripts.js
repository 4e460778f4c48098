// Reads the page's HTML, text and global data for scripts.py, which has them masked before a model sees them.

const LONGEST_PAGE_DATA = 1000000;

/** Returns the page's global variables with these names, each as JSON, or as null for a function. */
function pageData(names) {
  const data = {};
  for (const name of names) {
    const { value, enumerable } = Object.getOwnPropertyDescriptor(window, name) ?? {};
    if (!enumerable || value === undefined || value instanceof Node) continue;
    try {
      const json = typeof value === "function" ? null : stringify(value);
      if (json === null ? !`${value}`.includes("[native code]") : json.length <= LONGEST_PAGE_DATA) data[name] = json;
    } catch {} // The value is circular.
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

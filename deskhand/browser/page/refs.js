// References to elements: the document's name, then a number. Neither is ever used again.

const refByElement = new WeakMap();
const elementByRef = new Map();

function refOf(element) {
  if (!refByElement.has(element)) {
    const ref = `${documentName}${elementByRef.size + 1}`;
    refByElement.set(element, ref);
    elementByRef.set(ref, new WeakRef(element));
  }
  return refByElement.get(element);
}

/** The element, or null if it has left the page or belongs to another document. */
function elementOf(ref) {
  const element = elementByRef.get(ref)?.deref();
  return element?.isConnected ? element : null;
}

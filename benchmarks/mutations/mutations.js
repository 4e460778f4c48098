// Changes one control of a page as a redesign might, and notes which element then gets input.
(() => {
  const pristine = document.body.cloneNode(true);
  let right = null;
  let touched = [];
  for (const type of ["click", "input", "change"])
    addEventListener(
      type,
      (event) => {
        touched.push(event.target);
        if (type === "click" && event.target.closest("a, button, [type=submit]")) event.preventDefault();
        event.stopImmediatePropagation();
        mutations.onTouch?.();
      },
      true,
    );

  const isField = (control) => control.matches("select, textarea, input:not([type=submit])");
  const labelOf = (control) => control.labels?.[0] ?? null;

  function rename(control, name, label = labelOf(control)) {
    for (const tip of ["title", "aria-label", "placeholder"])
      if (control.hasAttribute(tip)) control.setAttribute(tip, name);
    const caption = isField(control) ? label : control;
    if (control.type === "submit" && control.localName === "input") return (control.value = name);
    if (!caption?.textContent.trim()) return;
    caption.replaceChildren(...(caption.contains(control) && caption !== control ? [control] : []), name);
  }

  function setId(control, id) {
    const label = labelOf(control);
    if (label?.htmlFor) label.htmlFor = id;
    if (control.id) control.id = id;
  }

  /** The control with its label, in a box of their own. */
  function boxed(control) {
    const [box, label] = [document.createElement("span"), labelOf(control)];
    const parts = label?.contains(control) ? [label] : [label, control].filter(Boolean);
    parts.at(-1).after(box);
    box.append(...parts);
    return box;
  }

  function copyOf(control, id) {
    const box = boxed(control);
    const copy = box.cloneNode(true);
    const twin = copy.querySelector(control.localName);
    if (twin.id) twin.id = id;
    copy.querySelector("label[for]")?.setAttribute("for", id);
    return [box, copy, twin];
  }

  function elsewhere(control, pick) {
    const home = control.closest("td") ?? control.closest("form") ?? document.body;
    const spot = document.createElement("div");
    home[pick < 0.5 ? "prepend" : "append"](spot);
    return spot;
  }

  const changes = {
    rename: (control, { name }) => rename(control, name),
    move: (control, { pick }) => elsewhere(control, pick).append(boxed(control)),
    reclass(control, { token, pick }) {
      for (let at = control; at !== document.body; at = at.parentElement) at.className = `css-${token}`;
      if (pick < 0.5) setId(control, `el-${token}`);
    },
    duplicate(control, { token, pick }) {
      const [box, copy] = copyOf(control, `copy-${token}`);
      pick < 0.5 ? box.before(copy) : elsewhere(control, pick).append(copy);
    },
    remove(control) {
      boxed(control).remove();
      right = null;
    },
    // Another control comes in its place, with its looks and attributes of its own.
    replace(control, { other }) {
      const slug = other.toLowerCase().replace(/\W+/g, "_");
      const [box, copy, twin] = copyOf(control, slug);
      box.replaceWith(copy);
      rename(twin, other);
      for (const name of ["name", "data-testid"]) if (twin.hasAttribute(name)) twin.setAttribute(name, slug);
      if (twin.matches("a[href^='/']")) twin.href = `/${slug}/`;
      right = null;
    },
    // The element stays, with its id, and now does something else.
    repurpose(control, { other }) {
      const slug = other.toLowerCase().replace(/\W+/g, "_");
      rename(control, other);
      if (isField(control) && control.name) control.name = slug;
      if (control.matches("a[href^='/']")) control.href = `/${slug}/`;
      right = null;
    },
    // A look-alike comes beside it.
    crowd(control, { other, token, pick }) {
      const slug = other.toLowerCase().replace(/\W+/g, "_");
      const [box, copy, twin] = copyOf(control, `${slug}-${token}`);
      box[pick < 0.5 ? "before" : "after"](copy);
      rename(twin, other);
      for (const name of ["name", "data-testid"]) if (twin.hasAttribute(name)) twin.setAttribute(name, slug);
      if (twin.matches("a[href^='/']")) twin.href = `/${slug}/`;
    },
  };

  window.mutations = {
    apply(selector, kinds, dice) {
      document.body.replaceWith(pristine.cloneNode(true));
      const control = (right = document.querySelector(selector));
      for (const kind of kinds) changes[kind](control, dice);
      touched = [];
    },
    verdict() {
      const own = (element) => right && (right.contains(element) || labelOf(right)?.contains(element));
      return !touched.length ? "nothing" : touched.every(own) ? "right" : "wrong";
    },
  };
})();

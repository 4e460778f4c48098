// Sliders: native ones, those with ARIA's values, and jQuery UI's, which have none.

function isSliderGrip(element) {
  return element.role === "slider" || /slider-(handle|thumb)/.test(element.getAttribute("class") ?? "");
}

/** What jQuery UI knows of the slider that this is a handle of. */
function widgetScale(grip) {
  const track = grip.matches(".ui-slider-handle") && grip.closest(".ui-slider");
  const options = track && window.jQuery?.(track).data?.("ui-slider")?.options;
  if (!options) return null;
  const at = [...track.querySelectorAll(".ui-slider-handle")].indexOf(grip);
  return [options.values?.[at] ?? options.value, options.min, options.max, options.step];
}

/** Its value, its ends and its step, which is null if it is not known. Null for what does not tell its value. */
function scaleOf(element) {
  const told =
    element.localName === "input" && element.type === "range"
      ? [element.value, element.min, element.max, element.step || 1]
      : element.role === "slider" && element.ariaValueNow
        ? [element.ariaValueNow, element.ariaValueMin, element.ariaValueMax]
        : (widgetScale(element) ?? []);
  const [value, least, most, step] = told.map((figure) => parseFloat(figure));
  const or = (figure, usual) => (Number.isFinite(figure) ? figure : usual);
  return Number.isFinite(value) ? { value, least: or(least, 0), most: or(most, 100), step: step > 0 ? step : null } : null;
}

/** The handle that is meant: the element itself, or the only one in it. */
function gripIn(element) {
  const grips = isSliderGrip(element) ? [element] : queryAll("[role=slider], .ui-slider-handle", element);
  return grips.length === 1 ? grips[0] : null;
}

function startSlide(grip) {
  const scale = scaleOf(grip);
  if (!scale) return { problem: "is a slider that does not tell its value, so it can only be dragged", final: true };
  if (grip.ariaReadOnly === "true") return { problem: "is read-only" };
  if (closest(grip, ".ui-state-disabled")) return { problem: "is disabled" };
  const point = aim(refOf(grip));
  if (point.problem) return point;
  mark();
  const upright = grip.ariaOrientation === "vertical" || !!closest(grip, ".ui-slider-vertical");
  const sides = (at) => {
    const { width, height } = at.getBoundingClientRect();
    return upright ? [height, width] : [width, height];
  };
  // The role may be on the handle, or on the whole track.
  const [along, across] = sides(grip);
  const track = along > 4 * across ? grip : lineage(grip).find((at) => sides(at)[0] > 2 * along);
  const backwards = upright || (getComputedStyle(grip).direction === "rtl" && !widgetScale(grip));
  const length = sides(track ?? grip)[0] * (backwards ? -1 : 1);
  if (track === grip && scale.most > scale.least)
    point[upright ? "y" : "x"] += length * 0.98 * ((scale.value - scale.least) / (scale.most - scale.least) - 0.5);
  watchSlider(grip);
  return { ref: refOf(grip), how: "slide", type: "range", scale, point, upright, length, field: factsOf(grip) };
}

function watchSlider(grip) {
  watchEntry(grip, "slider", (each) => [`${scaleOf(each)?.value ?? ""}`]);
}

/** Its value once the page has drawn the last input, or null if it has gone. Keys go to it from now on. */
async function slideValue(ref) {
  await nextFrame();
  await writesSent();
  const grip = elementOf(ref);
  grip?.focus({ preventScroll: true });
  if (grip) watchSlider(grip);
  return grip && scaleOf(grip)?.value;
}

expose({ slideValue });

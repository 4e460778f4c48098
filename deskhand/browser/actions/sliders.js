// Measures, aims at, focuses and watches sliders: native ones, those with ARIA values, and jQuery UI's.

const SLIDER_HANDLES = "[role=slider], .ui-slider-handle";

function isSliderHandle(element) {
  return element.role === "slider" || /slider-(handle|thumb)/.test(element.getAttribute("class") ?? "");
}

/** Returns [value, min, max, step] from jQuery UI for one of its slider handles, or null. */
function widgetScale(handle) {
  const track = handle.matches(".ui-slider-handle") && handle.closest(".ui-slider");
  const options = track && window.jQuery?.(track).data?.("ui-slider")?.options;
  if (!options) return null;
  const at = [...track.querySelectorAll(".ui-slider-handle")].indexOf(handle);
  return [options.values?.[at] ?? options.value, options.min, options.max, options.step];
}

/** Returns a slider's {value, least, most, step}, or null if its value cannot be read. An unknown step is null. */
function scaleOf(element) {
  const figures =
    element.localName === "input" && element.type === "range"
      ? [element.value, element.min, element.max, element.step || 1]
      : element.role === "slider" && element.ariaValueNow
        ? [element.ariaValueNow, element.ariaValueMin, element.ariaValueMax]
        : (widgetScale(element) ?? []);
  const [value, least, most, step] = figures.map((figure) => parseFloat(figure));
  const or = (figure, usual) => (Number.isFinite(figure) ? figure : usual);
  return Number.isFinite(value) ? { value, least: or(least, 0), most: or(most, 100), step: step > 0 ? step : null } : null;
}

/** Returns the element if it is a slider handle, or else the only handle inside it, or null. */
function sliderHandleIn(element) {
  const handles = isSliderHandle(element) ? [element] : queryAll(SLIDER_HANDLES, element);
  return handles.length === 1 ? handles[0] : null;
}

/** Returns what sliders.py needs to drag the handle: the scale, the start point and the track's length. */
function startSlide(handle) {
  const scale = scaleOf(handle);
  if (!scale) return { problem: "is a slider that does not tell its value, so it can only be dragged", final: true };
  if (handle.ariaReadOnly === "true") return { problem: "is read-only" };
  if (closest(handle, ".ui-state-disabled")) return { problem: "is disabled" };
  const point = aim(refOf(handle));
  if (point.problem) return point;
  mark();
  const upright = handle.ariaOrientation === "vertical" || !!closest(handle, ".ui-slider-vertical");
  const sides = (at) => {
    const { width, height } = at.getBoundingClientRect();
    return upright ? [height, width] : [width, height];
  };
  // The role may be on the handle, or on the whole track.
  const [along, across] = sides(handle);
  const track = along > 4 * across ? handle : lineage(handle).find((at) => sides(at)[0] > 2 * along);
  const backwards = upright || (getComputedStyle(handle).direction === "rtl" && !widgetScale(handle));
  const length = sides(track ?? handle)[0] * (backwards ? -1 : 1);
  if (track === handle && scale.most > scale.least)
    point[upright ? "y" : "x"] += length * 0.98 * ((scale.value - scale.least) / (scale.most - scale.least) - 0.5);
  watchSlider(handle);
  return { ref: refOf(handle), how: "slide", type: "range", scale, point, upright, length, field: factsOf(handle) };
}

function watchSlider(handle) {
  watchEntry(handle, "slider", (each) => [`${scaleOf(each)?.value ?? ""}`]);
}

/** Focuses the handle, and returns its value after the page has rendered the last input. Null if it is gone. */
async function slideValue(ref) {
  await nextFrame();
  await writesSent();
  const handle = elementOf(ref);
  handle?.focus({ preventScroll: true });
  if (handle) watchSlider(handle);
  return handle && scaleOf(handle)?.value;
}

expose({ slideValue });

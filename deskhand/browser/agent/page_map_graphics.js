// Describes the wordless parts of a page for the page map: drawings, colours, sliders and scrolling panes.

const MAP_SHAPES = 40; // The most shapes in one map. A chart with more gets a single line.
const SMALLEST_DRAWING = 48;
const SHAPE_TAGS = "rect, circle, ellipse, polygon, polyline, line, text, path";
const DRAG_HANDLE_CLASSES = /(^|\s|-)(draggable|(sortable|drag|slider|resizable|resize)-(handle|thumb))(\s|$)/;
const HUE_NAMES = [[15, "red"], [45, "orange"], [70, "yellow"], [165, "green"], [195, "cyan"], [260, "blue"], [290, "purple"], [335, "magenta"], [361, "red"]];

/** Returns the colour's name as the page wrote it, or the nearest common name. A transparent colour gives "". */
function colourName(computed, written) {
  const colour = channelsOf(computed);
  if (!colour || colour.alpha < 0.1) return "";
  if (/^[a-z]{3,20}$/.test(written ?? "") && !/^(inherit|current|initial|unset|revert)/.test(written) && CSS.supports("color", written)) return written;
  const [red, green, blue] = colour.rgb;
  const [most, least] = [Math.max(...colour.rgb), Math.min(...colour.rgb)];
  if (most - least < 20) return most < 50 ? "black" : least > 235 ? "white" : "grey";
  const hue = ((Math.atan2(Math.sqrt(3) * (green - blue), 2 * red - green - blue) * 180) / Math.PI + 360) % 360;
  return HUE_NAMES.find(([below]) => hue < below)[1];
}

/** Returns the element's centre and size in screenshot pixels. In an iframe, only the size is known. */
function positionText(element) {
  const box = element.getBoundingClientRect();
  const size = `${Math.round(box.width)}x${Math.round(box.height)}`;
  return window === top ? `centre ${centreOf(element).map(Math.round)} ${size}` : size;
}

function isDrawingSurface(element) {
  if (element.localName !== "svg" && element.localName !== "canvas") return false;
  const box = element.getBoundingClientRect();
  return Math.min(box.width, box.height) >= SMALLEST_DRAWING && !element.matches(`[aria-hidden=true], ${CONTROLS}`) && !element.querySelector(`${CONTROLS}, foreignObject`) && isVisible(element);
}

/** Returns the `lines` for a canvas or an SVG, and whether they describe `all` that it shows. */
function drawingLines(board, mapping, mute) {
  const parts = [...board.querySelectorAll(SHAPE_TAGS)];
  const head = `[${refOf(board)} drawing ${positionText(board)}]`;
  const shapes = parts.filter((part) => part.localName !== "path" || part.getAttribute("fill") === "none" || listensTo(part, "click", "mousedown"));
  // An SVG that has only paths is usually a logo.
  if (parts.length && !shapes.length && !listensTo(board, "click", "mousedown", "pointerdown")) return { lines: [] };
  const room = mapping.unfold ? 25 * MAP_SHAPES : MAP_SHAPES - mapping.shapes;
  const tokens = shapes.length > 10 * room ? null : shapes.map((shape) => shapeToken(shape, mute)).filter(Boolean);
  if (!tokens || tokens.length > room) return { lines: [`${head} … ${shapes.length} shapes`] };
  mapping.shapes += tokens.length;
  return { lines: [head, ...tokens.map((token) => ` ${token}`)], all: true };
}

function shapeToken(shape, mute) {
  const [style, box] = [getComputedStyle(shape), shape.getBoundingClientRect()];
  const shows = shape.checkVisibility({ visibilityProperty: true }) && Math.max(box.width, box.height) >= 2 && !shape.closest("defs, clipPath, mask, symbol");
  if (!shows || lineage(shape).some((at) => Number(getComputedStyle(at).opacity) < 0.1)) return "";
  const paint = (part) => (Number(style[`${part}Opacity`]) < 0.1 ? "" : colourName(style[part], shape.style[part] || shape.getAttribute(part)));
  const [fill, stroke] = [shape.localName === "line" ? "" : paint("fill"), paint("stroke")];
  if (!fill && !stroke) return "";
  let [kind, place] = [shape.localName, positionText(shape)];
  if (kind === "text") {
    const words = mute || box.height < 5 || !isLegible(shape, style) ? "" : textOf(shape, { skip: (part) => !isLegible(part, getComputedStyle(part)) });
    if (!words) return "";
    kind = `text "${mapText(words, 100).replaceAll('"', "'")}"`;
  } else if (kind === "polygon") kind = shape.points.length === 3 ? "triangle" : `polygon of ${shape.points.length} points`;
  else if (kind === "line" && window === top) {
    const ends = [1, 2].map((end) => new DOMPoint(shape[`x${end}`].baseVal.value, shape[`y${end}`].baseVal.value).matrixTransform(shape.getScreenCTM()));
    place = ends.map(({ x, y }) => `${Math.round(x)},${Math.round(y)}`).join(" to ");
  }
  return `[${refOf(shape)} ${kind} ${fill || `${stroke}${shape.localName === "line" ? "" : " outline"}`} ${place}]`;
}

function isDragHandle(element) {
  return element.role === "slider" || element.matches("[draggable=true]") || DRAG_HANDLE_CLASSES.test(element.getAttribute("class") ?? "");
}

/** Describes a wordless clickable element by its colour and position. Returns null if the element is not visible. */
function appearanceOf(element, style) {
  const box = element.getBoundingClientRect();
  const backdrop = box.width > innerWidth * 0.9;
  if (backdrop || Math.min(box.width, box.height) < 4 || element.textContent.trim()) return null;
  const colour = colourName(style.backgroundColor, element.style.backgroundColor);
  const drawn = colour || element.matches("img") || style.borderTopWidth !== "0px" || style.backgroundImage !== "none";
  // Frameworks also listen on spacers and empty wrappers, in which a person sees nothing to click.
  const hasPicture = () => element.matches("svg, canvas") || element.firstElementChild || ["::before", "::after"].some((part) => getComputedStyle(element, part).content !== "none");
  return drawn || (listensTo(element, "click") && (style.cursor === "pointer" || element.matches(CONTROLS)) && hasPicture()) ? tidy(`${colour} ${positionText(element)}`) : null;
}

/** Returns the colour of a status dot or a swatch, such as "(green)", or "". */
function swatchIn(element, style) {
  if (element.firstChild || !(element instanceof HTMLElement) || style.visibility !== "visible") return "";
  const colour = colourName(style.backgroundColor, element.style.backgroundColor);
  const small = () => [element.offsetWidth, element.offsetHeight].every((side) => side >= 6 && side < SMALLEST_DRAWING);
  return colour && colour !== "white" && colour !== "grey" && small() ? `(${colour})` : "";
}

/** Whether one name for the element would hide some of its text, a drawing, or a part that acts by itself. */
function isMoreThanAName(element) {
  if (element.textContent.length > 100 && textOf(element).length > 100) return true;
  const acts = (part) => (listensTo(part, "click") || isSliderHandle(part)) && isVisible(part) && part.textContent.trim() !== (element.textContent.trim() || null);
  return element.querySelectorAll("*").values().take(60).some((part) => isDrawingSurface(part) || acts(part));
}

function pointerStates(element, role) {
  const marked = /(^|[\s-])(selected|active|checked|clicked)(\s|$)/.test(element.getAttribute("class") ?? "");
  return [role === "slider" ? `on a track ${positionText(parentOf(element))}` : marked && "selected"];
}

/** Returns states such as `=30 "Medium" (fill 0 to 100 by 5)`. The bracket tells a model how to set the slider. */
function sliderStates(element, { value, least, most, step }) {
  const said = tidy(element.ariaValueText ?? "");
  const words = said && parseFloat(said) !== value && `"${mapText(said, 40).replaceAll('"', "'")}"`;
  return [`=${value}`, words, `(fill ${least} to ${most}${step && step !== 1 ? ` by ${step}` : ""})`, (isDisabled(element) || !!closest(element, ".ui-state-disabled")) && "disabled"];
}

/** Returns a token for a scrolling box with no control in it, so that the model has a reference to scroll. */
function paneToken(element, style) {
  const scrolls = /auto|scroll/.test(style.overflowY) && element !== document.body && scrollerOf(element) === element;
  return scrolls && !element.querySelector(`${CONTROLS}, ${TABLES}`) ? `[${refOf(element)} pane] ` : "";
}

/** Records a box's scroll offsets, which the map's lines do not show. */
function noteScroll(box, mapping) {
  if (!box?.scrollTop && !box?.scrollLeft) return;
  mapping.scrolled[refOf(box)] = [box.scrollLeft, Math.abs(box.scrollTop), box.scrollHeight - box.clientHeight].map(Math.round);
}

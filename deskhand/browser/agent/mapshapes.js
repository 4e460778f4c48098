// The parts of a page map that have no words: drawings, colours, pictures from a style sheet, things to drag.

const MAP_SHAPES = 40; // In one map. A chart with more is given as a whole.
const SMALLEST_DRAWING = 48;
const SHAPE_TAGS = "rect, circle, ellipse, polygon, polyline, line, text, path";
const GRIP_CLASSES = /(^|\s|-)(draggable|(sortable|drag|slider|resizable|resize)-(handle|thumb))(\s|$)/;
const HUE_NAMES = [[15, "red"], [45, "orange"], [70, "yellow"], [165, "green"], [195, "cyan"], [260, "blue"], [290, "purple"], [335, "magenta"], [361, "red"]];

/** The word that the page uses for it, or the nearest common one. Nothing for what is see-through. */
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

/** Its middle and its size, as in a screenshot. An inner frame does not know where it is in one. */
function spotOf(element) {
  const box = element.getBoundingClientRect();
  const size = `${Math.round(box.width)}x${Math.round(box.height)}`;
  return window === top ? `centre ${centreOf(element).map(Math.round)} ${size}` : size;
}

function isDrawingBoard(element) {
  if (element.localName !== "svg" && element.localName !== "canvas") return false;
  const box = element.getBoundingClientRect();
  return Math.min(box.width, box.height) >= SMALLEST_DRAWING && !element.matches(`[aria-hidden=true], ${CONTROLS}`) && !element.querySelector(`${CONTROLS}, foreignObject`) && isVisible(element);
}

/** The lines for a canvas or an SVG, and whether they hold `all` that it shows. */
function drawingLines(board, how, mute) {
  const parts = [...board.querySelectorAll(SHAPE_TAGS)];
  const head = `[${refOf(board)} drawing ${spotOf(board)}]`;
  const shapes = parts.filter((part) => part.localName !== "path" || part.getAttribute("fill") === "none" || listensTo(part, "click", "mousedown"));
  // A logo is paths alone.
  if (parts.length && !shapes.length && !listensTo(board, "click", "mousedown", "pointerdown")) return { lines: [] };
  const room = how.unfold ? 25 * MAP_SHAPES : MAP_SHAPES - how.shapes;
  const tokens = shapes.length > 10 * room ? null : shapes.map((shape) => shapeToken(shape, mute)).filter(Boolean);
  if (!tokens || tokens.length > room) return { lines: [`${head} … ${shapes.length} shapes`] };
  how.shapes += tokens.length;
  return { lines: [head, ...tokens.map((token) => ` ${token}`)], all: true };
}

function shapeToken(shape, mute) {
  const [style, box] = [getComputedStyle(shape), shape.getBoundingClientRect()];
  const shows = shape.checkVisibility({ visibilityProperty: true }) && Math.max(box.width, box.height) >= 2 && !shape.closest("defs, clipPath, mask, symbol");
  if (!shows || lineage(shape).some((at) => Number(getComputedStyle(at).opacity) < 0.1)) return "";
  const paint = (how) => (Number(style[`${how}Opacity`]) < 0.1 ? "" : colourName(style[how], shape.style[how] || shape.getAttribute(how)));
  const [fill, stroke] = [shape.localName === "line" ? "" : paint("fill"), paint("stroke")];
  if (!fill && !stroke) return "";
  let [kind, place] = [shape.localName, spotOf(shape)];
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

function isGrip(element) {
  return element.role === "slider" || element.matches("[draggable=true]") || GRIP_CLASSES.test(element.getAttribute("class") ?? "");
}

/** What to call something that reacts to the pointer and has no words, by how it looks. Null if it does not show. */
function looksOf(element, style) {
  const box = element.getBoundingClientRect();
  const backdrop = box.width > innerWidth * 0.9;
  if (backdrop || Math.min(box.width, box.height) < 4 || element.textContent.trim()) return null;
  const colour = colourName(style.backgroundColor, element.style.backgroundColor);
  const drawn = colour || element.matches("img") || style.borderTopWidth !== "0px" || style.backgroundImage !== "none";
  return drawn || listensTo(element, "click") ? tidy(`${colour} ${spotOf(element)}`) : null;
}

/** A dot or a swatch says something with its colour alone. */
function swatchIn(element, style) {
  if (element.firstChild || !(element instanceof HTMLElement) || style.visibility !== "visible") return "";
  const colour = colourName(style.backgroundColor, element.style.backgroundColor);
  const small = () => [element.offsetWidth, element.offsetHeight].every((side) => side >= 6 && side < SMALLEST_DRAWING);
  return colour && colour !== "white" && colour !== "grey" && small() ? `(${colour})` : "";
}

/** Whether one name for the element would hide some of its text, a drawing, or a part that acts by itself. */
function isMoreThanAName(element) {
  if (element.textContent.length > 100 && textOf(element).length > 100) return true;
  const acts = (part) => (listensTo(part, "click") || isSliderGrip(part)) && isVisible(part) && part.textContent.trim() !== (element.textContent.trim() || null);
  return element.querySelectorAll("*").values().take(60).some((part) => isDrawingBoard(part) || acts(part));
}

function pointerStates(element, role) {
  const marked = /(^|[\s-])(selected|active|checked|clicked)(\s|$)/.test(element.getAttribute("class") ?? "");
  return [role === "slider" ? `on a track ${spotOf(parentOf(element))}` : marked && "selected"];
}

/** `=30 "Medium" (fill 0 to 100 by 5)`. The bracket tells a model how to set it, at no cost on other pages. */
function sliderStates(element, { value, least, most, step }) {
  const said = tidy(element.ariaValueText ?? "");
  const words = said && parseFloat(said) !== value && `"${mapText(said, 40).replaceAll('"', "'")}"`;
  return [`=${value}`, words, `(fill ${least} to ${most}${step && step !== 1 ? ` by ${step}` : ""})`, (isDisabled(element) || !!closest(element, ".ui-state-disabled")) && "disabled"];
}

/** A box of text that scrolls holds no control to name it by. */
function paneToken(element, style) {
  const scrolls = /auto|scroll/.test(style.overflowY) && element !== document.body && scrollerOf(element) === element;
  return scrolls && !element.querySelector(`${CONTROLS}, ${TABLES}`) ? `[${refOf(element)} pane] ` : "";
}

/** Notes how far a box has been scrolled, which its lines do not show. */
function noteScroll(box, how) {
  if (!box?.scrollTop && !box?.scrollLeft) return;
  how.scrolled[refOf(box)] = [box.scrollLeft, Math.abs(box.scrollTop), box.scrollHeight - box.clientHeight].map(Math.round);
}

// Draws a cell's source, as text or as its page, and tells which words the person points at.
import { byId, element, get, inTurn, request } from "./shared.js";

let picture = {};
let drawn = null;
// The width of a page as a multiple of the pane's, and the page that was last shown for a row.
const [ZOOM_STEP, MOST_ZOOM] = [1.5, 6];
let zoom = 1;
let turnedTo = {};
// Takes the words that are selected on a page's picture.
export const pointing = {};

export function drawSource(place, cell) {
  drawn = cell;
  const hasMore = cell?.passage && (cell.pages || cell.offset > 0 || cell.continues);
  Object.assign(byId("whole"), { hidden: !hasMore && !cell?.whole, textContent: cell?.whole ? "Show less" : "Show all text" });
  if (!cell?.passage) byId("source").replaceChildren();
  else if (cell.pages && !cell.whole) drawPage(place, cell, pageFor(place, cell));
  else drawPassage(cell);
}

const rowOf = ({ document, table, row }) => JSON.stringify([document, table, row]);

// A cell with no place of its own stays on the page at which the person was reading its row.
const pageFor = (place, cell) => (cell.page == null && turnedTo.row === rowOf(place) ? turnedTo.page : cell.pages.shown);

// The selected words, without the space around them. The server counts in code points.
export function selectedWords() {
  const [passage, selection] = [byId("passage"), getSelection()];
  const range = selection.rangeCount ? selection.getRangeAt(0).cloneRange() : null;
  if (!passage || !range?.intersectsNode(passage)) return null;
  if (!passage.contains(range.startContainer)) range.setStart(passage, 0);
  if (!passage.contains(range.endContainer)) range.setEnd(passage, passage.childNodes.length);
  const before = new Range();
  before.setStart(passage, 0);
  before.setEnd(range.startContainer, range.startOffset);
  const [words, length] = [range.toString(), (text) => [...text].length];
  const start = drawn.offset + length(before.toString()) + length(words) - length(words.trimStart());
  return words.trim() ? { start, words: words.trim() } : null;
}

// Every second stretch of the passage is evidence.
function drawPassage({ passage, offset, continues }, note) {
  const stretches = passage.map((words, at) => (at % 2 && words ? element("mark", {}, words) : words));
  const notice = note ? [element("p", { className: "quiet" }, note)] : [];
  const className = `${offset ? "follows" : ""} ${continues ? "continues" : ""}`;
  byId("source").replaceChildren(...notice, element("p", { id: "passage", className }, ...stretches));
  centre(byId("passage").querySelector("mark"));
}

async function drawPage(place, cell, page) {
  const key = JSON.stringify([place.document, page]);
  if (picture.key !== key) {
    drawPassage(cell);
    picture = { key, image: loaded(place.document, page) };
  }
  try {
    const image = await picture.image;
    if (drawn !== cell) return;
    const box = cell.box && cell.page === page ? placed(element("div", { className: "box" }), cell.box) : null;
    const isSamePage = turnedTo.row === rowOf(place) && turnedTo.page === page && byId("source").querySelector("figure");
    const { scrollLeft, scrollTop } = byId("source");
    const figure = element("figure", {}, image, box);
    turnedTo = { row: rowOf(place), page };
    figure.onpointerdown = (event) => drag(event, figure, { document: place.document, page }, cell);
    const turn = (text, to) => element("button", { disabled: to < cell.pages.first, onclick: () => drawPage(place, cell, to) }, text);
    const zoomBy = (text, ariaLabel, factor) => element("button", { ariaLabel, onclick: () => magnify(figure, factor) }, text);
    const tools = [turn("Page before", page - 1), ` Page ${page} `, turn("Next page", page + 1), " ", zoomBy("−", "Zoom out", 1 / ZOOM_STEP), " ", zoomBy("+", "Zoom in", ZOOM_STEP)];
    figure.style.width = `${100 * zoom}%`;
    byId("source").replaceChildren(figure, element("p", { className: "quiet page-tools" }, ...tools));
    if (box || !isSamePage) centre(box);
    else byId("source").scrollTo(scrollLeft, scrollTop);
  } catch (error) {
    if (drawn !== cell) return;
    if (page === cell.pages.shown) drawPassage(cell, error.message);
    else drawPage(place, cell, Math.max(page - 1, cell.pages.shown));
  }
}

// The box stays in view, or with none the middle of the pane.
function magnify(figure, factor) {
  const [pane, before] = [byId("source"), zoom];
  const [x, y] = [pane.scrollLeft + pane.clientWidth / 2, pane.scrollTop + pane.clientHeight / 2];
  zoom = Math.min(Math.max(zoom * factor, 1), MOST_ZOOM);
  figure.style.width = `${100 * zoom}%`;
  const box = figure.querySelector(".box");
  if (box) centre(box);
  else pane.scrollTo((x * zoom) / before - pane.clientWidth / 2, (y * zoom) / before - pane.clientHeight / 2);
}

function placed(box, [left, top, right, bottom]) {
  const edges = Object.entries({ left, top, width: right - left, height: bottom - top });
  for (const [name, share] of edges) box.style[name] = `${100 * share}%`;
  return box;
}

// A click selects one word of the picture, and a drag all that it touches.
function drag(down, figure, where, cell) {
  if (down.button || !cell.editable) return;
  down.preventDefault();
  const frame = figure.getBoundingClientRect();
  const edges = (event) => {
    const [xs, ys] = [[down, event].map((corner) => (corner.clientX - frame.left) / frame.width), [down, event].map((corner) => (corner.clientY - frame.top) / frame.height)];
    return [Math.min(...xs), Math.min(...ys), Math.max(...xs), Math.max(...ys)];
  };
  figure.querySelector(".dragged")?.remove();
  const box = figure.appendChild(placed(element("div", { className: "box dragged" }), edges(down)));
  figure.setPointerCapture(down.pointerId);
  figure.onpointermove = (event) => placed(box, edges(event));
  figure.onpointerup = (event) => {
    figure.onpointermove = figure.onpointerup = null;
    const [left, top, right, bottom] = edges(event);
    inTurn(async () => {
      const words = await get("words", { ...where, left, top, right, bottom });
      if (drawn === cell) pointing.point(words);
    });
  };
}

async function loaded(document, page) {
  const src = URL.createObjectURL(await (await request("picture", { document, page })).blob());
  const image = element("img", { src, alt: `Page ${page} of ${document}` });
  await image.decode().finally(() => URL.revokeObjectURL(src));
  return image;
}

function centre(part) {
  const pane = byId("source");
  const [outer, inner] = [pane, part ?? pane].map((node) => node.getBoundingClientRect());
  pane.scrollTop = part ? pane.scrollTop + inner.top - outer.top - Math.max(outer.height - inner.height, 0) / 2 : 0;
  pane.scrollLeft = part ? pane.scrollLeft + inner.left - outer.left - Math.max(outer.width - inner.width, 0) / 2 : 0;
}

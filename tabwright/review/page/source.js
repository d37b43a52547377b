// Draws a cell's source, as text or as its page, and tells which words the person points at.
import { byId, element, request } from "./shared.js";

let picture = {};
let drawn = null;

export function drawSource(place, cell) {
  drawn = cell;
  const hasMore = cell?.passage && (cell.box || cell.offset > 0 || cell.continues);
  Object.assign(byId("whole"), { hidden: !hasMore && !cell?.whole, textContent: cell?.whole ? "Show less" : "Show all text" });
  if (!cell?.passage) byId("source").replaceChildren();
  else if (cell.box && !cell.whole) drawPage(place, cell);
  else drawPassage(cell);
}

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

function drawPassage({ passage: [before, words, after], offset, continues }, note) {
  const mark = words ? element("mark", {}, words) : null;
  const notice = note ? [element("p", { className: "quiet" }, note)] : [];
  const className = `${offset ? "follows" : ""} ${continues ? "continues" : ""}`;
  byId("source").replaceChildren(...notice, element("p", { id: "passage", className }, before, mark, after));
  centre(mark);
}

async function drawPage(place, cell) {
  const key = JSON.stringify([place.document, cell.page]);
  if (picture.key !== key) {
    drawPassage(cell);
    picture = { key, image: loaded(place.document, cell.page) };
  }
  try {
    const image = await picture.image;
    if (drawn !== cell) return;
    const [left, top, right, bottom] = cell.box;
    const box = element("div", { className: "box" });
    const edges = Object.entries({ left, top, width: right - left, height: bottom - top });
    for (const [name, share] of edges) box.style[name] = `${100 * share}%`;
    byId("source").replaceChildren(element("figure", {}, image, box));
    centre(box);
  } catch (error) {
    if (drawn === cell) drawPassage(cell, error.message);
  }
}

async function loaded(document, page) {
  const src = URL.createObjectURL(await (await request("picture", { document, page })).blob());
  const image = element("img", { src, alt: `Page ${page} of ${document}` });
  await image.decode().finally(() => URL.revokeObjectURL(src));
  return image;
}

function centre(part) {
  const pane = byId("source");
  const [outer, inner] = [pane, part ?? pane].map((own) => own.getBoundingClientRect());
  pane.scrollTop = part ? pane.scrollTop + inner.top - outer.top - Math.max(outer.height - inner.height, 0) / 2 : 0;
}

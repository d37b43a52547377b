// Draws the selected cell: what made it, and its source.
import { byId, element, percent, request } from "./shared.js";

const MAKERS = { model: "the model", rule: "a rule", tagger: "the tagger", person: "a person" };
let picture = {};
let drawn = null;

export function drawCell(place, column, cell) {
  drawn = cell;
  byId("verdict").hidden = !cell;
  if (!cell) return byId("source").replaceChildren();
  byId("editing").hidden = byId("actions").hidden = !cell.editable;
  byId("field").replaceChildren(column?.name ?? "", element("span", { className: "quiet" }, ` ${column?.kind}`));
  if (document.activeElement !== byId("value")) byId("value").value = cell.value ?? "";
  byId("options").replaceChildren(...(column?.options ?? []).map((option) => new Option(option)));
  const facts = factsOf(cell).filter(([, text]) => text);
  byId("facts").replaceChildren(...facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
  if (cell.box) drawPage(place, cell);
  else drawPassage(cell);
}

function factsOf(cell) {
  const how = [cell.tool, cell.method && `${cell.method} match`, cell.support].filter(Boolean).join(", ");
  const isRated = cell.confidence != null && cell.producer !== "person";
  return [
    ["Source", cell.source + (cell.page ? `, page ${cell.page}` : "")],
    ["Made by", cell.producer === "person" ? MAKERS.person : cell.producer && `${MAKERS[cell.producer]} (${how})`],
    ["Confidence", isRated && `${percent(cell.confidence)}${cell.calibrated ? "" : ", uncalibrated"}`],
    ["Doubts", cell.doubts.join(", ")],
    ["Critique", cell.critique],
    ["Note", cell.producer === "person" && cell.reason],
    ...cell.refused.map(({ value, reason }) => ["Withheld", `“${value}”: ${reason}`]),
  ];
}

function drawPassage({ passage: [before, words, after] }, note) {
  const mark = words ? element("mark", {}, words) : null;
  const notice = note ? [element("p", { className: "quiet" }, note)] : [];
  byId("source").replaceChildren(...notice, element("p", {}, before, mark, after));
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

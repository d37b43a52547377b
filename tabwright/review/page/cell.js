// Draws the selected cell: its value, what made it, and the decisions that wait on it.
import { isEditing } from "./draft.js";
import { byId, confidenceOf, element } from "./shared.js";

const MAKERS = { model: "the model", rule: "a rule", tagger: "the tagger", person: "a person" };
// By the number of readings that a withheld value has.
const WITHHELD = ["type the value that it stands for", "Accept stores it", "choose its reading"];
const EARLIER = {
  accept: (value) => (value == null ? "accepted this cell as empty" : `accepted “${value}”`),
  correct: (value) => `corrected this cell to “${value}”`,
  clear: () => "cleared this cell",
  add_row: () => "added a row",
  remove_row: () => "removed this row",
};

export const shownValue = (cell) => cell?.withheld ?? cell?.value ?? "";

export function drawCell(column, cell, { settle, storeAs }) {
  byId("verdict").classList.toggle("fixed", !cell?.editable);
  const readings = cell?.readings ?? [];
  const kind = column ? ` ${column.kind}${cell?.withheld == null ? "" : `, withheld: ${WITHHELD[Math.min(readings.length, 2)]}`}` : "";
  const choices = readings.length > 1 ? readings : [];
  byId("readings").replaceChildren(...choices.map((value) => element("button", { onclick: () => storeAs(value) }, `Store ${value}`)));
  byId("field").replaceChildren(column?.name ?? "", element("span", { className: "quiet" }, kind));
  if (!isEditing()) byId("value").value = shownValue(cell);
  byId("options").replaceChildren(...(column?.options ?? []).map((option) => new Option(option)));
  byId("waiting").replaceChildren(...(cell?.waiting ?? []).map((earlier) => waitingLine(earlier, cell, settle)));
  const facts = cell ? factsOf(cell).filter(([, text]) => text) : [];
  byId("facts").replaceChildren(...facts.flatMap(([name, text]) => [element("dt", {}, name), element("dd", {}, text)]));
}

export function drawPointed(pointed) {
  byId("pointed").hidden = !pointed;
  byId("words").textContent = pointed?.words ?? "";
}

function waitingLine({ id, action, value, applicable, row_not_found, row_values }, cell, settle) {
  const button = (how, text) => element("button", { onclick: () => settle(how, id) }, text);
  const decided = EARLIER[action](value);
  const text = row_not_found
    ? `You ${decided}. The new reading has no row that is certainly that one.`
    : `Before the document ${cell.passage ? "changed" : "was pruned"}, you ${decided}.`;
  const row = row_values.length ? ` The row was “${row_values.join(", ")}”.` : "";
  return element(
    "li",
    {},
    element("span", {}, text + row),
    applicable ? button("reapply", "Apply it again") : null,
    button("dismiss", cell.passage ? "Keep the new reading" : "Dismiss"),
  );
}

function factsOf(cell) {
  const how = [cell.tool, cell.method && `${cell.method} match`, cell.support].filter(Boolean).join(", ");
  const isRated = cell.confidence != null && cell.producer !== "person";
  return [
    ["Source", cell.source && cell.source + (cell.page ? `, page ${cell.page}` : "")],
    ["Evidence", cell.evidence?.length > 1 && cell.evidence.map((words) => `“${words}”`).join(", ")],
    ["In the table", cell.withheld != null && cell.value],
    ["Made by", cell.producer === "person" ? MAKERS.person : cell.producer && cell.tool !== "collection" && `${MAKERS[cell.producer]} (${how})`],
    ["Confidence", isRated && `${confidenceOf(cell)}${cell.calibrated ? "" : ", not yet calibrated"}`],
    ["Doubts", cell.doubts?.join("; ")],
    ["Critique", cell.critique],
    ["Note", (cell.producer === "person" || cell.tool === "collection") && cell.reason],
    ...(cell.refused ?? []).map(({ value, reason }) => ["Withheld", `“${value}”: ${reason}`]),
    ...(cell.rows ?? []).map(({ table, count, names }) => [`${table} (${count})`, [...names, ...(count > names.length ? ["…"] : [])].join("\n") || "no rows"]),
  ];
}

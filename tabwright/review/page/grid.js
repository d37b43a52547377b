// Draws the tabs, and one page of a table or list.
import { byId, confidenceOf, element } from "./shared.js";

export const PAGE = 50;
const DOUBTFUL = 0.8;
const NUMERIC = ["integer", "number", "money"];
const LISTS = {
  audit: ["Audit", "Drawn by chance. Accept or correct each in turn, since a check counts only once those before it are made."],
  queue: ["Queue", "Flagged decisions come first, then cells like those you corrected, then the least certain, empty ones too."],
  withheld: ["Withheld", "Values that failed a check, and are not in the tables."],
  failed: ["Failed", "Documents that could not be read, or only in part."],
  flagged: ["Flagged", "Your decisions whose document has changed, or whose row was not found again. They do not apply until you say so."],
  history: ["History", "Every decision, the latest first."],
  sources: ["Answer", "The cells that the answer rests on."],
};

export function viewsOf(overview, sources) {
  const counts = { ...overview.lists, ...(sources ? { sources: sources.length } : {}) };
  const lists = Object.entries(counts).map(([list, count]) => ({ key: list, list, count, name: LISTS[list][0] }));
  return [...lists, ...overview.tables.map((table) => ({ ...table, key: `table ${table.id}`, table }))];
}

export function drawViews(views, current, open) {
  const firstTable = views.find((view) => view.table);
  const tab = (view) => element(
    "button",
    { onclick: () => open(view.key), ariaCurrent: view === current ? "page" : null, className: view === firstTable ? "first-table" : "" },
    `${view.name} `,
    element("span", { className: "quiet" }, view.count.toLocaleString("en")),
  );
  byId("views").replaceChildren(...views.map(tab));
}

export function drawGrid(view, { rows, total }, query, { select, sort }) {
  const [head, body] = view.table ? tableParts(view.table, rows, query, select, sort) : listParts(rows, query, select, sort);
  const empty = rows.length ? null : element("caption", {}, query.search ? "No row matches." : "Nothing here.");
  byId("grid").replaceChildren(...(empty ? [empty] : []), element("thead", {}, head), element("tbody", {}, ...body));
  const first = query.page * PAGE;
  byId("range").textContent = total ? `${first + 1}–${first + rows.length} of ${total.toLocaleString("en")}` : "";
  byId("about").textContent = view.table ? "" : LISTS[view.list][1];
  byId("within").hidden = !view.table;
  Object.assign(byId("only"), { hidden: !view.table || query.document == null, textContent: `✕ ${query.document}` });
  const choices = [{ id: "", name: "All columns" }, ...(view.columns ?? []), { id: "_document", name: "Document" }];
  byId("within").replaceChildren(...choices.map(({ id, name }) => new Option(name, id, false, id === query.within)));
  document.querySelector("[data-do=previous]").disabled = !query.page;
  document.querySelector("[data-do=next]").disabled = first + PAGE >= total;
}

export function drawSelection(view, at, column) {
  for (const chosen of byId("grid").querySelectorAll("[aria-selected]")) chosen.ariaSelected = null;
  const row = at != null && byId("grid").tBodies[0].rows[at];
  if (!row) return;
  const cell = row.cells[view.table ? column + 1 : 0];
  (view.table ? cell : row).ariaSelected = "true";
  cell.scrollIntoView({ block: "nearest", inline: "nearest" });
}

function heading({ id, name }, className, query, sort) {
  const [ariaSort, arrow] = query.sort !== id ? [null, ""] : query.descending ? ["descending", " ↓"] : ["ascending", " ↑"];
  return element("th", { ariaSort, className }, id ? element("button", { onclick: () => sort(id) }, name + arrow) : name);
}

// A long path loses its beginning, as documents differ at its end.
const documentCell = ({ document }, onclick) => element("td", { className: "quiet path", title: document, onclick }, element("bdi", {}, document));

function tableParts(table, rows, query, select, sort) {
  const align = (column) => (NUMERIC.includes(column.kind) ? "number" : "");
  const line = (row) => {
    const cells = table.columns.map((column, index) => {
      const confidence = row.confidences[index];
      const state = confidence === 1 ? "reviewed" : confidence != null && confidence < DOUBTFUL ? "doubtful" : "";
      const properties = { className: `${align(column)} ${state}`, title: row.values[index] ?? "", onclick: () => select(row, index) };
      return element("td", properties, row.values[index]);
    });
    return element("tr", {}, documentCell(row, () => select(row, 0)), ...cells);
  };
  const columns = [{ id: "_document", name: "Document" }, ...table.columns];
  return [element("tr", {}, ...columns.map((column) => heading(column, align(column), query, sort))), rows.map(line)];
}

function listParts(rows, query, select, sort) {
  const columns = [
    { name: "Row", text: (row) => row.row_name, className: "quiet" },
    { id: "column", name: "Column", text: (row) => row.column ?? row.table },
    { id: "value", name: "Value", text: (row) => row.value },
    { id: "confidence", name: "Confidence", text: confidenceOf, className: "number" },
    { id: "note", name: "Note", text: (row) => row.note, className: "note" },
  ].filter(({ text }) => rows.some(text));
  const line = (row) => element(
    "tr",
    { onclick: () => select(row, 0) },
    documentCell(row, null),
    ...columns.map(({ text, className = "" }) => element("td", { className, title: text(row) ?? "" }, text(row))),
  );
  const headings = [{ id: "document", name: "Document" }, ...columns].map((column) => heading(column, column.className ?? "", query, sort));
  return [element("tr", {}, ...headings), rows.map(line)];
}

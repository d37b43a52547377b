// Which list or table is shown, and which of its cells is selected.
import { offerCalls } from "./calls.js";
import { drawCell, drawPointed, shownValue } from "./cell.js";
import { PAGE, drawGrid, drawSelection, drawViews, viewsOf } from "./grid.js";
import { byId, element, get, post } from "./shared.js";
import { drawSource } from "./source.js";

export const state = { key: "queue", query: { page: 0 }, at: 0, column: 0, sources: null, pointed: null };
// What a click on the drawn parts does.
export const handlers = {};

// The tab's own storage, since a filter in the address would put the documents' words into the browser's history.
const REMEMBERED = `view ${location.search}`;
const PARTS = ["document", "table", "row", "column", "withheld", "id"];
const isSame = (one, other) => PARTS.every((part) => one[part] === other[part]);

export const selected = () => ({ place: state.place, cell: state.cell, shown: shownValue(state.cell) });

export async function drawTabs() {
  state.overview = await get("overview");
  byId("database").textContent = state.overview.db;
  const views = viewsOf(state.overview, state.sources);
  state.view = views.find(({ key }) => key === state.key);
  drawViews(views, state.view, handlers.open);
  const findings = state.key === "audit" ? await get("audit") : [];
  byId("audit").replaceChildren(...findings.map((line) => element("p", {}, line)));
}

// The page begins where it was before a reload, if that view still exists, or else at the audit or the queue.
export async function begin() {
  const { key = "queue", query } = JSON.parse(sessionStorage.getItem(REMEMBERED)) ?? {};
  await open(key, query).catch(() => open("queue"));
  if (!query && state.overview.lists.audit) await open("audit");
}

// The table in which a document as a whole is looked at: a check for missing rows needs one of rows.
export function tableOfDocuments() {
  const { tables } = state.overview;
  return (state.key === "audit" && tables.find(({ single }) => !single)) || tables[0];
}

async function fetchPage() {
  const { view, query, sources } = state;
  if (view.table) return get("rows", { table: view.id, ...query });
  if (view.list !== "sources") return get("list", { name: view.list, ...query });
  const words = plain(query.search).split(/\s+/);
  const rows = sources.filter(({ document, column, value }) => words.every((word) => plain([document, column, value].join("\n")).includes(word)));
  const compare = (one, other) => String(one[query.sort] ?? "").localeCompare(String(other[query.sort] ?? ""), "en", { numeric: true });
  if (query.sort) rows.sort((one, other) => (query.descending ? compare(other, one) : compare(one, other)));
  return { total: rows.length, rows: await withPresentValues(rows.slice(query.page * PAGE, (query.page + 1) * PAGE)) };
}

const plain = (text) => (text ?? "").normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

const rowsAgain = (table, rows) => post("rows", { table, places: rows.map(({ document, row }) => [document, row]) });

// An answer's cells may have been corrected since it was given.
async function withPresentValues(cells) {
  for (const { id, columns } of state.overview.tables) {
    const own = cells.filter(({ table, column }) => table === id && columns.some((known) => known.id === column));
    const rows = own.length ? await rowsAgain(id, own) : [];
    for (const cell of own) {
      const row = rows.find((other) => other.document === cell.document && other.row === cell.row);
      cell.value = row?.values[columns.findIndex((known) => known.id === cell.column)];
    }
  }
  return cells;
}

// The selection stays on `row` if the page has it, and else goes to `at`.
async function show(page, row, at) {
  state.page = page;
  if (!page.rows.length && state.query.page) return narrow({ page: state.query.page - 1 }, PAGE);
  drawGrid(state.view, page, state.query, handlers);
  sessionStorage.setItem(REMEMBERED, JSON.stringify({ key: state.key, query: state.query }));
  const found = row ? page.rows.findIndex((other) => isSame(row, other)) : -1;
  await select(found < 0 ? at : found, state.column);
}

// After a decision, which may change other rows too. They keep their order, so that the next key finds what the eye saw.
export async function refresh() {
  const { view, page, at } = state;
  await drawTabs();
  if (!view.table) return show(await fetchPage(), page.rows[at], at);
  const rows = await rowsAgain(view.id, page.rows);
  const left = { rows, total: page.total - page.rows.length + rows.length };
  await show(rows.length ? left : await fetchPage(), page.rows[at], at);
}

// In a table, a row that has left the page leaves nothing selected.
export async function reload() {
  await drawTabs();
  await show(await fetchPage(), state.page.rows[state.at], state.view.table ? null : state.at);
}

export async function select(at, column, whole = false) {
  const { view, page } = state;
  state.at = at == null ? null : Math.max(Math.min(at, page.rows.length - 1), 0);
  state.column = Math.max(Math.min(column, (view.columns?.length ?? 1) - 1), 0);
  drawSelection(view, state.at, state.column);
  const row = page.rows[state.at];
  const where = view.table ? { table: view.id, column: view.columns[state.column].id } : row;
  state.place = row && { document: row.document, row: row.row, table: where.table, column: where.column, withheld: row.withheld };
  state.cell = null;
  point(null);
  try {
    state.cell = row && (await get("cell", { ...state.place, whole }));
  } finally {
    const table = state.overview.tables.find(({ id }) => id === where?.table);
    drawCell(table?.columns.find(({ id }) => id === where.column), state.cell, handlers);
    byId("complete").hidden = !(state.key === "audit" && row && row.table == null);
    drawSource(state.place, state.cell);
    offerCalls(state.cell?.passage ? state.place : null);
  }
}

export function selectRow(row, column) {
  const at = state.page.rows.findIndex((other) => isSame(row, other));
  return select(at < 0 ? null : at, column);
}

export function point(pointed) {
  state.pointed = pointed;
  drawPointed(pointed);
}

export async function open(key, query = {}) {
  byId("search").value = query.search ?? "";
  byId("answer").hidden = key !== "sources";
  // Should a request fail, no cell of the view that is left may take the next key.
  Object.assign(state, { key, query: { page: 0, ...query }, column: 0, place: null, cell: null, page: { rows: [], total: 0 } });
  await drawTabs();
  await show(await fetchPage(), null, 0);
}

export async function narrow(change, at = 0) {
  state.query = { ...state.query, page: 0, ...change };
  await show(await fetchPage(), null, at);
}

export const sortBy = (sort) => narrow({ sort, descending: state.query.sort === sort && !state.query.descending });

export function turnPage(step, at = 0) {
  const page = state.query.page + step;
  if (page >= 0 && page * PAGE < state.page.total) return narrow({ page }, at);
}

export function move(down, right) {
  const at = state.at == null ? 0 : state.at + down;
  if (at < 0 || at >= state.page.rows.length) return turnPage(down, down < 0 ? PAGE : 0);
  return select(at, state.column + right);
}

// To the next or previous cell, which after the end of a row is the first of the next row.
export function moveOn(step) {
  const [columns, at] = [state.view.columns?.length ?? 1, state.query.page * PAGE + state.at + step];
  if (state.column + step >= 0 && state.column + step < columns) return move(0, step);
  if (at < 0 || at >= state.page.total) return;
  state.column = step > 0 ? 0 : columns - 1;
  return move(step, 0);
}

export function switchView(step) {
  const keys = viewsOf(state.overview, state.sources).map(({ key }) => key);
  return open(keys.at((keys.indexOf(state.key) + step) % keys.length), { document: state.query.document });
}

export async function goTo({ document, table, row, column }) {
  await open(`table ${table}`, { document });
  const isThere = () => state.page.rows.some((listed) => listed.row === row);
  if (row == null) return;
  while (!isThere() && (state.query.page + 1) * PAGE < state.page.total) await turnPage(1);
  await selectRow({ document, row }, state.view.columns.findIndex(({ id }) => id === column));
}

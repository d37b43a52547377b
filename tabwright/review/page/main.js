// The page's state, and what each key does to it.
import { drawCell } from "./cell.js";
import { PAGE, drawGrid, drawSelection, drawViews, viewsOf } from "./grid.js";
import { byId, element, get, post, say } from "./shared.js";

const state = { key: "queue", query: { page: 0 }, at: 0, column: 0, sources: null };
let turn = Promise.resolve();
let waiting = 0;

// Keys are carried out in the order in which they were pressed, each on the page as the last one left it.
function inTurn(action) {
  document.body.ariaBusy = "true";
  waiting += 1;
  turn = turn.then(action).catch((error) => say(error.message, true)).finally(() => {
    if (!--waiting) document.body.ariaBusy = "false";
  });
}

async function refresh() {
  state.overview = await get("overview");
  byId("database").textContent = state.overview.db;
  await load();
}

async function load() {
  const views = viewsOf(state.overview, state.sources);
  const view = (state.view = views.find(({ key }) => key === state.key));
  const { query, sources } = state;
  if (view.table) state.page = await get("rows", { table: view.id, ...query });
  else if (view.list !== "sources") state.page = await get("list", { name: view.list, page: query.page });
  else state.page = { total: sources.length, rows: sources.slice(query.page * PAGE, (query.page + 1) * PAGE) };
  if (!state.page.rows.length && query.page) return narrow({ page: query.page - 1 }, PAGE);
  drawViews(views, view, (key) => {
    byId("scroller").focus();
    inTurn(() => open(key));
  });
  drawGrid(view, state.page, query, {
    select: (at, column) => inTurn(() => select(at, column)),
    sort: (column) => inTurn(() => sortBy(column)),
  });
  await select(state.at, state.column);
}

async function select(at, column) {
  const { view, page } = state;
  state.at = Math.max(Math.min(at, page.rows.length - 1), 0);
  state.column = Math.max(Math.min(column, (view.columns?.length ?? 1) - 1), 0);
  drawSelection(view, state.at, state.column);
  const row = page.rows[state.at];
  const where = view.table ? { table: view.id, column: view.columns[state.column].id } : row;
  state.place = row && { document: row.document, row: row.row, table: where.table, column: where.column };
  state.cell = null;
  try {
    state.cell = row && (await get("cell", { ...state.place, start: row.start }));
  } finally {
    const table = state.overview.tables.find(({ id }) => id === where?.table);
    drawCell(state.place, table?.columns.find(({ id }) => id === where.column), state.cell);
  }
}

function open(key, query = {}) {
  byId("search").value = "";
  byId("answer").hidden = key !== "sources";
  Object.assign(state, { key, query: { page: 0, ...query }, at: 0, column: 0 });
  return refresh();
}

function narrow(change, at = 0) {
  Object.assign(state, { query: { ...state.query, page: 0, ...change }, at });
  return load();
}

const sortBy = (sort) => narrow({ sort, descending: state.query.sort === sort && !state.query.descending });

function turnPage(step, at = 0) {
  const page = state.query.page + step;
  if (page >= 0 && page * PAGE < state.page.total) return narrow({ page }, at);
}

function move(down, right) {
  const at = state.at + down;
  if (at < 0 || at >= state.page.rows.length) return turnPage(down, down < 0 ? PAGE : 0);
  return select(at, state.column + right);
}

function switchView(step) {
  const keys = viewsOf(state.overview, state.sources).map(({ key }) => key);
  return open(keys.at((keys.indexOf(state.key) + step) % keys.length), { document: state.query.document });
}

async function decide(action, done, more = {}) {
  if (!state.cell) throw new Error("Select a cell first.");
  const seen = state.cell.value;
  try {
    const place = await post("decide", { ...state.place, action, seen, ...more });
    say(done);
    return place;
  } finally {
    await refresh();
  }
}

async function goTo(place) {
  await open(`table ${place.table}`, { document: place.document });
  const at = state.page.rows.findIndex(({ row }) => row === place.row);
  await select(at, state.view.columns.findIndex(({ id }) => id === place.column));
}

const commands = {
  accept: () => decide("accept", "Accepted."),
  acceptDocument: () => decide("accept_document", "Accepted the rest of the document."),
  clear: () => decide("clear", "Cleared."),
  removeRow: () => decide("remove_row", "Removed the row."),
  async addRow() {
    // From a document's own fields, the row goes to its first table; from a failed document, to the first of all.
    const { tables } = state.overview;
    const own = tables.find(({ id }) => id === (state.view.id ?? state.place?.table));
    const table = own && !own.single ? own : (own && tables.find(({ single }) => !single)) ?? tables[0];
    const document = state.place?.document ?? state.query.document;
    if (document == null) throw new Error("Select a cell of the document first.");
    const row = table === own ? state.place?.row : null;
    await goTo(await post("decide", { action: "add_row", document, table: table.id, row }));
    await turnPage(Math.ceil(state.page.total / PAGE) - 1, PAGE);
    say("Added a row. Enter fills in a cell.");
  },
  async undo() {
    const place = await post("undo");
    await refresh();
    say(`Undid the last decision on ${place.document}.`);
  },
  document: () => state.place && goTo({ ...state.place, table: state.place.table ?? state.overview.tables[0].id }),
  sort: () => state.view.table && sortBy(state.view.columns[state.column].id),
  up: () => move(-1, 0),
  down: () => move(1, 0),
  left: () => move(0, -1),
  right: () => move(0, 1),
  previous: () => turnPage(-1),
  next: () => turnPage(1),
  previousView: () => switchView(-1),
  nextView: () => switchView(1),
};
// These take the focus at once, so that what is typed next is never read as commands.
const immediate = {
  edit() {
    if (byId("editing").hidden || byId("verdict").hidden) return;
    const input = byId("value");
    const untouched = input.value;
    input.focus();
    input.select();
    inTurn(() => input.value === untouched && Object.assign(input, { value: state.cell?.value ?? "" }).select());
  },
  filter: () => byId("search").focus(),
  ask: () => byId("question").focus(),
};
const KEYS = {
  ArrowUp: "up", ArrowDown: "down", ArrowLeft: "left", ArrowRight: "right", PageUp: "previous", PageDown: "next",
  a: "accept", A: "acceptDocument", Enter: "edit", Delete: "clear", Backspace: "clear", n: "addRow", x: "removeRow",
  u: "undo", s: "sort", d: "document", "[": "previousView", "]": "nextView", "/": "filter", "?": "ask",
};

const run = (name) => (immediate[name] ? immediate[name]() : inTurn(commands[name]));

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") {
    event.preventDefault();
    byId("value").value = state.cell?.value ?? "";
    return byId("scroller").focus();
  }
  if (event.target.matches("input, select, #source") || (event.key === "Enter" && event.target.matches("button"))) return;
  // Caps Lock must not turn the acceptance of a cell into that of a document.
  const key = event.key.length > 1 ? event.key : event.shiftKey ? event.key.toUpperCase() : event.key.toLowerCase();
  const isShortcut = (event.ctrlKey || event.metaKey) && !event.altKey;
  const name = isShortcut ? key === "z" && "undo" : KEYS[key];
  if (!name) return;
  event.preventDefault();
  run(name);
});

for (const button of document.querySelectorAll("[data-do]")) {
  button.onclick = () => {
    byId("scroller").focus();
    run(button.dataset.do);
  };
}

byId("editing").onsubmit = (event) => {
  event.preventDefault();
  const { value } = byId("value");
  byId("scroller").focus();
  inTurn(() => decide("correct", "Saved.", { value }).catch((error) => {
    Object.assign(byId("value"), { value }).focus();
    throw error;
  }));
};

byId("search").oninput = () => inTurn(() => byId("search").value !== state.query.search && narrow({ search: byId("search").value }));
byId("search").addEventListener("keydown", (event) => event.key === "Enter" && byId("scroller").focus());
byId("within").onchange = ({ target: { value } }) => inTurn(() => narrow({ within: value || null }));
byId("only").onclick = () => inTurn(() => narrow({ document: null }));

byId("asking").onsubmit = async (event) => {
  event.preventDefault();
  const show = (...parts) => Object.assign(byId("answer"), { hidden: false }).replaceChildren(...parts);
  show("Working on it…");
  try {
    const { answer, labels, code, sources, reason, notes = [] } = await post("ask", { question: byId("question").value });
    const values = [answer].flat().map((value, at) => (labels ? `${labels[at]}: ${value}` : value));
    show(
      element("strong", {}, answer == null ? "No answer" : values.join(", ") || "None"),
      ...[reason, ...notes].filter(Boolean).map((text) => element("p", {}, text)),
      element("pre", {}, code),
    );
    state.sources = sources.filter((source) => source.document != null);
    if (document.activeElement === byId("question")) byId("scroller").focus();
    inTurn(() => open("sources"));
  } catch (error) {
    show(element("span", { className: "bad" }, error.message));
  }
};

inTurn(() => open("queue"));

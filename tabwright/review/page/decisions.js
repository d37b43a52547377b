// What a person decides. Each decision names its target: the cell, and what the page showed of it.
import { withdrawAnswer } from "./answer.js";
import { begin, isEditing, keep, take, unsavedOf } from "./draft.js";
import { inTurn, isLastTurn, post, say } from "./shared.js";
import { goTo, point, refresh, reload, selected, state, tableOfDocuments } from "./view.js";

const CHANGING = ["correct", "clear", "remove_row", "reapply"];
const isSamePlace = (one, other) => ["document", "table", "row", "column"].every((part) => one?.[part] === other?.[part]);

// A typed value is saved before anything else happens, and the action is still about its cell.
export function afterSaving(action) {
  const draft = take();
  if (draft) inTurn(() => save(draft));
  if (action) inTurn(() => action(draft?.target ?? selected()));
  return draft;
}

// The selection moves first, since saving may take the cell out of its list, and a move would then skip the next one.
export function moveAndSave(move) {
  const draft = take();
  let pointed = null;
  inTurn(() => {
    pointed = pointedFor(draft?.target);
    return move();
  });
  if (draft) inTurn(() => save(draft, pointed));
}

const pointedFor = (target) => (isSamePlace(target?.place, state.place) ? state.pointed : null);

async function send(action, { place, cell }, more = {}) {
  if (!cell) throw new Error("Select a cell first.");
  const decided = await post("decide", { ...place, action, seen: cell.value, run: cell.run, ...more });
  if (CHANGING.includes(action) || (action === "accept" && cell.withheld != null)) withdrawAnswer();
  return decided;
}

async function decide(action, target, done, more) {
  try {
    say(done(await send(action, target, more)));
  } finally {
    await refresh();
  }
}

async function save(draft, pointed = pointedFor(draft.target)) {
  const { target, text } = draft;
  try {
    await send("correct", target, { value: text, pointed });
  } catch (error) {
    await refresh().catch(() => {});
    if (isLastTurn() && !isEditing() && state.cell?.editable && isSamePlace(target.place, state.place)) {
      begin(selected, text);
      point(pointed);
    } else {
      keep(draft, error.message, (drop) => afterSaving(() => resume(draft, drop)));
    }
    throw error;
  }
  say("Saved.");
  await refresh();
}

async function resume({ target, text }, drop) {
  await goTo(target.place);
  if (!isLastTurn() || isEditing()) return;
  if (!isSamePlace(target.place, state.place)) throw new Error("Its row is not in the table.");
  drop();
  begin(selected, text);
}

function refuseIfUnsaved(place, isMeant = () => true) {
  if (unsavedOf(place?.document).some(({ target }) => isMeant(target.place))) {
    throw new Error("A value that you typed here is not saved. Edit or discard it first.");
  }
}

// `reading` is the one that the person chose for an ambiguous value.
export function accept(target, reading) {
  if (state.key === "audit" && target.place && target.place.table == null) {
    return decide("no_row_missing", target, () => "Checked the document.");
  }
  refuseIfUnsaved(target.place, (place) => isSamePlace(place, target.place));
  return decide("accept", target, () => "Accepted.", { pointed: state.pointed, value: reading });
}

export function acceptDocument(target) {
  refuseIfUnsaved(target.place);
  const left = (count) => (count ? ` ${count} flagged ${count > 1 ? "decisions still wait" : "decision still waits"} for you.` : "");
  return decide("accept_document", target, ({ document, waiting }) => `Accepted the rest of ${document}.${left(waiting)}`);
}

export const clear = (target) => decide("clear", target, () => "Cleared.");

export const removeRow = (target) => decide("remove_row", target, () => "Removed the row.");

export async function settle(action, earlier, target) {
  try {
    await send(action, target, { earlier });
    say(action === "reapply" ? "Applied again." : "Dismissed.");
  } finally {
    await reload();
  }
}

export async function addRow({ place }) {
  // From a document's own fields, the row goes to its first table; from a failed document, to the first of all.
  const { tables } = state.overview;
  const shownTable = tables.find(({ id }) => id === (state.view.id ?? place?.table));
  const table = shownTable && !shownTable.single ? shownTable : (shownTable && tables.find(({ single }) => !single)) ?? tableOfDocuments();
  const document = place?.document ?? state.query.document;
  if (document == null) throw new Error("Select a cell of the document first.");
  // If no row is added, what is typed for it must not land in the cell that was selected.
  Object.assign(state, { place: null, cell: null });
  await goTo(await post("decide", { action: "add_row", document, table: table.id, row: table === shownTable ? place?.row : null }));
  say("Added a row. Type to fill in a cell.");
}

export async function undo() {
  const place = await post("undo");
  withdrawAnswer();
  await reload();
  const table = state.overview.tables.find(({ id }) => id === place.table);
  const column = table?.columns.find(({ id }) => id === place.column)?.name;
  const row = table && !table.single && place.row >= 0 && place.row != null && `row ${place.row + 1} of ${table.name}`;
  say(`Undid the last decision on ${[column, row, place.document].filter(Boolean).join(" in ")}.`);
}

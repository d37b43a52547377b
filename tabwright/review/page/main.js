// What each key and button does. A key that writes a character always types: no command has one.
import { ask } from "./answer.js";
import { shownValue } from "./cell.js";
import * as decisions from "./decisions.js";
import { begin, isEditing, isTypedOver, markTyped, take } from "./draft.js";
import { byId, inTurn, say } from "./shared.js";
import { pointing, selectedWords } from "./source.js";
import * as view from "./view.js";

const { afterSaving } = decisions;
const { state, selected } = view;

const commands = {
  acceptDocument: decisions.acceptDocument,
  addRow: decisions.addRow,
  undo: decisions.undo,
  document: ({ place }) => place && view.goTo({ ...place, table: place.table ?? view.tableOfDocuments().id }),
  sort: () => view.sortBy(state.view.table ? state.view.columns[state.column].id : "value"),
  previous: () => view.turnPage(-1),
  next: () => view.turnPage(1),
  previousView: () => view.switchView(-1),
  nextView: () => view.switchView(1),
};
const moves = {
  up: () => view.move(-1, 0),
  down: () => view.move(1, 0),
  left: () => view.move(0, -1),
  right: () => view.move(0, 1),
  previousCell: () => view.moveOn(-1),
  nextCell: () => view.moveOn(1),
};

const inPlaceOfDraft = (action) => () => {
  take();
  inTurn(() => action(selected()));
};
const saveOrAccept = () => afterSaving() ?? inTurn(() => decisions.accept(selected()));
// These deal with a typed value themselves, or take the focus at once.
const immediate = {
  accept: saveOrAccept,
  save: saveOrAccept,
  clear: inPlaceOfDraft(decisions.clear),
  removeRow: inPlaceOfDraft(decisions.removeRow),
  cancel: inPlaceOfDraft(() => isEditing() || (byId("value").value = shownValue(state.cell))),
  edit(typesOver = false) {
    if (state.cell?.editable || document.body.ariaBusy === "true") begin(selected, null, typesOver);
    else say("Select a cell first.", true);
  },
  useWords: () => begin(selected, state.pointed.words.replace(/\s+/g, " ")),
  unpoint: () => view.point(null),
  whole: () => inTurn(() => view.select(state.at, state.column, !state.cell?.whole)),
  filter: () => byId("search").focus(),
  ask: () => byId("question").focus(),
};
const KEYS = {
  ArrowLeft: "left", ArrowRight: "right", Enter: "edit", F2: "edit", Delete: "clear", "Ctrl+Delete": "removeRow",
  "Ctrl+z": "undo", "Ctrl+d": "document", "Alt+ArrowDown": "sort", "Ctrl+ArrowLeft": "previousView", "Ctrl+ArrowRight": "nextView",
};
const KEYS_WHILE_EDITING = {
  Escape: "cancel", "Ctrl+Enter": "accept", "Ctrl+Shift+Enter": "acceptDocument", "Alt+Enter": "addRow",
  "Ctrl+f": "filter", "Ctrl+k": "ask",
};
// These have no use within a value, so they leave it.
const KEYS_THAT_LEAVE = { ArrowUp: "up", ArrowDown: "down", PageUp: "previous", PageDown: "next" };
const MOVES = [...Object.keys(moves), "previous", "next"];

function run(name) {
  byId("scroller").focus();
  if (immediate[name]) immediate[name]();
  else if (moves[name]) decisions.moveAndSave(moves[name]);
  else afterSaving(commands[name]);
}

function chordOf({ key, ctrlKey, metaKey, altKey, shiftKey }) {
  const held = [(ctrlKey || metaKey) && "Ctrl", altKey && "Alt", shiftKey && (ctrlKey || metaKey) && "Shift"];
  return [...held.filter(Boolean), key.length === 1 ? key.toLowerCase() : key].join("+");
}

// AltGr reports Ctrl and Alt together; an accent or an input method begins with a named key.
function isTyping({ key, ctrlKey, metaKey, altKey }) {
  if ((ctrlKey && !altKey) || metaKey) return key.toLowerCase() === "v";
  return [...key].length === 1 || ["Backspace", "Dead", "Process"].includes(key);
}

// Tab moves from cell to cell, except right after Escape, so that the keyboard can still reach the buttons.
let followsEscape = false;
document.addEventListener("pointerdown", () => (followsEscape = false));

function commandOf(event) {
  const [{ target, shiftKey }, chord] = [event, chordOf(event)];
  if (chord === "Tab") {
    const isAmongCells = !followsEscape && (isEditing() || target.matches("#scroller"));
    return isAmongCells && (shiftKey ? "previousCell" : "nextCell");
  }
  if (isEditing() && chord === "Enter") return "save";
  if (KEYS_WHILE_EDITING[chord]) return KEYS_WHILE_EDITING[chord];
  if (target.matches("#source") && shiftKey) return null; // Shift extends a selection there.
  const leavesSideways = isTypedOver() && !shiftKey && ["ArrowLeft", "ArrowRight"].includes(chord);
  return KEYS_THAT_LEAVE[chord] ?? ((target !== byId("value") || leavesSideways) && KEYS[chord]);
}

document.addEventListener("keydown", (event) => {
  const [{ target }, chord] = [event, chordOf(event)];
  if (event.isComposing) return;
  if (target.matches("#search, #within, #question")) return chord === "Escape" && byId("scroller").focus();
  if (target.matches("button, summary") && ["Enter", " "].includes(chord)) return;
  const name = commandOf(event);
  if (!["Shift", "Tab"].includes(chord)) followsEscape = chord === "Escape" && !isEditing();
  if (!name) return target !== byId("value") && isTyping(event) && immediate.edit(true);
  event.preventDefault();
  // A key that is held down must not decide on cells that nobody has seen.
  if (!event.repeat || MOVES.includes(name)) run(name);
});

for (const button of document.querySelectorAll("[data-do]")) {
  const name = button.dataset.do;
  button.onclick = (event) => (event.detail < 2 || [...MOVES, "undo", "nextView"].includes(name)) && run(name);
}

const clicked = (action) => (...parts) => {
  byId("scroller").focus();
  afterSaving((target) => action(...parts, target));
};
Object.assign(view.handlers, {
  open: clicked((key) => view.open(key, { document: state.query.document })),
  select: clicked(view.selectRow),
  sort: clicked(view.sortBy),
  settle: clicked(decisions.settle),
  storeAs: clicked((reading, target) => decisions.accept(target, reading)),
});

byId("value").onfocus = () => begin(selected);
byId("value").oninput = () => {
  begin(selected);
  markTyped();
};
pointing.point = view.point;
document.addEventListener("selectionchange", () => {
  const words = state.cell?.editable && selectedWords();
  if (words) view.point(words);
});

byId("search").oninput = () => afterSaving(() => byId("search").value !== state.query.search && view.narrow({ search: byId("search").value }));
byId("search").addEventListener("keydown", (event) => {
  if (event.key !== "Enter") return;
  event.stopPropagation();
  byId("scroller").focus();
});
byId("within").onchange = ({ target: { value } }) => afterSaving(() => view.narrow({ within: value || null }));
byId("complete").onclick = clicked((event, target) => decisions.accept(target));
byId("only").onclick = clicked(() => view.narrow({ document: null }));

byId("asking").onsubmit = async (event) => {
  event.preventDefault();
  const sources = await ask(byId("question").value, new Promise(afterSaving));
  if (!sources) return;
  state.sources = sources;
  // A person who has gone back to the cells keeps the one that is selected.
  if (byId("asking").contains(document.activeElement)) view.handlers.open("sources");
  else inTurn(view.drawTabs);
};

inTurn(view.begin);

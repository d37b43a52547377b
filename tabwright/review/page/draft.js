// The value that is being typed. It belongs to one cell, and stays on the page until it is saved or given up.
import { byId, element, inTurn } from "./shared.js";

const input = byId("value");
const unsaved = new Set();
let draft = null;

export const isEditing = () => draft !== null;
// A value that is typed over its cell has no caret to move, so Left and Right leave the cell, as in a spreadsheet.
export const isTypedOver = () => draft?.isTypedOver ?? false;
export const unsavedOf = (document) => [...unsaved].filter(({ target }) => target.place?.document === document);

// The cell is fixed in turn, since keys that were pressed before may yet move the selection.
export function begin(selected, text, isTypedOver = false) {
  if (!draft) {
    const begun = (draft = { isTyped: false, isTypedOver });
    inTurn(() => {
      begun.target = selected();
      if (draft === begun && !begun.isTyped) Object.assign(input, { value: begun.target.shown }).select();
    });
    drawDraft();
    input.focus();
    input.select();
  }
  input.focus();
  if (text != null) {
    input.value = text;
    markTyped();
  }
}

export function markTyped() {
  draft.isTyped = true;
}

// Ends the editing, and returns the draft if anything was typed.
export function take() {
  const taken = draft;
  draft = null;
  drawDraft();
  return taken?.isTyped ? Object.assign(taken, { text: input.value }) : null;
}

export function keep(refused, reason, edit) {
  const { target, text } = refused;
  const drop = () => {
    unsaved.delete(refused);
    line.remove();
  };
  const where = target.place ? ` for ${target.place.column} of ${target.place.document}` : "";
  const line = element(
    "li",
    {},
    element("span", {}, "Not saved: ", element("strong", {}, text), `${where}. ${reason}`),
    target.cell?.editable ? element("button", { onclick: () => edit(drop) }, "Edit") : null,
    element("button", { onclick: drop }, "Discard"),
  );
  unsaved.add(refused);
  byId("unsaved").append(line);
}

function drawDraft() {
  document.body.classList.toggle("editing", isEditing());
}

input.addEventListener("pointerdown", () => draft && (draft.isTypedOver = false));

window.addEventListener("beforeunload", (event) => {
  if (draft?.isTyped || unsaved.size || document.body.ariaBusy === "true") event.preventDefault();
});

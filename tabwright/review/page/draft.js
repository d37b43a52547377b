// The value that is being typed. It belongs to one cell, and stays on the page until it is saved or given up.
import { byId, element, inTurn } from "./shared.js";

const input = byId("value");
const unsaved = new Set();
let draft = null;

export const isEditing = () => draft !== null;
export const unsavedOf = (document) => [...unsaved].filter(({ target }) => target.place?.document === document);

// The cell is fixed in turn, since keys that were pressed before may yet move the selection.
export function begin(selected, text) {
  if (!draft) {
    const own = (draft = { isTyped: false });
    inTurn(() => {
      own.target = selected();
      if (draft === own && !own.isTyped) Object.assign(input, { value: own.target.shown }).select();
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
  const own = draft;
  draft = null;
  drawDraft();
  return own?.isTyped ? Object.assign(own, { text: input.value }) : null;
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

window.addEventListener("beforeunload", (event) => {
  if (draft?.isTyped || unsaved.size || document.body.ariaBusy === "true") event.preventDefault();
});

// Asks a question, and shows its answer for as long as the tables are those that gave it.
import { byId, element, post } from "./shared.js";

let question = null;
let questionsAsked = 0;

function show(...parts) {
  byId("answer").replaceChildren(element("p", {}, question), ...parts);
}

function answerTable(headings, rows) {
  const line = (tag, cells) => element("tr", {}, ...cells.map((cell) => element(tag, {}, String(cell ?? ""))));
  return element("table", {}, element("thead", {}, line("th", headings)), element("tbody", {}, ...rows.map((row) => line("td", row))));
}

// Returns the cells that the answer rests on, or null if there is no answer to show or a later question has been asked.
export async function ask(text, whenSaved) {
  const number = (questionsAsked += 1);
  question = text;
  byId("answer").hidden = false;
  show("Working on it…");
  try {
    await whenSaved;
    const { answer, type, labels, columns, code, sources, reason, summary, notes = [] } = await post("ask", { question: text });
    if (number !== questionsAsked) return null;
    const values = [answer].flat();
    const rows = type === "table" && answer ? answer.map((row) => columns.map((name) => row[name])) : labels?.map((label, at) => [label, values[at]]);
    byId("answer").hidden = false;
    show(
      rows?.length ? answerTable(columns ?? [], rows) : element("strong", {}, answer == null ? "No answer" : values.join(", ") || "None"),
      ...[reason, summary, ...notes].filter(Boolean).map((line) => element("p", {}, line)),
      element("pre", {}, code),
    );
    return sources.filter((source) => source.document != null);
  } catch (error) {
    if (number === questionsAsked) show(element("span", { className: "bad" }, error.message));
    return null;
  }
}

// Asking again may cost money, so it waits for the person, who may have more cells to correct.
export function withdrawAnswer() {
  if (!byId("answer").querySelector("pre")) return;
  const again = () => {
    Object.assign(byId("question"), { value: question }).focus();
    byId("asking").requestSubmit();
  };
  show(element("p", {}, "The tables have changed since this was answered. ", element("button", { onclick: again }, "Ask again")));
}

// Requests and elements. Text only ever enters the page as text nodes.
const token = new URLSearchParams(location.search).get("token");

export const byId = (id) => document.getElementById(id);

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children.filter((child) => child != null));
  return made;
}

async function send(url, options = {}) {
  const headers = { "X-Token": token, "Content-Type": "application/json" };
  const response = await fetch(`/api/${url}`, { headers, ...options }).catch(() => {
    throw new Error("The server does not answer. Is tabwright review still running?");
  });
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({}));
  throw new Error(error ?? `The server refused this (${response.status}).`);
}

export function request(route, parameters = {}) {
  return send(`${route}?${new URLSearchParams(Object.entries(parameters).filter(([, value]) => value != null))}`);
}

export const get = async (route, parameters) => (await request(route, parameters)).json();

export const post = async (route, body = {}) => (await send(route, { method: "POST", body: JSON.stringify(body) })).json();

export function say(text, isError = false) {
  Object.assign(byId("message"), { textContent: text, className: isError ? "bad" : "" });
}

const [LIKELY, SURE] = [0.6, 0.9];

// Until labels or a review have calibrated it, a confidence only ranks cells, and a percentage would promise more.
export function confidenceOf({ confidence, calibrated }) {
  if (confidence == null) return "";
  if (calibrated) return `${Math.floor(confidence * 100)}%`;
  return confidence < LIKELY ? "low" : confidence < SURE ? "medium" : "high";
}

let turn = Promise.resolve();
let waiting = 0;

// Keys are carried out in the order in which they were pressed, each on the page as the last one left it.
export function inTurn(action) {
  document.body.ariaBusy = "true";
  waiting += 1;
  turn = turn.then(action).catch((error) => say(error.message, true)).finally(() => {
    if (!--waiting) document.body.ariaBusy = "false";
  });
}

export const isLastTurn = () => waiting === 1;

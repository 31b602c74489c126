// The dialogs that correct a survey's route, events and stretches, and its log of edits.

import { $, element, failed, fillRoute, localTime, number, routeIn, sentence, show, toMillimetre, toast, words } from "./dom.js";
import { on } from "./feed.js";
import { amend, list, review } from "./review.js";

let eventsShown;

const chainageOf = (line) => toMillimetre(review.ruler.chainageM(line));
const correction = (edits, note = "") => ({ type: "correct", edits, note });

function lineOf(input) {
  const line = Math.round(review.ruler.line(input.valueAsNumber)), { first_line, lines } = review.survey.strip;
  if (!(line >= first_line - 1 && line <= first_line + lines + 1)) throw new Error("Give a chainage that is on this survey.");
  return Math.min(Math.max(line, first_line), first_line + lines);
}

// What the events do, without their places, which any correction may move.
const remarks = () => review.survey.marks.filter((mark) => mark.remark)
  .map(({ kind, detail, remark }) => `${[words(kind), detail].filter(Boolean).join(" ")} is ${remark}.`);

// A refusal is shown in the dialog, which stays open. So is any difference that it made to an event.
async function submit(dialog, amendmentOf, close) {
  const error = dialog.querySelector(".error");
  error.textContent = "";
  try {
    const before = remarks();
    await amend(amendmentOf());
    list().catch(failed); // It gives each survey's route and chainage.
    const news = remarks().filter((remark) => !before.includes(remark)).join(" ");
    if (close) dialog.close();
    dialog.dispatchEvent(new Event("saved"));
    if (close && news) toast(news, true);
    else error.textContent = news;
  } catch ({ message }) {
    error.textContent = sentence(message);
  }
}

// `fill` and `amendmentOf` are given the dialog's fields.
export function connectDialog(buttonId, dialogId, fill, amendmentOf, close = true) {
  const dialog = $(dialogId), form = dialog.querySelector(":scope > form");
  $(buttonId).addEventListener("click", () => {
    if (!review.survey) return;
    form.reset();
    dialog.querySelector(".error").textContent = "";
    fill(form.elements);
    dialog.showModal();
  });
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit(dialog, () => amendmentOf(form.elements), close);
  });
}

connectDialog("edit-route", "routing", (fields) => {
  fillRoute(fields, review.survey.summary.route);
  fields.factor.value = review.survey.summary.distance_factor;
  show("start-remark", review.survey.start_remark);
}, (fields) => {
  const { route: stored, distance_factor } = review.survey.summary, factor = fields.factor.valueAsNumber;
  const route = { ...stored, start_m: toMillimetre(stored.start_m) };
  const changes = Object.entries(routeIn(fields)).filter(([name, value]) => value !== route[name]);
  return correction([
    ...(changes.length ? [{ type: "route", ...Object.fromEntries(changes) }] : []),
    ...(factor !== distance_factor ? [{ type: "factor", factor }] : []),
  ], fields.why.value);
});

connectDialog("exclude", "excluding", (fields) => {
  [fields.from.value, fields.to.value] = review.shown.map(chainageOf);
}, (fields) => {
  const [first_line, stop_line] = [fields.from, fields.to].map(lineOf).sort((a, b) => a - b);
  return correction([{ type: "exclude", first_line, stop_line }], fields.why.value);
});

function action(text, dialog, amendmentOf) {
  const button = Object.assign(element("button", "", text), { type: "button" });
  button.addEventListener("click", () => submit(dialog, amendmentOf, false));
  return button;
}

// Each row is a form, so that Enter saves the chainage that was typed in it.
function eventRow({ line, kind, detail, remark }, unclosed) {
  const at = Object.assign(element("input"), { type: "number", step: "any", required: true, ariaLabel: "Chainage in metres" });
  at.value = unclosed ? "" : chainageOf(line);
  const edit = (fields) => correction([{ kind, line, ...fields }]);
  const said = unclosed ? `never keyed; open from ${number(chainageOf(line), 1)} m` : [detail, remark].filter(Boolean).join(" · ");
  const form = element("form", "", element("span", "", words(kind), element("small", "", said)), at,
    element("button", "", unclosed ? "Close" : "Move"),
    unclosed ? "" : action("Remove", $("eventing"), () => edit({ type: "remove_event" })));
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    submit($("eventing"), () => edit(unclosed ? { type: "add_event", line: lineOf(at) } : { type: "move_event", to_line: lineOf(at) }), false);
  });
  return element("li", "", form);
}

function showEvents() {
  const { marks, unclosed, chainage } = review.survey;
  // A refusal changes nothing, and must leave what was typed.
  if (eventsShown === (eventsShown = JSON.stringify([marks, unclosed, chainage]))) return;
  $("event-rows").replaceChildren(...unclosed.map((mark) => eventRow(mark, true)), ...marks.map((mark) => eventRow(mark)));
}

connectDialog("edit-events", "eventing", (fields) => {
  fields.at.value = chainageOf((review.shown[0] + review.shown[1]) / 2);
  eventsShown = "";
  showEvents();
}, (fields) => correction([{
  type: "add_event", kind: fields.kind.value.trim().toLowerCase().replaceAll(" ", "_"), line: lineOf(fields.at), detail: fields.detail.value,
}], fields.detail.value), false);

function showLog() {
  $("log-rows").replaceChildren(...review.survey.edits.toReversed().map((edit) => {
    const place = [edit.start_m, edit.end_m].filter((m) => m !== null).map((m) => number(m, 1)).join(" to ");
    const facts = [localTime(edit.made_utc), place && `${place} m`, edit.note];
    const text = element("span", "", `${edit.id}. ${edit.action}`, element("small", "", facts.filter(Boolean).join(" · ")));
    const type = edit.undone_utc ? "redo" : "undo";
    return element("li", "", text, edit.undone_utc ? "Undone" : "", action(words(type), $("logging"), () => ({ type, edit: edit.id })));
  }));
}

connectDialog("show-log", "logging", showLog, () => correction([]));

on("review-loaded", () => {
  if ($("eventing").open) showEvents();
  if ($("logging").open) showLog();
});

// The dialogs that correct a survey's route, events and stretches, and its log of edits.

import { $, element, fillRoute, number, routeIn, sentence, words } from "./dom.js";
import { on } from "./feed.js";
import { amend, review } from "./review.js";

const chainageOf = (line) => Number(review.ruler.chainageM(line).toFixed(3));
const correction = (edits, note = "") => ({ type: "correct", edits, note });

function lineOf(input) {
  const line = Math.round(review.ruler.line(input.valueAsNumber)), { first_line, lines } = review.survey.strip;
  if (!(line >= first_line - 1 && line <= first_line + lines + 1)) throw new Error("Give a chainage that is on this survey.");
  return Math.min(Math.max(line, first_line), first_line + lines);
}

// A refusal is shown in the dialog, which stays open.
async function submit(dialog, amendmentOf, close) {
  const error = dialog.querySelector(".error");
  error.textContent = "";
  try {
    await amend(amendmentOf());
    if (close) dialog.close();
  } catch ({ message }) {
    error.textContent = sentence(message);
  }
}

// `fill` and `amendmentOf` are given the dialog's fields.
export function connectDialog(buttonId, dialogId, fill, amendmentOf, close = true) {
  const dialog = $(dialogId), form = dialog.querySelector("form");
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
}, (fields) => {
  const { route, distance_factor } = review.survey.summary, factor = fields.factor.valueAsNumber;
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

function eventRow({ line, kind, detail }, unclosed) {
  const at = Object.assign(element("input"), { type: "number", step: "any", ariaLabel: "Chainage in metres" });
  at.value = unclosed ? "" : chainageOf(line);
  const button = (text, edit) => action(text, $("eventing"), () => correction([{ kind, ...edit() }]));
  const buttons = unclosed ? [button("Close", () => ({ type: "add_event", line: lineOf(at) }))] : [
    button("Move", () => ({ type: "move_event", line, to_line: lineOf(at) })),
    button("Remove", () => ({ type: "remove_event", line })),
  ];
  const remark = unclosed ? `never keyed; open from ${number(chainageOf(line), 1)} m` : detail;
  return element("li", "", element("span", "", words(kind), element("small", "", remark)), at, ...buttons);
}

function showEvents() {
  const { marks, unclosed } = review.survey;
  $("event-rows").replaceChildren(...unclosed.map((mark) => eventRow(mark, true)), ...marks.map((mark) => eventRow(mark)));
}

connectDialog("edit-events", "eventing", (fields) => {
  fields.at.value = chainageOf((review.shown[0] + review.shown[1]) / 2);
  showEvents();
}, (fields) => correction([{
  type: "add_event", kind: fields.kind.value.trim().toLowerCase().replaceAll(" ", "_"), line: lineOf(fields.at), detail: fields.detail.value,
}], fields.detail.value), false);

function showLog() {
  $("log-rows").replaceChildren(...review.survey.edits.toReversed().map((edit) => {
    const place = [edit.start_m, edit.end_m].filter((m) => m !== null).map((m) => number(m, 1)).join(" to ");
    const facts = [`${edit.made_utc.slice(0, 16).replace("T", " ")} UTC`, place && `${place} m`, edit.note];
    const text = element("span", "", `${edit.id}. ${edit.action}`, element("small", "", facts.filter(Boolean).join(" · ")));
    return element("li", "", text, edit.undone_utc ? "Undone" : action("Undo", $("logging"), () => ({ type: "undo", edit: edit.id })));
  }));
}

connectDialog("show-log", "logging", showLog, () => correction([]));

on("review-loaded", () => {
  if ($("eventing").open) showEvents();
  if ($("logging").open) showLog();
});

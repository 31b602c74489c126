// Leads a reviewer through a random sample of sections, and shows what it says of detection.

import { label, xOf } from "./canvas.js";
import { connectDialog } from "./corrections.js";
import { $, DASH, failed, number, show, toast } from "./dom.js";
import { on } from "./feed.js";
import { amend, review, showFrom } from "./review.js";

let current, drawnAs; // The section in hand, by its number; and the sample that it is of.
let seen = []; // The lines of it that have been on the screen, with their picture and the whole lane.

const sections = () => review.survey?.quality?.sections ?? [];

function firstUnseen() {
  const [first, stop] = sections()[current];
  const reached = seen.toSorted((a, b) => a[0] - b[0]).reduce((line, [from, to]) => from <= line + 1 ? Math.max(line, to) : line, first);
  return reached < stop - 1 ? reached : null;
}

const percent = (share) => share === null ? DASH : `${number(100 * share)}%`;

function showSample() {
  const quality = review.survey?.quality;
  if (drawnAs !== (drawnAs = String(sections().map(([first]) => first)))) current = undefined;
  show("quality", quality
    ? `${quality.checked} of ${sections().length} checked · precision ${percent(quality.precision)} · recall ${percent(quality.recall)}` : "");
  $("next-section").hidden = !quality;
  $("checked").hidden = current === undefined;
}

function next() {
  const unchecked = sections().flatMap(([, , checked], n) => checked ? [] : [n]);
  current = unchecked.find((n) => n > current) ?? unchecked[0];
  seen = [];
  if (current === undefined) toast("Every section of the sample is checked.");
  else showFrom(sections()[current][0]);
  showSample();
}

connectDialog("sample", "sampling", (fields) => {
  if (!review.survey.quality) return;
  [fields.size.value, fields.seed.value] = [sections().length, review.survey.quality.seed];
}, (fields) => ({ type: "sample", size: fields.size.valueAsNumber, seed: fields.seed.valueAsNumber }));

$("sampling").addEventListener("saved", next);
$("next-section").addEventListener("click", next);
$("checked").addEventListener("click", async () => {
  const [first_line, stop_line] = sections()[current];
  // Nobody can vouch for road that was never on the screen.
  if (firstUnseen() !== null) return showFrom(firstUnseen());
  $("checked").disabled = true;
  await amend({ type: "correct", edits: [{ type: "check", first_line, stop_line }] }).then(next, failed);
  $("checked").disabled = false;
});

on("review-opened", showSample);
on("review-loaded", showSample);
on("review-drawn", ({ context, width, height, rem, view, visible }) => {
  if (current === undefined) return;
  const [first, stop] = sections()[current], [left, right] = [first, stop].map((line) => xOf(view, line));
  context.fillStyle = "#000a";
  context.fillRect(0, 0, Math.max(left, 0), height);
  context.fillRect(right, 0, Math.max(width - right, 0), height);
  label(context, `Section ${current + 1} of ${sections().length}`, 0, height - rem, rem);
  const wholeLane = height + 1 >= view.geometry.width_px * view.geometry.across_mm * view.pxPerMm, [from, to] = review.shown;
  if (wholeLane && visible.every((tile) => tile.known) && String(seen.at(-1)) !== String([from, to])) seen.push([from, to]);
  show("checked", firstUnseen() === null ? "Checked" : "See the rest");
});

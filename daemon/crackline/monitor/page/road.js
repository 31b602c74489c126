// Draws road for the live view, the close-up and review. Travel is from left to right.
//
// A tile has `first_line` and `lines`, and may have `image`, `likely`, `outlines`, `blocks`, `gaps` and `unseen`,
// and the `seams` at which its frames cut an area.

import { hatch, label, xOf, yOf } from "./canvas.js";
import { style, words } from "./dom.js";
import { drawAreas, drawChosen, drawLines } from "./outlines.js";

const ZONES = ["", "Left wheel path", "", "Right wheel path", ""];
const UNSEEN = { black: "too dark", saturated: "glare", blank: "nothing to see", blurred: "blurred", noisy: "too little light", missing: "no image" };

export const layers = { cracks: true, zones: false, blocks: false };

function drawZones({ context, width, rem }, view) {
  const edges = view.geometry.zone_columns.map((column) => yOf(view, column));
  context.fillStyle = "#fff9";
  edges.forEach((y) => context.fillRect(0, y, width, 1));
  ZONES.forEach((name, n) => {
    if (!name) return;
    context.fillStyle = "#ffffff1c";
    context.fillRect(0, edges[n], width, edges[n + 1] - edges[n]);
    label(context, name, 4.2 * rem, edges[n] + rem, rem);
  });
}

// Joins gaps of one cause that meet, so that a long one has one label.
function joined(gaps) {
  const runs = [];
  for (const gap of [...gaps].sort((a, b) => a.first_line - b.first_line)) {
    const last = runs.at(-1), stop = gap.first_line + gap.lines;
    if (last?.cause === gap.cause && gap.first_line <= last.stop) last.stop = Math.max(stop, last.stop);
    else runs.push({ cause: gap.cause, start: gap.first_line, stop });
  }
  return runs;
}

const boxOf = (view, [line, column, lines, columns]) => {
  const x = xOf(view, line), y = yOf(view, column);
  return [x, y, xOf(view, line + lines) - x, yOf(view, column + columns) - y];
};

// However many blocks there are, each cause is hatched in one go, and named on its largest block.
function drawUnseen({ context, width, height, rem }, view, tiles) {
  const groups = tiles.flatMap((tile) => tile.unseen ?? []), labels = [];
  for (const cause of new Set(groups.map((group) => group.cause))) {
    const shape = new Path2D();
    let largest = { area: 0 };
    for (const block of groups.filter((group) => group.cause === cause).flatMap((group) => group.blocks)) {
      const [x, y, across, down] = boxOf(view, block);
      const [left, right, top, foot] = [Math.max(x, 0), Math.min(x + across, width), Math.max(y, 0), Math.min(y + down, height)];
      if (left >= right || top >= foot) continue;
      shape.rect(left, top, right - left, foot - top);
      const area = (right - left) * (foot - top);
      if (area > largest.area + 1) largest = { area, x: (left + right) / 2, y: (top + foot) / 2 };
    }
    context.fillStyle = `${style("--unseen")}30`;
    context.fill(shape);
    hatch(context, 0, 0, width, height, style("--unseen"), shape);
    if (largest.area) labels.push([`Unseen: ${UNSEEN[cause]}`, largest.x, Math.min(Math.max(largest.y, 2 * rem), height - rem)]);
  }
  labels.forEach((each) => label(context, ...each, rem));
}

export function drawRoad(target, view, tiles, { chosen, bare } = {}) {
  const { context, width, height, rem } = target;
  const top = yOf(view, 0), across = yOf(view, view.geometry.width_px) - top;
  context.globalAlpha = style("--pavement");
  for (const tile of tiles) {
    const [left, right] = [0, tile.lines].map((lines) => Math.round(xOf(view, tile.first_line + lines)));
    if (tile.image) context.drawImage(tile.image, left, top, right - left, across);
  }
  context.globalAlpha = 1;
  for (const { cause, start, stop } of joined(tiles.flatMap((tile) => tile.gaps ?? []))) {
    const left = xOf(view, start), right = Math.max(xOf(view, stop), left + 2);
    // Road that awaits inspection has a picture, but must not pass for road without cracks.
    const waiting = cause === "pending", foot = Math.min(top + across, height);
    const y = waiting ? foot - 0.4 * rem : Math.max(top, 0);
    context.fillStyle = waiting ? style("--pending") : `${style("--gap")}30`;
    context.fillRect(left, y, right - left, foot - y);
    if (!waiting) hatch(context, left, y, right - left, foot - y, style("--gap"));
    const [from, to] = [Math.max(left, 0), Math.min(right, width)];
    const text = waiting ? "Not inspected yet" : `Gap: ${UNSEEN[cause] ?? words(cause).toLowerCase()}`;
    if (to - from > (waiting ? 22 : 9) * rem) label(context, text, (from + to) / 2, waiting ? y - rem : height / 2, rem);
  }
  drawUnseen(target, view, tiles);
  if (layers.zones) drawZones(target, view);
  const trace = (name) => {
    context.beginPath();
    for (const block of tiles.flatMap((tile) => tile[name] ?? [])) context.rect(...boxOf(view, block));
    return Object.assign(context, { fillStyle: `${style("--pending")}73`, strokeStyle: "#ffffff80", lineWidth: 1 });
  };
  trace("likely").fill();
  if (layers.blocks) trace("blocks").stroke();
  const outlines = tiles.flatMap((tile) => tile.outlines ?? []);
  if (!bare) {
    const labels = drawAreas(target, view, outlines, tiles.flatMap((tile) => tile.seams ?? []));
    drawLines(target, view, outlines);
    labels.forEach((each) => label(context, ...each, rem));
  }
  if (chosen !== undefined) drawChosen(target, view, outlines.filter((outline) => outline.id === chosen));
}

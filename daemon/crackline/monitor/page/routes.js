// The route list: what is done and what is left, and the next route without typing.

import { $, element, fillRoute, metres, number, routeText, sentence, show, words } from "./dom.js";
import { ask, on } from "./feed.js";

const LEFT_SHOWN = 6;
const startFields = () => $("starting").querySelector("form").elements;
const between = (from, to) => `${number(from)} to ${number(to)} m`;
let offered = [], mode;

const progress = async () => (await ask("/routes")).json();

function driveButton(route, { start_m, end_m, reason }) {
  const button = element("button", reason, `${words(reason)}: ${between(start_m, end_m)}`);
  button.disabled = $("start").hidden || $("start").disabled;
  button.addEventListener("click", () => {
    $("start").click();
    fillRoute(startFields(), { ...route, start_m });
  });
  return button;
}

function laneCard({ route, end_m, length_m, done_m, pending_m, left }) {
  const share = (m) => 100 * (m - route.start_m) / (end_m - route.start_m);
  const bar = element("div", "lane-bar", ...left.map(({ start_m, end_m, reason }) => {
    const part = element("i", reason);
    Object.assign(part.style, { left: `${share(start_m)}%`, right: `${100 - share(end_m)}%` });
    return part;
  }));
  const done = left.length ? `${number(done_m)} of ${metres(length_m)} done` : "Done";
  const facts = [between(route.start_m, end_m), done, pending_m && `${metres(pending_m)} pending`];
  const more = left.length > LEFT_SHOWN ? `and ${left.length - LEFT_SHOWN} more` : "";
  return element("li", "card",
    element("h2", "", element("b", "", routeText(route)), element("span", "", facts.filter(Boolean).join(" · "))),
    bar, element("div", "left", ...left.slice(0, LEFT_SHOWN).map((each) => driveButton(route, each)), more));
}

async function showRoutes() {
  if (document.body.dataset.view !== "routes") return;
  try {
    const { lanes, uncounted } = await progress(), open = lanes.filter((lane) => lane.left.length);
    const leftM = open.reduce((sum, lane) => sum + lane.length_m - lane.done_m, 0);
    show("routes-left", !lanes.length ? "There is no route list. Import one with: crackline routes import FILE"
      : open.length ? `${metres(leftM)} left, on ${open.length} of ${lanes.length} lanes` : "Every lane is done");
    $("lanes").replaceChildren(...uncounted.map((reason) => element("li", "error", `Not counted: ${reason}`)),
      ...[...open, ...lanes.filter((lane) => !lane.left.length)].map(laneCard));
  } catch (error) {
    show("routes-left", sentence(error.message));
  }
}

async function offerRoutes() {
  const { lanes } = await progress();
  offered = lanes.flatMap(({ route, left }) => left.slice(0, LEFT_SHOWN).map((each) => ({ ...each, route })));
  $("listed").replaceChildren(new Option("Choose, or type below"), ...offered.map(({ route, start_m, end_m, reason }) =>
    new Option(`${routeText(route)} · ${reason} ${between(start_m, end_m)}`)));
  $("listed").parentElement.hidden = !offered.length;
}

$("start").addEventListener("click", () => offerRoutes().catch((error) => show("start-error", sentence(error.message))));
$("listed").addEventListener("change", ({ target }) => {
  const chosen = offered[target.selectedIndex - 1];
  if (chosen) fillRoute(startFields(), { ...chosen.route, start_m: chosen.start_m });
});
on("view", showRoutes);
on("status", (status) => mode !== (mode = status?.mode) && showRoutes());

// Start, pause, stop and the event keys, by touch and by keyboard.

import { $, element, failed, fillRoute, isShortcut, routeIn, sentence, toast, words } from "./dom.js";
import { command, feed, on } from "./feed.js";

const SHORTCUTS = { F2: "start", F3: "pause", F4: "stop", F8: "note" };
const keys = new Map();
let keysShown = "", touchedMs = 0;

export const send = (...order) => command(...order).then(toast, failed);

async function keyEvent({ kind, stretch }, timeStamp) {
  const detail = $("note").value;
  // The edge is what the operator saw on the key, so a double press cannot undo itself.
  const edge = stretch ? (feed.status.progress?.stretches.includes(kind) ? "end" : "start") : null;
  try {
    toast(await command("key", { kind, detail, edge }, timeStamp));
    if ($("note").value === detail) $("note").value = "";
  } catch (error) {
    failed(error);
  }
}

function showKeys(definitions) {
  if (keysShown === (keysShown = JSON.stringify(definitions))) return;
  keys.clear();
  $("keys").replaceChildren(...definitions.map((key) => {
    const button = element("button", "", element("kbd", "", key.key), words(key.kind));
    button.addEventListener("pointerdown", (event) => { touchedMs = event.timeStamp; });
    button.addEventListener("click", (event) => keyEvent(key, event.detail ? touchedMs : event.timeStamp));
    keys.set(key.key, { ...key, button });
    return button;
  }));
}

on("status", (status) => {
  const running = ["surveying", "paused"].includes(status?.mode);
  if (status) showKeys(status.keys);
  for (const { kind, stretch, button } of keys.values()) {
    button.disabled = !running;
    if (stretch) button.setAttribute("aria-pressed", Boolean(status?.progress?.stretches.includes(kind)));
  }
  $("note").disabled = !running;
  $("pause").hidden = $("stop").hidden = !running;
  $("pause").lastChild.textContent = status?.mode === "paused" ? "Resume" : "Pause";
  $("start").hidden = running;
  $("start").disabled = !status?.takes_orders || !["idle", "set_up"].includes(status.mode);
});

$("start").addEventListener("click", () => {
  fillRoute($("starting").querySelector("form").elements, feed.status.route);
  $("start-error").textContent = "";
  $("starting").showModal();
});

$("starting").addEventListener("submit", async (event) => {
  event.preventDefault();
  const button = event.target.lastElementChild;
  button.disabled = true;
  try {
    toast(await command("start", { route: routeIn(event.target.elements) }));
    $("starting").close();
    location.hash = "live";
  } catch (error) {
    $("start-error").textContent = sentence(error.message);
  }
  button.disabled = false;
});

$("pause").addEventListener("click", () => send("pause", { paused: feed.status?.mode !== "paused" }));
$("stop").addEventListener("click", () => $("stopping").showModal());
$("stopping").addEventListener("submit", (event) => {
  event.preventDefault();
  $("stopping").close();
  send("stop");
});
for (const button of document.querySelectorAll("[data-cancel]")) {
  button.addEventListener("click", () => button.closest("dialog").close());
}
$("note").addEventListener("focus", () => toast("Type, press Enter, then key the event."));
$("note").addEventListener("keydown", (event) => {
  if (event.key === "Escape") $("note").value = "";
  if (["Enter", "Escape"].includes(event.key)) $("note").blur();
  if (event.key === "Escape") event.stopPropagation();
});

addEventListener("keydown", (event) => {
  const button = $(SHORTCUTS[event.key]), key = keys.get(event.key.toLowerCase());
  if (button) event.preventDefault();
  if (event.repeat || document.querySelector("dialog[open]")) return;
  if (button === $("note")) button.focus();
  else if (button && !button.hidden) button.click();
  else if (key && !key.button.disabled && isShortcut(event)) keyEvent(key, event.timeStamp);
});

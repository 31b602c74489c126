// The words of the review page: the list of surveys, a survey's totals, and what is chosen.

import { $, SEVERITIES, between, element, localTime, metres, number, routeText, showFacts, squareMetres, words } from "./dom.js";
import { AREAS, LINES, NAMES, choiceOf, editable, optionsOf, showLegend } from "./kinds.js";

const TOTALS = { sealed: "Sealed", joint: "Joints", pattern: "Pattern areas", patch: "Patches", cover: "Covers", pothole: "Potholes" };

function featureTotals({ features, length_m_by_kind: lengths, area_m2_by_kind: areas }) {
  return Object.fromEntries(Object.entries(TOTALS).map(([kind, name]) => [name, features[kind]
    && `${number(features[kind])} · ${kind in AREAS ? `${number(areas[kind], 1)} m²` : `${number(lengths[kind], 1)} m`}`]));
}

export function titleOf({ name, route, started_utc, ends_m, problem }) {
  if (problem) return `UNREADABLE · ${name}`;
  return [routeText(route, 30), between(...ends_m), localTime(started_utc), name].filter(Boolean).join(" · ");
}

export function showTotals({ summary, strip }, ruler) {
  const { route } = summary, endsM = [strip.first_line, strip.first_line + strip.lines].map(ruler.chainageM);
  showFacts("totals", {
    Route: route.name, Lane: routeText({ ...route, name: "" }), Start: metres(endsM[0]), End: metres(endsM[1]),
    Source: summary.simulated ? "SIMULATED" : "",
    State: summary.outcome === "complete" ? "" : words(summary.outcome === "open" ? "unfinished" : summary.outcome),
    Distance: metres(summary.distance_m), Inspected: metres(summary.inspected_m), Pending: metres(summary.pending_m),
    Unseen: summary.unseen_m2 && squareMetres(summary.unseen_m2), Lost: metres(summary.gap_m),
    Cracks: number(summary.cracks), "Their length": `${number(summary.crack_length_m, 1)} m`,
    Rejected: number(summary.rejected_cracks), Drawn: summary.drawn_cracks && number(summary.drawn_cracks),
    ...featureTotals(summary), Concrete: summary.recognised_concrete_m && metres(summary.recognised_concrete_m),
    Excluded: summary.excluded_m && metres(summary.excluded_m),
  });
}

// A class that was looked for nowhere is in the legend only once a reviewer has drawn one.
export function showClasses({ summary, geometry }) {
  const unassessed = Object.entries(summary.not_assessed_m_by_kind).filter(([, lengthM]) => lengthM > 0);
  const missing = Object.fromEntries(unassessed.map(([kind, lengthM]) => [kind, lengthM < summary.inspected_m ? lengthM : null]));
  showLegend($("review-legend"), geometry, editable(NAMES).filter((kind) => summary.features[kind] || (kind !== "crack" && missing[kind] !== null)), missing);
}

function factsOf(chosen, ruler) {
  const [from, to] = [chosen.start_line, chosen.end_line].map((line) => `${number(ruler.chainageM(line), 2)} m`);
  const [measure, unit] = chosen.kind in AREAS ? ["Area", "m²"] : ["Length", "m"];
  return {
    From: from, To: to, [measure]: `${number(chosen.size, 2)} ${unit}`,
    "Rejected part": chosen.rejected_size && `${number(chosen.rejected_size, 2)} ${unit} more`,
    Width: chosen.width_mm && `${number(chosen.width_mm, 1)} mm, up to ${number(chosen.max_width_mm, 1)}`,
    Severity: !chosen.rejected && chosen.severity !== null && words(SEVERITIES[chosen.severity]),
    State: chosen.rejected && "Rejected",
  };
}

export function showChosen(chosen, ruler) {
  showFacts("chosen-facts", chosen ? factsOf(chosen, ruler) : { "Touch a line or an area.": " " });
  const action = chosen?.rejected ? "Restore it" : chosen?.drawn ? "Erase the drawing" : "Reject as false";
  $("reject").replaceChildren(element("kbd", "", "Del"), action);
  $("reject").disabled = $("kind").disabled = !chosen;
  $("kind").replaceChildren(...chosen ? optionsOf(chosen.kind in AREAS ? AREAS : LINES) : [new Option("Class")]);
  if (chosen) $("kind").value = choiceOf(chosen);
  Object.assign($("crack-type"), { value: chosen?.type ?? "", disabled: !chosen?.type, hidden: chosen?.kind !== "crack" });
}

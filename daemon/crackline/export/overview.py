"""The front page of a delivery of several lanes, each of which has a report of its own."""

from dataclasses import dataclass
from pathlib import Path

from crackline.export.findings import Findings
from crackline.export.report import render
from crackline.export.units import Wording
from crackline.rating.figures import Indices, Sums
from crackline.rating.listed import RouteList
from crackline.rating.quality import Quality
from crackline.road import Route
from crackline.survey.reader import Summary


@dataclass(frozen=True)
class Delivered:
    """What is kept of a lane's findings once its surveys are closed."""

    route: Route
    listed_as: Route
    report: str
    ends_m: list[float]
    surveys: int
    summary: Summary
    total: Sums
    overall: Indices
    qualities: list[tuple[str, Quality]]
    headline: str
    warnings: list[str]

    @classmethod
    def of(cls, findings: Findings, report: str) -> "Delivered":
        run = findings.run
        return cls(
            run.route,
            run.listed.route,
            report,
            run.chainage.at(run.ends_mm).tolist(),
            len(run.runs),
            run.summary,
            findings.sums.pooled(),
            findings.pooled()[1],
            findings.qualities,
            findings.headline,
            findings.warnings,
        )


def write_overview(
    path: Path, lanes: list[Delivered], routes: RouteList, warnings: list[str], say: Wording
) -> None:
    delivered = {lane.listed_as for lane in lanes}
    render(
        path,
        "overview.html",
        lanes=lanes,
        warnings=warnings,
        absent=[lane.route for lane in routes if lane.route not in delivered],
        qualities=[each for lane in lanes for each in lane.qualities],
        crack_m=sum(lane.total.lane_crack_m[0] for lane in lanes),
        say=say,
    )

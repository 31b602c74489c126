"""What an export found, in the form that the report and the command's last words draw on."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from crackline.core.arrays import ratio
from crackline.core.road import UNSEEN_CAUSES, Kind, stretch_and_edge
from crackline.core.terminal import counted
from crackline.export.pci import PciFindings
from crackline.export.reviews import Reviewed, reviewed
from crackline.export.units import Table, Wording
from crackline.rating.coverage import EXCLUDED
from crackline.rating.indices import RATINGS, Indices, Sums
from crackline.rating.rated_lane import RatedLane, Run
from crackline.redrives.route_progress import MIN_LEFT_M
from crackline.redrives.seams import apart_m, seams_of
from crackline.redrives.stitching import NOT_DRIVEN
from crackline.review.quality_sample import Quality, quality_of
from crackline_kernels.array import Array

NOTABLE_PERCENT = 5
WORST_LISTED = 10
AFFECT_FIGURES: tuple[Kind, ...] = (
    "sealed",
    "joint",
    "pattern",
    "patch",
    "cover",
    "verge",
    "concrete",
)
MAX_SEAM_M = 30  # More than two poor fixes would explain.


@dataclass(frozen=True)
class WorstSection:
    id: int
    name: str  # The agency's.
    lane: str
    start_m: float
    end_m: float
    latitude: float
    longitude: float
    rating: int
    hpms_percent: float
    psci: float
    crack_m: float
    mean_width_mm: float
    pattern_m2: float
    sealed_m: float
    finest_crack_mm: float
    badness: tuple[float, float]  # HPMS cracking percent, unrounded, and then density.

    @property
    def title(self) -> str:
        return f"{self.id} ({self.name})" if self.name else str(self.id)

    @property
    def located(self) -> bool:
        return bool(np.isfinite(self.latitude))


@dataclass(frozen=True)
class RatedSections:
    """All that a strip chart or a crack map needs."""

    run: RatedLane
    edges_mm: Array
    sums: Sums

    @property
    def say(self) -> Wording:
        return Wording(self.run.settings.units)

    @cached_property
    def indices(self) -> Indices:
        return Indices.of(self.sums, self.run.settings)

    @cached_property
    def by_rating_m(self) -> Array:
        """Each section's length, in the column of its rating."""
        rated_as = self.indices.rating[:, None] == np.arange(len(RATINGS))
        return np.asarray(rated_as * self.sums.length_m[:, None])

    def pooled(self, every: int | None = None) -> tuple[Sums, Indices]:
        """Pool the sections that have a rating: all, or so many at a time where most have one."""
        rated = self.indices.rated
        if every:
            pool = np.arange(len(rated)) // every
            rated = rated & (np.bincount(pool, rated) >= np.bincount(pool) / 2)[pool]
        sums = self.sums.pooled(every, rated)
        return sums, Indices.of(sums, self.run.settings)


@dataclass(frozen=True)
class LaneFindings(RatedSections):
    first_section: int  # Its `id` in the delivery, which numbers every lane's sections in turn.
    cracks: int  # Connected networks, as `status` counts them.
    crack_rows: int
    events: Table
    by_agency: bool  # Whether the sections have the agency's limits.
    pci: PciFindings
    sealing_m: Array  # By section and band of width.

    @cached_property
    def qualities(self) -> list[tuple[str, Quality]]:
        return [(run.name, quality) for run in self.run.runs if (quality := quality_of(run))]

    @cached_property
    def reviewed(self) -> Reviewed:
        return reviewed(self.run)

    @property
    def title(self) -> str:
        return self.run.route.title or "Unnamed route"

    @property
    def driven_m(self) -> float:
        summary = self.run.summary
        return summary.distance_m - summary.gap_m_by_cause.get(NOT_DRIVEN, 0)

    def _worst_section(self, number: int, badness: tuple[float, float]) -> WorstSection:
        run, sums, indices = self.run, self.sums[number : number + 1], self.indices
        ends_mm = self.edges_mm[number : number + 2]
        start_m, end_m = run.chainage.at(ends_mm).tolist()
        latitude, longitude = run.locate(ends_mm)[0, :2].tolist()
        return WorstSection(
            self.first_section + number,
            run.listed.names_at(np.array([(start_m + end_m) / 2]))[0],
            self.title,
            start_m,
            end_m,
            latitude,
            longitude,
            indices.rating[number],
            indices.hpms_percent[number],
            indices.psci[number],
            sums.lane_crack_m[0],
            sums.by()[1][0],
            sums.pattern_m2[0],
            sums.amount_of("sealed")[0],
            sums.finest_crack_mm[0],
            badness,
        )

    @cached_property
    def worst(self) -> list[WorstSection]:
        """The worst of the rated sections that have cracks, open or sealed."""
        percent, density = self.indices.hpms_unrounded_percent.round(2), self.indices.density_m_m2
        order = np.lexsort([-density, -percent])
        cracked = self.indices.rated & (
            (density > 0) | (percent > 0) | (self.sums.amount_of("sealed") > 0)
        )
        numbers = order[cracked[order]][:WORST_LISTED].tolist()
        return [self._worst_section(n, (percent[n], density[n])) for n in numbers]

    def listed_sealing(self, most: int) -> list[tuple[str, Array]]:
        """Return the lengths to seal in each of the agency's sections, if there are so few."""
        if not self.by_agency or len(self.sums) > most:
            return []
        edges_m = self.run.chainage.at(self.edges_mm)
        names = self.run.listed.names_at((edges_m[:-1] + edges_m[1:]) / 2)
        lengths_m = np.where(self.sums.seen_m2[:, None] > 0, self.sealing_m, np.nan)
        return [(name or str(self.first_section + n), lengths_m[n]) for n, name in enumerate(names)]

    @cached_property
    def replaced_m(self) -> dict[Run, float]:
        """How much of each run's road that was fit to rate gives way to other runs'."""
        replaced_m = {}
        for run in self.run.offered:
            own = [(part.start_mm, part.stop_mm) for part in self.run.parts if part.run is run]
            rest = run.coverage.setting_aside(np.reshape(own, (-1, 2)), EXCLUDED)
            replaced_m[run] = rest.rated_m
        return replaced_m

    def _mostly_replaced(self) -> list[str]:
        say = self.say
        return [
            f"Other runs replace {say.distance(replaced_m)} of the "
            f"{say.distance(run.coverage.rated_m)} that {run.name} inspected, so its cracks there "
            f"are left out; it has {say.amount(run.summary.crack_length_m, 'length')} in all. "
            "If the runs lie side by side, give each its own lane with `crackline edit`."
            for run, replaced_m in self.replaced_m.items()
            if replaced_m > run.coverage.rated_m / 2
        ]

    @property
    def headline(self) -> str:
        say, summary = self.say, self.run.summary
        cracking = f"{say.amount(self.sums.all_crack_m.sum(), 'length')} of cracking in all"
        if sealed_m := self.sums.sealed_m.sum():
            cracking += f"; the lane also has {say.amount(sealed_m, 'length')} that is sealed"
        return (
            f"{say.distance(self.driven_m)} in {counted(len(self.sums), 'section')}, "
            f"{self.indices.rated.sum():,} of them rated; "
            f"{cracking if summary.inspected_m else 'none of it was inspected'}"
        ).replace("\xa0", " ")

    @cached_property
    def warnings(self) -> list[str]:
        """What a reader must know before relying on the figures."""
        say, summary, run = self.say, self.run.summary, self.run
        unapplied = sum(bool(post.problem) for post in run.chainage.posts)
        unclosed = ", ".join(each.kind for each in run.stretches if not each.closed)
        unopened = sum(stretch_and_edge(event.kind)[1] == "end" for event in run.remarks)
        total = self.sums.pooled()
        off_image_percent, unseen_percent = (
            100 * float(ratio(m2.sum(), total.rated_lane_m2[0]))
            for m2 in (total.off_image_m2, total.unseen_m2)
        )
        unseen_cause = UNSEEN_CAUSES[total.unseen_m2[0].sum(axis=1).argmax()]
        driven_m = np.diff(run.listed.limits_m.clip(*np.sort(run.chainage.at(run.ends_mm)))).sum()
        undriven_m = run.listed.length_m - driven_m
        seam_m = np.nanmax([0, *(apart_m(*seam) for seam in seams_of(run.parts))])
        located = any(each.locator for each in run.runs)
        unused = ", ".join(each.name for each in run.offered if each not in run.runs)
        undated = ", ".join(each.name for each in run.runs if not each.driven_utc)
        recognised = sum(s.stop_line - s.first_line for s in run.stretches if s.recognised)
        recognised_m = recognised * run.along_mm / 1000
        unassessed = ", ".join(kind for kind in AFFECT_FIGURES if total.unassessed(kind)[0])
        replaced, off_m = self.reviewed.replaced, np.diff(run.off_route_mm).sum() / 1000
        warnings = {
            "This survey is simulated. It describes no real road.": summary.simulated,
            "None of this road was inspected. That no cracks are listed says nothing of it.": (
                not summary.inspected_m
            ),
            "This survey is unfinished: it is still running, or was cut short.": (
                summary.outcome == "open"
            ),
            f"{say.distance(summary.pending_m)} is pending: recorded, but not yet inspected. "
            "It counts as missing data.": summary.pending_m,
            f"The length of {say.distance(summary.estimated_m)} of gaps is estimated, "
            "so chainage is less certain from there to the next reference post.": (
                summary.estimated_m
            ),
            f"Reference posts that could not be applied: {unapplied}. See the events.": unapplied,
            f"Keyed but never closed, so running to the survey's end: {unclosed}.": unclosed,
            f"Ends of stretches keyed without a start: {unopened}. See the events.": unopened,
            f"{off_image_percent:.0f}% of the lane lay outside the image, and is missing data. "
            "Check the lane in rating.zones.": off_image_percent >= NOTABLE_PERCENT,
            f"{unseen_percent:.0f}% of the lane was unseen, mostly {unseen_cause}, "
            "and is missing data. See unseen.csv.": unseen_percent >= NOTABLE_PERCENT,
            "It has no route, and does not follow any line of the centreline, so it is not placed "
            "on one.": located and not run.route.name and run.runs[0].has_centreline,
            f"{say.distance(off_m)} is off the centreline of {run.route.name}, so it has no route, "
            "chainage or rating; see stretches.csv. If it is another road, replay it by itself "
            "with --from and --to.": off_m,
            f"Not assessed on some or all of this road, so not known to be absent: {unassessed}. "
            "`crackline reprocess` inspects a recording again.": unassessed,
            f"{say.distance(recognised_m)} is recognised as concrete, and is not rated. If it is "
            "asphalt, add that stretch with `crackline edit`.": recognised_m,
            f"The date of the drive is not known for {undated}. Give it with "
            "`crackline edit SURVEY --date YYYY-MM-DD`.": undated,
            "There are no GNSS positions, so the map layers have no geometry.": not located,
            f"{say.distance(undriven_m)} of the listed lane lies beyond what was driven.": (
                undriven_m >= MIN_LEFT_M and not run.listed.segments  # A centreline is no contract.
            ),
            f"Where two runs meet, GNSS puts them {say.distance(seam_m)} apart. "
            "The route or the chainage of one may be wrong.": seam_m > MAX_SEAM_M,
            f"Not used, because other runs replace all of their road: {unused}.": unused,
            **dict.fromkeys(self._mostly_replaced(), True),
            f"Edits to cracks on road that another run replaces: {replaced}. "
            "They do not hold there, so review that run too.": replaced,
            "Its runs were inspected with different models; the report names the main one's.": (
                len({each.started.model_sha256 for each in run.runs}) > 1
            ),
        }
        return [text.replace("\xa0", " ") for text, holds in warnings.items() if holds]

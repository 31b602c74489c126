"""The road's picture at any lines of a survey: from its recording, or from its source's images."""

from functools import lru_cache
from pathlib import Path

import numpy as np

from crackline.core.errors import encodable
from crackline.core.road import Frame, Gap, runs
from crackline.images import GreyReader
from crackline.images.strip import ImageStrip
from crackline.recording.scan import CACHED_FRAMES, Excerpt, Scan
from crackline.survey import Database
from crackline.survey.frames import locations_on
from crackline.survey.reader import joined
from crackline.survey.verdicts import inspected_on


class RoadPictures:
    """Keep one for a survey: it holds the last few frames that it decoded."""

    def __init__(self, survey: Path) -> None:
        self._scan, self._strip = Scan(survey), ImageStrip.of_survey(survey)
        self._reader, self._read = GreyReader(), lru_cache(CACHED_FRAMES)(ImageStrip.read)

    def _strip_for(self, excerpt: Excerpt) -> ImageStrip | None:
        recorded = excerpt.locations and not self._scan.missing_segment(excerpt)
        return None if recorded else self._strip

    def may_show(self, database: Database, lines: range) -> bool:
        """Return whether any of these lines was recorded, or came from images."""
        return bool(self._strip or locations_on(database, lines))

    def frame(self, database: Database, lines: range) -> Frame:
        """Return these lines, as detection got them. Those without a picture are black gaps."""
        excerpt = Excerpt.of(database, lines, 0)
        if not (strip := self._strip_for(excerpt)):
            return self._scan.frame(database, lines)
        pixels, absent = np.zeros((len(lines), strip.width_px), np.uint8), np.ones(len(lines), bool)
        for row in strip.rows_on(lines):
            if strip.first_lost(row.span):  # That is not cached, since it may be put back.
                continue
            if (image := self._read(strip, row, self._reader)[0]) is not None:
                top = row.first_line - lines.start
                part = image[max(-top, 0) : len(lines) - top]
                own = slice(max(top, 0), max(top, 0) + len(part))
                pixels[own], absent[own] = part, False
        gaps = (Gap(lines.start + a, b - a, "not_recorded") for a, b in runs(absent).tolist())
        return Frame(lines.start, len(lines), pixels, 0, tuple(gaps))

    def lost_images(self, database: Database, lines: range) -> str:
        """Say so if source images that these lines need cannot be found. Nothing is decoded."""
        strip = self._strip_for(Excerpt.of(database, lines, 0))
        error = strip.first_lost(lines) if strip else None
        return encodable(str(error)) if error else ""

    def are_whole(self, database: Database, lines: range) -> bool:
        """Return whether all that was inspected of these lines has its picture."""
        excerpt = Excerpt.of(database, lines, 0)
        if self._strip_for(excerpt):
            return not self.lost_images(database, lines)
        recorded = joined(excerpt.locations)
        return not self._scan.missing_segment(excerpt) and all(
            any(r.start <= each.start and each.stop <= r.stop for r in recorded)
            for each in inspected_on(database, lines)
        )

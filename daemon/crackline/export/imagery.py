"""The road's picture on any stretch of a lane, true to scale, whichever runs it comes from."""

import base64
from dataclasses import dataclass

import cv2
import numpy as np
from markupsafe import Markup

from crackline.core.calibration import Calibration
from crackline.core.errors import CracklineError
from crackline.export import svg
from crackline.rating.rated_lane import RatedLane, Run
from crackline.recording.pictures import RoadPictures
from crackline.survey.reader import scale_of
from crackline_kernels.array import Array

JPEG_QUALITY = 72
GREY, CONTRAST, MAX_GAIN = 140, 36, 2  # The level and deviation that a picture is shown with.
LAMP_SHARE = 0.04  # Light that changes across more of the picture than this is evened out.
SAMPLED_ROWS = 200  # Enough to judge the light by.


@dataclass(frozen=True)
class Picture:
    """Rows follow each other along the road. Those that are not `known` have no picture."""

    pixels: Array
    known: Array

    def resized(self, along_px: int, across_px: int) -> "Picture":
        pixels = cv2.resize(self.pixels, (across_px, along_px), interpolation=cv2.INTER_AREA)
        rows = np.linspace(0, len(self.known) - 1, along_px).astype(int)
        return Picture(pixels, self.known[rows])

    def jpeg(self) -> bytes:
        """Even out the light, and turn it to lie as the crack maps do."""
        usual = self.pixels[self.known] if self.known.any() else self.pixels
        usual = usual[:: len(usual) // SAMPLED_ROWS + 1]
        levels, blur_px = np.median(usual, axis=0, keepdims=True), LAMP_SHARE * usual.shape[1]
        lamp = cv2.GaussianBlur(levels.clip(1), (0, 1), blur_px, borderType=cv2.BORDER_REPLICATE)
        gain = float(min(CONTRAST / max((usual / lamp).std(), 0.01), MAX_GAIN * GREY))
        shown = (self.pixels * (gain / lamp).astype(np.float32) + (GREY - gain)).clip(0, 255)
        shown[~self.known] = 255
        quality = (cv2.IMWRITE_JPEG_QUALITY, JPEG_QUALITY)
        return cv2.imencode(".jpg", cv2.transpose(shown.astype(np.uint8)), quality)[1].tobytes()

    def image(self) -> Markup:
        address = f"data:image/jpeg;base64,{base64.b64encode(self.jpeg()).decode()}"
        return svg.tag("image", href=address, width=len(self.pixels), height=self.pixels.shape[1])


class _RunImagery:
    def __init__(self, run: Run) -> None:
        self._run, self._source = run, RoadPictures(run.folder)
        calibration = Calibration.stored(run.started.calibration_json, run.name)
        self._scale = calibration.scale(scale_of(run.database))

    def picture(self, ends_mm: Array, along_px: int, x_mm: Array) -> Picture | None:
        """Return a stretch with a column at each of these evenly spaced places, if it has one."""
        database, (first, stop) = self._run.database, np.rint(ends_mm / self._run.along_mm)
        lines = range(int(first), int(max(stop, first + 1)))
        if not self._source.may_show(database, lines):
            return None
        if lost := self._source.lost_images(database, lines):
            raise CracklineError(lost)
        frame, known = self._source.frame(database, lines), np.ones(len(lines), bool)
        for gap in frame.gaps:
            known[gap.first_line - lines.start :][: gap.lines] = False
        if not known.any():
            return None
        width_px = frame.pixels.shape[1]
        across_px = max(round(width_px * self._scale.across_mm / (2 * x_mm[0])), 1)
        sized = Picture(frame.pixels, known).resized(along_px, across_px)
        columns = ((self._scale.to_columns(x_mm) + 0.5) * across_px / width_px).astype(int)
        return Picture(sized.pixels.take(columns, axis=1, mode="clip"), sized.known)


class Imagery:
    def __init__(self, rated_lane: RatedLane) -> None:
        self._rated_lane, self._runs = rated_lane, dict[Run, _RunImagery]()
        self.problem = ""  # The first reason why a picture that should exist could not be read.

    @property
    def mm_per_px(self) -> float:
        """The finest scale that any of its runs has."""
        return min(scale_of(run.database).across_mm for run in self._rated_lane.runs)

    def picture(self, ends_mm: Array, mm_per_px: float) -> Picture | None:
        """Return None if no part of the stretch has one."""
        sides_mm = np.ptp(ends_mm), self._rated_lane.lane.scanned_mm
        along_px, across_px = (max(round(mm / mm_per_px), 1) for mm in sides_mm)
        x_mm = (np.arange(across_px) + 0.5) * sides_mm[1] / across_px
        whole = Picture(np.zeros((along_px, across_px), np.uint8), np.zeros(along_px, bool))
        for part in self._rated_lane.parts:
            own_mm = (ends_mm - part.shift_mm).clip(part.start_mm, part.stop_mm)
            shares = ((own_mm + part.shift_mm - ends_mm[0]) / sides_mm[0]).clip(0, 1)
            top, end = np.rint(along_px * shares).astype(int).tolist()
            if top < end and (own := self._of_run(part.run, own_mm, end - top, x_mm)):
                whole.pixels[top:end], whole.known[top:end] = own.pixels, own.known
        return whole if whole.known.any() else None

    def _of_run(self, run: Run, ends_mm: Array, along_px: int, x_mm: Array) -> Picture | None:
        try:
            if run not in self._runs:
                self._runs[run] = _RunImagery(run)
            return self._runs[run].picture(ends_mm, along_px, x_mm)
        except (CracklineError, OSError, ValueError) as error:
            self.problem = self.problem or str(error)
            return None

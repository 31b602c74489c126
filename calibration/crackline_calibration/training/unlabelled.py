"""Adapts the close view to a camera, from surveys that nobody has labelled.

Road where the model finds nothing is taken as sound, and the sampler draws cracks on it.
"""

from functools import partial
from pathlib import Path

import cv2
import numpy as np

from crackline.core.drawing import fragment_mask
from crackline.core.errors import CracklineError
from crackline.core.road import Frame
from crackline.detection.backend import choose_backend
from crackline.detection.detector import Detector
from crackline.detection.settings import DetectionSettings
from crackline.survey.database import reading
from crackline_calibration.labels import Labelled, Picture
from crackline_calibration.labels.prelabels import Sampled, sample_frames
from crackline_calibration.labels.recorded import ROAD_SCALE
from crackline_calibration.training.generated import roads
from crackline_calibration.training.sets import TrainingSet

STEPS = 300  # Few, since any crack that the model missed is being learnt as sound road.
FRAMES, GENERATED_PER_FRAME = 20, 25
CLEAR_MM = 48  # A crack often runs on beyond what was found of it.


def _sound_road(frame: Sampled, detector: Detector) -> Picture:
    with reading(frame.road.survey) as database:
        view = frame.road.view(database, frame.lines)
    if view is None:
        raise CracklineError(f"{frame.road.survey} is damaged at line {frame.lines.start}")
    found = detector.inspect(Frame(0, len(view.grey), view.grey))
    lines = fragment_mask(found.fragments + found.sealed, ROAD_SCALE, view.grey.shape)
    near = cv2.dilate(lines, np.ones((2 * CLEAR_MM + 1,) * 2, np.uint8))
    return Picture(view.grey, np.zeros_like(view.real), view.real & (near == 0))


def unlabelled_sets(
    surveys: list[Path], settings: DetectionSettings, excluded: tuple[str, ...]
) -> list[TrainingSet]:
    """Return the surveys' sound road, and generated cracks that keep the model from forgetting."""
    frames = sample_frames(surveys, FRAMES, 0, excluded)
    # The stored cracks may be another model's, whose terms would then reach this one.
    detector = choose_backend(settings).detector(ROAD_SCALE)
    sound = [
        Labelled(each.road.name, each.road.name, partial(_sound_road, each, detector))
        for each in frames
    ]
    generated = roads.close_set(GENERATED_PER_FRAME * len(frames))
    return [TrainingSet(items, ROAD_SCALE) for items in (sound, generated)]

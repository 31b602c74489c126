"""The edits that the review page asks for."""

from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from crackline.monitor.review import Review
from crackline.rating.events import refuse_as_point
from crackline.rating.listed import RouteList
from crackline.rating.quality import draw_sample
from crackline.rating.run import Run
from crackline.survey import editing, rejections
from crackline.survey.database import reading
from crackline.survey.edits import AddEvent, Check, Correction, Text
from crackline.survey.settings import CrackType, RatingSettings
from crackline_kernels.array import Array

_Place = Annotated[float, msgspec.Meta(gt=-(2**40), lt=2**40)]
Points = Annotated[list[tuple[_Place, _Place]], msgspec.Meta(min_length=1)]  # Line and column.


class _Correct(msgspec.Struct, tag="correct"):
    edits: list[Correction | Check]
    note: Text = ""


class _Undo(msgspec.Struct, tag="undo"):
    """Without an `edit`, the latest."""

    edit: int | None = None


class _Retype(msgspec.Struct, tag="retype"):
    crack: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    crack_type: CrackType


class _Draw(msgspec.Struct, tag="draw"):
    points: Points
    width_mm: float


class _RejectArea(msgspec.Struct, tag="reject_area"):
    points: Points


class _Sample(msgspec.Struct, tag="sample"):
    size: int
    seed: int


Amendment = _Correct | _Undo | _Retype | _Draw | _RejectArea | _Sample


def amend(survey: Path, amendment: Amendment, rating: RatingSettings, routes: RouteList) -> None:
    def in_mm(points: Points) -> Array:
        with reading(survey) as database:
            return Review(survey, database, rating, routes).to_mm(np.array(points))

    if isinstance(amendment, _Retype):
        rejections.set_type(survey, amendment.crack, amendment.crack_type)
    elif isinstance(amendment, _Draw):
        rejections.draw_crack(survey, in_mm(amendment.points), amendment.width_mm)
    elif isinstance(amendment, _RejectArea):
        rejections.reject_area(survey, in_mm(amendment.points))
    else:
        with editing.editing(survey) as database:
            if isinstance(amendment, _Undo):
                editing.undo(database, amendment.edit)
            elif isinstance(amendment, _Sample):
                run = Run(database, rating, survey, routes)
                editing.record(database, draw_sample(run, amendment.size, amendment.seed))
            else:
                for edit in amendment.edits:
                    if isinstance(edit, AddEvent):
                        refuse_as_point(edit.kind, rating.excluded)
                    editing.record(database, edit, amendment.note)

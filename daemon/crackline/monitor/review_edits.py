"""The edits that the review page asks for."""

from pathlib import Path
from typing import Annotated

import msgspec
import numpy as np

from crackline.core.errors import CracklineError
from crackline.core.road import AreaKind, Kind, LineKind
from crackline.monitor.review import Review
from crackline.rating.rated_lane import Run
from crackline.recording.pictures import RoadPictures
from crackline.review.event_kinds import refuse_unknown
from crackline.review.quality_sample import draw_sample
from crackline.routes.listed_lanes import RouteList
from crackline.survey import Database, editing, rejections
from crackline.survey.database import reading
from crackline.survey.edits import (
    EDITABLE_KINDS,
    AddEvent,
    CheckSection,
    Correction,
    Severity,
    Text,
    in_words,
)
from crackline.survey.rating_settings import CrackType, RatingSettings
from crackline_kernels.array import Array

_Place = Annotated[float, msgspec.Meta(gt=-(2**40), lt=2**40)]
_Id = Annotated[int, msgspec.Meta(ge=0, le=2**62)]
Points = list[tuple[_Place, _Place]]  # Line and column.


class _Correct(msgspec.Struct, tag="correct"):
    edits: list[Correction | CheckSection]
    note: Text = ""


class _Undo(msgspec.Struct, tag="undo"):
    """Without an `edit`, the latest."""

    edit: int | None = None


class _Redo(msgspec.Struct, tag="redo"):
    edit: int | None = None


class _Retype(msgspec.Struct, tag="retype"):
    crack: _Id
    crack_type: CrackType


class _SetKind(msgspec.Struct, tag="set_kind"):
    id: _Id
    kind: Kind
    severity: Severity = rejections.MEDIUM


class _DrawLine(msgspec.Struct, tag="draw"):
    points: Points
    width_mm: float
    kind: LineKind = "crack"


class _DrawArea(msgspec.Struct, tag="draw_area"):
    points: Points
    kind: AreaKind
    severity: Severity = rejections.MEDIUM


class _RejectArea(msgspec.Struct, tag="reject_area"):
    """Without a `kind`, whatever is in it."""

    points: Points
    kind: Kind | None = None


class _Sample(msgspec.Struct, tag="sample"):
    size: int
    seed: int


Amendment = (
    _Correct | _Undo | _Redo | _Retype | _SetKind | _DrawLine | _DrawArea | _RejectArea | _Sample
)


def _refuse_unpictured(survey: Path, database: Database, lines: range) -> None:
    """Without its picture, nobody can tell a false crack or a missed one."""
    if not RoadPictures(survey).are_whole(database, lines):
        raise CracklineError("part of this section has no picture, so it cannot be checked")


def _correct(survey: Path, database: Database, asked: _Correct, rating: RatingSettings) -> None:
    for edit in asked.edits:
        if isinstance(edit, AddEvent):
            try:
                refuse_unknown(database, edit.kind, rating.excluded)
            except CracklineError as error:
                raise CracklineError(in_words(str(error))) from error
        if isinstance(edit, CheckSection):
            _refuse_unpictured(survey, database, edit.lines)
        if not editing.changes_nothing(database, edit):
            editing.record(database, edit, asked.note)


def amend(
    survey: Path, amendment: Amendment, rating: RatingSettings, routes: RouteList
) -> int | None:
    """Return the id of what has been given another kind."""

    def in_mm(points: Points) -> Array:
        with reading(survey, check=False) as database:
            return Review(survey, database, rating, routes).to_mm(np.reshape(points, (-1, 2)))

    if isinstance(amendment, _SetKind):
        return rejections.set_kind(survey, amendment.id, amendment.kind, amendment.severity)
    if isinstance(amendment, _Retype):
        rejections.set_type(survey, amendment.crack, amendment.crack_type)
    elif isinstance(amendment, _DrawLine):
        rejections.draw_crack(survey, in_mm(amendment.points), amendment.width_mm, amendment.kind)
    elif isinstance(amendment, _DrawArea):
        rejections.draw_area(survey, in_mm(amendment.points), amendment.kind, amendment.severity)
    elif isinstance(amendment, _RejectArea):
        kinds = (amendment.kind,) if amendment.kind else EDITABLE_KINDS
        rejections.reject_area(survey, in_mm(amendment.points), kinds)
    else:
        with editing.editing(survey) as database:
            if isinstance(amendment, _Undo):
                editing.undo(database, amendment.edit)
            elif isinstance(amendment, _Redo):
                editing.redo(database, amendment.edit)
            elif isinstance(amendment, _Correct):
                _correct(survey, database, amendment, rating)
            else:
                run = Run(database, rating, survey, routes)
                editing.record(database, draw_sample(run, amendment.size, amendment.seed))
    return None

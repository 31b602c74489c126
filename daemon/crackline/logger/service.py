"""Commits each message to the survey, then acknowledges it."""

import sqlite3
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from crackline.bus import Receiver
from crackline.errors import CracklineError
from crackline.messages import (
    Body,
    EventOccurred,
    FixReceived,
    FrameResult,
    SurveyEnded,
    SurveyStarted,
)
from crackline.survey.database import refuse_existing
from crackline.survey.writer import SurveyWriter


class _Logger:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._writer: SurveyWriter | None = None
        self.ended = False

    def handle(self, body: Body) -> None:
        try:
            if isinstance(body, SurveyStarted):
                self._writer = SurveyWriter(self._folder, body)
            elif self._writer and isinstance(body, FrameResult):
                self._writer.add_frame(body)
            elif self._writer and isinstance(body, FixReceived | EventOccurred):
                self._writer.add_note(body.fix if isinstance(body, FixReceived) else body.event)
            elif self._writer and isinstance(body, SurveyEnded):
                self._writer.end(body.outcome)
                self.close()
                self.ended = True
            else:
                raise CracklineError("the logger expects survey_started, frames, then survey_ended")
        except (sqlite3.Error, OSError, OverflowError) as error:
            raise CracklineError(f"cannot write the survey {self._folder}: {error}") from error

    def close(self) -> None:
        writer, self._writer = self._writer, None
        if writer:
            writer.close()


def serve(folder: Path, socket: Path, wanted: Callable[[], bool]) -> None:
    """Log one survey, until it ends or the logger is no longer `wanted`."""
    refuse_existing(folder)
    with closing(Receiver(socket)) as receiver, closing(_Logger(folder)) as logger:
        while not logger.ended and wanted():
            receiver.serve_one(logger.handle)

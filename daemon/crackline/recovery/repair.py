"""Brings a survey's ledger and its recording into agreement after a crash."""

from collections import defaultdict
from collections.abc import Callable
from threading import Event

from crackline.logger.client import OpenSurvey
from crackline.messages import FrameLocated, FrameResult, message_of
from crackline.recording.format import RecordedFrame, segment_numbers, segment_path
from crackline.recording.segment import finish, is_finished, read_entries
from crackline.road import Gap, Location
from crackline.survey.database import is_begun, reading
from crackline.survey.spool import spooled


def _logged_locations(survey: OpenSurvey) -> dict[int, Location]:
    # The spool is read first, since its messages are on their way to the database.
    found = {
        body.first_line: body.location
        for body in spooled(survey.folder)
        if isinstance(body, FrameLocated) or (isinstance(body, FrameResult) and body.location)
    }
    if is_begun(survey.folder):
        with reading(survey.folder) as database:
            for line, *location in database.execute("SELECT * FROM locations"):
                found.setdefault(line, Location(*location))
    return {line: location for line, location in found.items() if location}


def _read_back(survey: OpenSurvey, number: int, logged: dict[int, Location], persist: bool) -> None:
    """Log what a segment holds that the ledger lacks, and the other way about."""
    path, unseen, stop_byte = segment_path(survey.folder, number), set(logged), 0
    for entry in filter(None, read_entries(path, persist=persist)):
        frame, stop_byte = entry.message, entry.stop_byte
        if not isinstance(frame, RecordedFrame):
            survey.send(message_of(frame))
            continue
        first, location = frame.first_line, Location(number, entry.start_byte, stop_byte)
        unseen.discard(first)
        if not survey.ledger.covers(first):
            result = FrameResult(first, frame.lines, frame.gaps, [])
            result.state = "pending" if len(frame.pixels) else "inspected"  # Or it is all gap.
            result.stamps, result.location, result.recorded = frame.stamps, location, True
            survey.send(result)
        elif first not in logged or logged[first].start_byte != location.start_byte:
            survey.send(FrameLocated(first, location))
    for first in sorted(unseen):
        survey.send(FrameLocated(first, None))
    # A reprocessed survey links to its original's recording, which is not its to change.
    if stop_byte and not is_finished(path) and not path.parent.is_symlink():
        finish(path, stop_byte)


def repair(
    survey: OpenSurvey,
    everything: bool = False,
    accept_loss: bool = False,
    advance: Callable[[float], None] = lambda _: None,
    stop: Event | None = None,
) -> None:
    """Read back the segments that a crash can have touched, or `everything`.

    A missing segment may only have been moved, so its frames are given up only on `accept_loss`.
    `advance` is told each share of the work.
    """
    ledger, by_segment = survey.ledger, defaultdict[int, dict[int, Location]](dict)
    sound_until, sound_segment = min((hole.start for hole in ledger.holes), default=ledger.end), 0
    for line, location in _logged_locations(survey).items():
        by_segment[location.segment][line] = location
        sound_segment = max(sound_segment, location.segment * (line < sound_until))
    numbers = segment_numbers(survey.folder)
    for number in numbers:
        if stop and stop.is_set():
            return
        unlogged = number not in by_segment or number >= sound_segment
        if (
            everything
            or accept_loss
            or unlogged
            or not is_finished(segment_path(survey.folder, number))
        ):
            _read_back(survey, number, by_segment[number], accept_loss)
        advance(1 / len(numbers))
    if accept_loss:
        for number in by_segment.keys() - numbers:
            for first in by_segment[number]:
                survey.send(FrameLocated(first, None))
    for hole in list(ledger.holes):
        gap = Gap(hole.start, len(hole), "crash", "neither its result nor its lines were saved")
        survey.send(FrameResult(hole.start, len(hole), [gap], [], state="lost"))

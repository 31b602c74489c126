"""Reads segments back as a source."""

import logging
from collections.abc import Generator, Iterator
from contextlib import closing, suppress
from pathlib import Path

import cv2
import msgspec
import numpy as np
from mcap.records import Channel, Chunk, Message, Metadata
from mcap.stream_reader import StreamReader, breakup_chunk

from crackline.errors import CracklineError
from crackline.recording.format import FORMAT_VERSION, METADATA_NAME, TOPICS, Header, RecordedFrame
from crackline.road import Note
from crackline.sources import Cut, Item, Missing
from crackline_kernels.array import Array

MAX_RECORD_BYTES = 2**30
_log = logging.getLogger(__name__)


class DamagedSegmentError(CracklineError):
    pass


def read_segment(path: Path) -> Generator[Header | RecordedFrame | Note, None, None]:
    """Yield a segment's header and then its messages, up to any damage."""
    kinds: dict[int, type] = {}
    with path.open("rb") as file:
        # Checking chunk by chunk spares a second checksum over the whole file.
        reader = StreamReader(file, emit_chunks=True, record_size_limit=MAX_RECORD_BYTES)
        try:
            for outer in reader.records:
                for record in breakup_chunk(outer, True) if isinstance(outer, Chunk) else [outer]:
                    if isinstance(record, Metadata) and record.name == METADATA_NAME:
                        yield _header(path, record.metadata)
                    elif isinstance(record, Channel) and record.topic in TOPICS:
                        kinds[record.id] = TOPICS[record.topic]
                    elif isinstance(record, Message) and record.channel_id in kinds:
                        yield msgspec.msgpack.decode(record.data, type=kinds[record.channel_id])
        except CracklineError:
            raise
        except Exception as error:  # Damage surfaces from mcap, struct, zstd and msgspec alike.
            cause = str(error) or type(error).__name__
            raise DamagedSegmentError(f"{path} is damaged or unfinished ({cause})") from error


def _header(path: Path, about: dict[str, str]) -> Header:
    if about["format_version"] != str(FORMAT_VERSION):
        raise CracklineError(
            f"{path} has recording format {about['format_version']}; "
            f"this release reads {FORMAT_VERSION}"
        )
    return msgspec.json.decode(about["header"], type=Header)


def read_header(path: Path) -> Header:
    with closing(read_segment(path)) as messages:
        header = next(messages, None)
    if not isinstance(header, Header):
        raise DamagedSegmentError(f"{path} is not a crackline recording")
    return header


def pixels_of(frame: RecordedFrame) -> Array:
    data = np.frombuffer(frame.pixels, np.uint8)
    decoded = cv2.imdecode(data, cv2.IMREAD_GRAYSCALE) if frame.encoding == "jpeg" else data
    return np.reshape(np.asarray(decoded), (-1, frame.width_px))


def _lines(frame: RecordedFrame) -> Iterator[Item]:
    pixels, row = pixels_of(frame), 0
    yield Cut(frame.first_line + frame.lines)
    yield from frame.stamps
    for gap in frame.gaps:
        yield pixels[row : gap.first_line - frame.first_line]
        yield Missing(gap.lines, gap.cause, gap.detail, gap.estimated)
        row = gap.first_line - frame.first_line + gap.lines
    yield pixels[row:]


class RecordingSource:
    def __init__(self, segments: list[Path], description: str, span: range | None = None) -> None:
        """`span` is the lines that the survey covered, where that is known."""
        self._segments, self.description = segments, description
        self._first_lines: dict[Path, int] = {}
        headers = []
        for path in segments:
            with suppress(DamagedSegmentError):  # Playing it reports the damage.
                headers.append(read_header(path))
                self._first_lines[path] = headers[-1].first_line
        self.header = headers[0] if headers else read_header(segments[0])
        started = self.header.survey
        if any(header.survey != started for header in headers):
            raise CracklineError(f"{description} holds segments of more than one survey")
        self.simulated, self.width_px = started.simulated, started.width_px
        self.first_line = span.start if span else self.header.first_line
        self._stop = span.stop if span else 0
        self.expected_lines = len(span) if span else None

    def skip_to(self, line: int) -> None:
        """Leave out the segments that end before a line."""
        for path, first_line in self._first_lines.items():
            if self.first_line < first_line <= line:
                self._segments = self._segments[self._segments.index(path) :]
                self.first_line = first_line

    def items(self) -> Iterator[Item]:
        line, why = self.first_line, ""
        for path in self._segments:
            try:
                for message in read_segment(path):
                    if isinstance(message, RecordedFrame) and message.first_line >= line:
                        yield from self._absent(line, message.first_line, why)
                        yield from _lines(message)
                        line, why = message.first_line + message.lines, ""
                    elif isinstance(message, Note):
                        yield message
            except DamagedSegmentError as error:
                _log.warning("%s. Its frames up to that point are kept.", error)
                why = str(error)
        yield from self._absent(line, self._stop, why)

    def _absent(self, start: int, stop: int, why: str) -> Iterator[Item]:
        if start < stop:
            _log.warning("Lines %d to %d are not in the recording. They become a gap.", start, stop)
            yield Cut(stop)
            yield Missing(stop - start, "not_recorded", why)

"""Writes a survey's segments."""

import logging
import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import cv2
import msgspec
from mcap.writer import CompressionType, Writer

from crackline.errors import CracklineError
from crackline.messages import SurveyStarted
from crackline.recording.format import (
    FORMAT_VERSION,
    METADATA_NAME,
    TOPICS,
    Header,
    RecordedFrame,
)
from crackline.recording.settings import RecordingSettings
from crackline.road import Frame, Location, Note
from crackline.survey.database import SCAN_FOLDER

_log = logging.getLogger(__name__)


class _Segment:
    def __init__(self, path: Path, header: Header, zstd: bool) -> None:
        path.parent.mkdir(exist_ok=True)
        self.file: BinaryIO = path.open("xb")
        self.frames = 0
        compression = CompressionType.ZSTD if zstd else CompressionType.NONE
        self.writer = Writer(self.file, compression=compression)
        self.writer.start()
        about = {
            "format_version": str(FORMAT_VERSION),
            "header": msgspec.json.encode(header).decode(),
        }
        self.writer.add_metadata(METADATA_NAME, about)
        self.writer.flush()  # type: ignore[no-untyped-call]
        self.channels = {
            kind: self.writer.register_channel(topic, "msgpack", schema_id=0)
            for topic, kind in TOPICS.items()
        }

    def close(self) -> None:
        with self.file:
            self.writer.finish()  # type: ignore[no-untyped-call]
            self.file.flush()
            os.fsync(self.file.fileno())


class SegmentWriter:
    """A failed write is an error or, on a `live` survey, the end of recording but not of it."""

    def __init__(
        self,
        survey: Path,
        started: SurveyStarted,
        frame_lines: int,
        settings: RecordingSettings,
        live: bool = False,
    ) -> None:
        self._folder, self._started, self._frame_lines = survey / SCAN_FOLDER, started, frame_lines
        self._settings, self._live = settings, live
        self._segment: _Segment | None = None
        self._segments, self._next_line, self._time_ns = 0, started.first_line, 0
        self._encoder, self._buffer = msgspec.msgpack.Encoder(), bytearray()
        self._failed = False

    def add_frame(self, frame: Frame, pending: bool) -> Location | None:
        pixels = frame.pixels[frame.lines_before : frame.lines_before + frame.lines]
        jpeg = self._settings.compression == "jpeg" and pixels.size > 0
        quality = (cv2.IMWRITE_JPEG_QUALITY, self._settings.jpeg_quality)
        data = cv2.imencode(".jpg", pixels, quality)[1] if jpeg else pixels
        recorded = RecordedFrame(
            first_line=frame.first_line,
            lines=frame.lines,
            width_px=pixels.shape[1],
            pending=pending,
            gaps=frame.own_gaps(),
            stamps=list(frame.stamps),
            encoding="jpeg" if jpeg else "mono8",
            pixels=data.reshape(-1).data,
        )
        self._time_ns = frame.stamps[-1].time_ns if frame.stamps else self._time_ns
        location = self._write(recorded, self._time_ns)
        self._next_line = frame.first_line + frame.lines
        return location

    def add_note(self, note: Note) -> None:
        self._write(note, note.time_ns)

    def _write(self, message: RecordedFrame | Note, time_ns: int) -> Location | None:
        if self._failed:
            return None
        try:
            segment = self._segment = self._segment or self._next_segment()
            self._encoder.encode_into(message, self._buffer)
            channel, start_byte = segment.channels[type(message)], segment.file.tell()
            segment.writer.add_message(channel, time_ns, self._buffer, time_ns)  # type: ignore[arg-type]
            segment.writer.flush()  # type: ignore[no-untyped-call]
            location = Location(self._segments - 1, start_byte, segment.file.tell())
            # This starts the disk writing now, so that closing the segment has little to wait for.
            os.posix_fadvise(segment.file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)
            # A long gap would otherwise make a run of empty segments.
            segment.frames += isinstance(message, RecordedFrame) and len(message.pixels) > 0
            if segment.frames == self._settings.segment_frames:
                self._segment = None
                segment.close()
        except OSError as error:
            self._fail(error)
            return None
        return location

    def _next_segment(self) -> _Segment:
        path, self._segments = self._folder / f"{self._segments:06}.mcap", self._segments + 1
        header = Header(self._next_line, self._frame_lines, self._started)
        return _Segment(path, header, zstd=self._settings.compression == "zstd")

    def _fail(self, error: OSError) -> None:
        self._failed, segment, self._segment = True, self._segment, None
        if segment:
            with suppress(OSError):
                segment.file.close()
        problem = f"cannot record to {self._folder}: {error.strerror}"
        if not self._live:
            raise CracklineError(problem) from error
        _log.error("%s. RECORDING HAS STOPPED; detection carries on.", problem)

    def close(self) -> None:
        try:
            if self._segment:
                self._segment.close()
        except OSError as error:
            self._fail(error)

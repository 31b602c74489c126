"""Every message, declared once. `docs/formats.md` describes them for other programs."""

from typing import Annotated, Literal

import msgspec
import numpy as np

from crackline.errors import CracklineError
from crackline.optics import Scale
from crackline.road import Event, Fix, Fragment, Gap, Location, Marking, Route, Stamp

VERSION = 1
MAX_BYTES = 64 * 2**20
_VERTEX = np.dtype(("<f4", 3))
Line = Annotated[int, msgspec.Meta(ge=0, lt=2**40)]
Count = Annotated[int, msgspec.Meta(gt=0, lt=2**31)]


class MessageError(CracklineError):
    pass


class SurveyStarted(msgspec.Struct, tag="survey_started"):
    started_utc: str
    source: str
    simulated: bool
    width_px: Count
    across_mm: Annotated[float, msgspec.Meta(gt=0)]
    along_mm: Annotated[float, msgspec.Meta(gt=0)]
    settings_json: str
    model_sha256: str
    backend: str
    release: str
    first_line: Line = 0
    calibration_json: str | None = None
    doctor_json: str | None = None
    antenna_ahead_m: float = 0
    antenna_right_m: float = 0
    max_bridge_m: float = 0
    route: Route = Route()


class PackedFragment(msgspec.Struct):
    """Its y is measured from its frame's start, so that 32 bits are enough on any road."""

    piece: int
    vertices: bytes

    def __post_init__(self) -> None:
        if len(self.vertices) % _VERTEX.itemsize or len(self.vertices) < 2 * _VERTEX.itemsize:
            raise ValueError("a fragment needs two or more whole vertices")

    @classmethod
    def of(cls, fragment: Fragment, first_line: int, scale: Scale) -> "PackedFragment":
        vertices = fragment.vertices - (0, first_line * scale.along_mm, 0)
        return cls(fragment.piece, vertices.astype(_VERTEX.base).tobytes())

    def unpack(self, first_line: int, scale: Scale) -> Fragment:
        offset = np.array([0, first_line * scale.along_mm, 0], float)
        return Fragment(self.piece, np.frombuffer(self.vertices, _VERTEX) + offset)


class FrameResult(msgspec.Struct, tag="frame"):
    """A `lost` frame was neither inspected nor recorded, and is all gap."""

    first_line: Line
    lines: Count
    gaps: list[Gap]
    fragments: list[PackedFragment]
    profile: bytes = b""
    selected_share: float | None = None
    detect_ms: float | None = None
    state: Literal["inspected", "pending", "lost"] = "inspected"
    recorded: bool = False
    stamps: list[Stamp] = msgspec.field(default_factory=list)
    location: Location | None = None
    markings: list[Marking] = msgspec.field(default_factory=list)


class FixReceived(msgspec.Struct, tag="fix"):
    fix: Fix


class EventOccurred(msgspec.Struct, tag="event"):
    event: Event


class SurveyEnded(msgspec.Struct, tag="survey_ended"):
    outcome: Literal["complete", "stopped"]


class Reply(msgspec.Struct, tag="reply"):
    """Says that a message has been committed or, with an `error`, why it has not."""

    error: str | None = None


Body = SurveyStarted | FrameResult | FixReceived | EventOccurred | SurveyEnded | Reply


class _Versioned(msgspec.Struct):
    version: int


class Message(_Versioned):
    sequence: int
    body: Body


def encode(sequence: int, body: Body) -> bytes:
    return msgspec.msgpack.encode(Message(VERSION, sequence, body))


def decode(data: bytes) -> Message:
    try:
        version = msgspec.msgpack.decode(data, type=_Versioned).version
        if version != VERSION:
            raise MessageError(f"a message has version {version}; this release reads {VERSION}")
        return msgspec.msgpack.decode(data, type=Message)
    except (msgspec.DecodeError, UnicodeDecodeError, RecursionError) as error:
        raise MessageError(f"a message is malformed: {error}") from error

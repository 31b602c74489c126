"""Turns NMEA bytes into fixes."""

import logging
import re
from collections.abc import Iterator
from datetime import date, datetime, time, timedelta, timezone
from pathlib import Path
from typing import Any

from pynmeagps import NMEAMessageError, NMEAParseError, NMEAReader, NMEATypeError

from crackline.clock import UNDATED_BEFORE_NS
from crackline.errors import CracklineError
from crackline.files import check_size
from crackline.progress import Advance
from crackline.road import Fix

MAX_LOG_BYTES = 2_000_000_000  # Two days of every sentence, at 10 Hz.
# Searching, rather than splitting lines, passes over banners and binary messages.
_SENTENCE = re.compile(
    rb"\$[A-OQ-Z][A-Z](?:RMC|GGA),[\x20-\x23\x25-\x29\x2b-\x7e]{10,150}\*[0-9A-Fa-f]{2}"
)
_LONGEST_BYTES = 160
_ABSURD = 1e6
_M_S_PER_KNOT = 1852 / 3600
# RMC's mode, as the quality that GGA would give.
_QUALITY = {"D": 2, "R": 4, "F": 5, "E": 6, "N": 0}
_HALF_DAY = timedelta(hours=12)


def _number(sentence: Any, field: str) -> Any:
    """A field for which the receiver has no value is an empty string, or nan."""
    value = getattr(sentence, field, None)
    return value if isinstance(value, int | float) and abs(value) < _ABSURD else None


class NmeaParser:
    """Merges the RMC and GGA of each instant. Either one is enough."""

    def __init__(self) -> None:
        self._unread = b""
        self._sentences: dict[str, Any] = {}
        self._time_of_day: time | None = None
        self._arrived_ns: int | None = None
        self._utc = datetime(1970, 1, 1, tzinfo=timezone.utc)
        self._given = False
        self.damaged = 0  # Sentences with a bad checksum or a bad field.

    def feed(self, data: bytes, arrived_ns: int | None = None) -> Iterator[Fix]:
        """Yield the fixes that these bytes complete, timed by their arrival or else by UTC."""
        text, end = self._unread + data, 0
        for match in _SENTENCE.finditer(text):
            end = match.end()
            try:
                sentence = NMEAReader.parse(match[0] + b"\r\n")
            except (NMEAParseError, NMEAMessageError, NMEATypeError):
                self.damaged += 1
                continue
            if not isinstance(time_of_day := getattr(sentence, "time", None), time):
                continue
            if time_of_day != self._time_of_day:
                yield from self.finish()
                self._sentences, self._given = {}, False
                self._time_of_day, self._arrived_ns = time_of_day, arrived_ns
            self._sentences[match[0][3:6].decode()] = sentence
            if len(self._sentences) == 2:
                yield from self.finish()
        self._unread = text[end:][-_LONGEST_BYTES:]

    def finish(self) -> Iterator[Fix]:
        """Yield the fix in hand, if it is valid."""
        if self._given or self._time_of_day is None:
            return
        self._given = True
        rmc, gga = self._sentences.get("RMC"), self._sentences.get("GGA")
        day = getattr(rmc, "date", None)
        if isinstance(day, date):
            utc = datetime.combine(day, self._time_of_day, timezone.utc)
        else:  # GGA has no date, so count the midnights.
            utc = datetime.combine(self._utc, self._time_of_day, timezone.utc)
            utc += timedelta(days=self._utc - utc > _HALF_DAY)
        self._utc, utc_ns = utc, round(utc.timestamp() * 1000) * 1_000_000
        quality = _number(gga, "quality") if gga else _QUALITY.get(getattr(rmc, "posMode", ""), 1)
        latitude, longitude = _number(gga or rmc, "lat"), _number(gga or rmc, "lon")
        if not quality or (rmc and rmc.status != "A") or latitude is None or longitude is None:
            return
        if abs(latitude) <= 90 and abs(longitude) <= 180:
            knots = _number(rmc, "spd")
            yield Fix(
                time_ns=utc_ns if self._arrived_ns is None else self._arrived_ns,
                utc_ns=utc_ns,
                latitude=latitude,
                longitude=longitude,
                quality=quality,
                speed_m_s=None if knots is None else knots * _M_S_PER_KNOT,
                course_deg=_number(rmc, "cog"),
                satellites=_number(gga, "numSV"),
                hdop=_number(gga, "HDOP"),
            )


def read_fixes(path: Path, advance: Advance = lambda _: None) -> list[Fix]:
    """Return a log's fixes in order of time."""
    if path.is_char_device():  # It would never end.
        raise CracklineError(f"{path} is a device; give a log that was saved from it")
    check_size(path, MAX_LOG_BYTES)
    parser, fixes = NmeaParser(), list[Fix]()
    with path.open("rb") as file:
        while data := file.read(2**20):
            fixes += parser.feed(data)
            advance(len(data))
    fixes += parser.finish()
    if parser.damaged:
        logging.getLogger(__name__).warning(
            "%s: left out %d sentences with a bad checksum or field.", path, parser.damaged
        )
    if not fixes:
        raise CracklineError(
            f"{path} holds no valid RMC or GGA fix; it must be NMEA 0183, in ASCII, with checksums"
        )
    # A log that starts between a GGA and its RMC has a first fix with no date.
    dated = [fix for fix in fixes if fix.utc_ns > UNDATED_BEFORE_NS]
    return sorted(dated or fixes, key=lambda fix: fix.time_ns)

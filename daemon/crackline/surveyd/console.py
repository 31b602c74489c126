"""Publishes the daemon's status, and takes the operator's commands. Each has a thread."""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from concurrent.futures import TimeoutError as NotDoneError
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from queue import SimpleQueue
from typing import Literal

import msgspec

from crackline.cabin.alerts import STALLED_S, Readings, alerts_of
from crackline.core.errors import CracklineError
from crackline.core.event_keys import EventKey
from crackline.core.road import Route, kind_of_edge
from crackline.core.watchdog import Watchdog
from crackline.gnss.receiver import Receiver
from crackline.messaging import bus, commands
from crackline.messaging.feed import Alert, Fitness, Mode, Status
from crackline.messaging.logger_messages import Reply
from crackline.recording.settings import RecordingSettings
from crackline.recording.writer import room_bytes
from crackline.survey.edits import in_words
from crackline.surveyd.active_survey import ActiveSurvey

STATUS_S = 0.2
NOTICE_S = 60.0
FIRST_FIX_S = 3.0
RESULT_BYTES_PER_LINE = 100  # On badly cracked road.
_log = logging.getLogger(__name__)

# What only the daemon's main thread can do, and where it puts its answer.
Order = tuple[commands.Start | commands.SetUp | commands.Examine, Future[str]]


@dataclass(frozen=True)
class Vehicle:
    """What the instruments know without a survey."""

    origin: Literal["live", "simulation", "replay"]
    surveys: Path
    keys: tuple[EventKey, ...]
    route: Route
    recording: RecordingSettings | None
    width_px: int
    along_mm: float
    top_speed_kmh: float | None = None
    takes_orders: bool = False
    notes: tuple[str, ...] = ()


class Console:
    def __init__(
        self, sockets: Path, vehicle: Vehicle, watchdog: Watchdog, restarting: bool = False
    ) -> None:
        """While `restarting`, a survey that was cut short is losing road."""
        self._vehicle, self._watchdog = vehicle, watchdog
        self.route, self.restarting = vehicle.route, restarting  # The route is the next survey's.
        self.mode: Mode = "starting"
        self.active: ActiveSurvey | None = None
        self.gnss: Receiver | None = None
        self.camera_trouble: str | None = None
        self.catching_up: str | None = None
        self.checks: list[dict[str, str]] = []
        self.fitness: Fitness | None = None
        self.orders: SimpleQueue[Order] = SimpleQueue()
        self._notices: dict[str, tuple[Alert, float]] = {}
        self._alerted: set[str] = set()
        self._fixed_s, self._closing = time.monotonic(), threading.Event()
        with ExitStack() as stack:
            self._receiver = stack.enter_context(closing(bus.Responder(sockets / bus.CONTROL)))
            self.publisher = stack.enter_context(closing(bus.Publisher(sockets / bus.LIVE)))
            for work in (self._publish, self._serve):
                thread = threading.Thread(target=self._repeat, args=[work], daemon=True)
                thread.start()
                stack.callback(thread.join, 1)
            self._opened = stack.pop_all()

    def close(self) -> None:
        self._closing.set()
        self._opened.close()

    def _repeat(self, work: Callable[[], None]) -> None:
        while not self._closing.is_set():
            try:
                work()
            except Exception as error:  # The cabin must never stop acquisition.
                _log.error("The cabin's link failed: %r", error)
                self._closing.wait(STATUS_S)

    def notify(self, alert: Alert, seconds: float = NOTICE_S) -> None:
        self._notices[alert.kind] = (alert, time.monotonic() + seconds)

    def withdraw(self, kind: str, after_s: float = 0) -> None:
        if kind in self._notices:
            self.notify(self._notices[kind][0], after_s)

    def _publish(self) -> None:
        active, status = self.active, self._status()
        for alert in status.alerts:
            if alert.kind not in self._alerted:
                _log.warning("%s. %s", alert.title, alert.action, extra={"kind": alert.kind})
        self._alerted = {alert.kind for alert in status.alerts}
        newcomer = self.publisher.welcome()
        self.publisher.publish(status)
        if newcomer and active and active.view.close_up:
            self.publisher.publish(active.view.close_up)
        self._closing.wait(STATUS_S)

    def _disk_km(self, active: ActiveSurvey | None) -> float | None:
        vehicle, recorder = self._vehicle, active.recorder if active else None
        bytes_per_line = recorder.bytes_per_line if recorder else vehicle.width_px
        with suppress(OSError):
            if settings := vehicle.recording:
                if not settings.enabled:
                    settings, bytes_per_line = (
                        replace(settings, reserve_gb=0),
                        RESULT_BYTES_PER_LINE,
                    )
                folder = active.survey.folder if active else vehicle.surveys
                lines = max(room_bytes(folder, settings), 0) / bytes_per_line
                return lines * vehicle.along_mm / 1e6
        return None

    def _status(self) -> Status:
        vehicle, active, now_s = self._vehicle, self.active, time.monotonic()
        fix = self.gnss.current() if self.gnss else active.tracker.fix if active else None
        self._fixed_s = now_s if fix or not self.gnss else self._fixed_s
        readings = Readings(self.camera_trouble, top_speed_kmh=vehicle.top_speed_kmh)
        readings.restarting, readings.fitness = self.restarting, self.fitness
        readings.without_fix = now_s - self._fixed_s > FIRST_FIX_S
        readings.reader_idle_s = self._watchdog.idle_s("reader")
        disk_km = self._disk_km(active)
        if vehicle.recording and disk_km is not None and disk_km < vehicle.recording.warn_below_km:
            readings.low_disk_km = disk_km
        if active:
            active.read(readings)
            if self._watchdog.idle_s("recorder") > STALLED_S:
                readings.recording_problem = "the disk does not answer"
        notices = [alert for alert, until_s in list(self._notices.values()) if now_s < until_s]
        paused = self.mode == "surveying" and active and active.pipeline.paused
        return Status(
            at_s=now_s,
            mode="paused" if paused else self.mode,
            origin=vehicle.origin,
            takes_orders=vehicle.takes_orders,
            alerts=alerts_of(readings, notices),
            keys=vehicle.keys,
            notes=vehicle.notes,
            route=active.survey.started.route if active else self.route,
            top_speed_kmh=readings.top_speed_kmh,
            disk_km=disk_km,
            fix=fix,
            refused_messages=self._receiver.refused
            + (active.survey.outbox.refused if active else 0),
            catching_up=self.catching_up,
            checks=list(self.checks),
            fitness=self.fitness,
            progress=active.progress() if active else None,
        )

    def _serve(self) -> None:
        self._receiver.serve_one(commands.CommandMessage, lambda message: self._obey(message.body))

    def _obey(self, command: commands.Command) -> Reply | str:
        if isinstance(command, commands.GetStatus):
            return msgspec.json.encode(self._status()).decode()
        if not abs(time.monotonic() - command.at_s) <= commands.MAX_AGE_S:
            raise CracklineError("that command came too late to be carried out; give it again")
        active = self.active if self.mode == "surveying" else None
        if isinstance(command, commands.Start | commands.SetUp | commands.Examine):
            return self._order(command)
        if active is None:
            raise CracklineError("no survey is running")
        if isinstance(command, commands.Stop):
            self.mode = "stopping"
            active.stop.set()
            return "The survey is stopping."
        if isinstance(command, commands.Pause):
            active.pause(command.paused)
            return "Paused. The road from here is a gap." if command.paused else "Surveying again."
        return self._key(active, command)

    def _order(self, command: commands.Start | commands.SetUp | commands.Examine) -> str:
        if not self._vehicle.takes_orders:
            raise CracklineError("that needs `crackline run` without --survey or --seconds")
        if self.active and self.mode == "surveying":
            raise CracklineError("a survey is running; stop it first")
        if self.mode == "examining":
            raise CracklineError("the vehicle check is running; wait for it")
        answer: Future[str] = Future()
        self.orders.put((command, answer))
        for _ in range(round((commands.PATIENCE_S - commands.MAX_AGE_S) / STATUS_S)):
            with suppress(NotDoneError):
                return answer.result(STATUS_S)
            if self.mode == "surveying" and answer.cancel():  # One has resumed meanwhile.
                break
        if answer.cancel():
            raise CracklineError("the daemon is busy; try again")
        return "It is under way."

    def _key(self, active: ActiveSurvey, command: commands.Key) -> Reply:
        keys = {key.kind: key for key in self._vehicle.keys}
        if (key := keys.get(command.kind)) is None:
            raise CracklineError(f"{command.kind} is not one of the events: {', '.join(keys)}")
        kind, is_open = key.kind, key.kind in active.survey.ledger.open_stretches()
        if key.stretch:
            if command.edge == ("start" if is_open else "end"):
                raise CracklineError(
                    f"the {in_words(kind)} stretch is {'already' if is_open else 'not'} open"
                )
            kind = kind_of_edge(kind, "end" if is_open else "start")
        elif command.edge:
            raise CracklineError(f"{kind} is a point, which has no start or end")
        return active.key(kind, command.detail, command.at_s)

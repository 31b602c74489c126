"""The daemon's life: it resumes what a crash cut short, then surveys or waits as it is told."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from queue import Empty
from threading import Timer

from crackline.core.errors import CracklineError
from crackline.core.folders import new_survey_folder
from crackline.core.road import Event, Route, Stamp
from crackline.core.signals import Quit
from crackline.doctor import last_report
from crackline.gnss.receiver import Receiver
from crackline.logger.child import logger_for
from crackline.logger.client import OpenSurvey
from crackline.messaging import commands
from crackline.messaging.feed import Alert
from crackline.messaging.logger_messages import EventOccurred, SurveyOutcome, SurveyStarted
from crackline.recovery.repair import repair
from crackline.recovery.resume import judge_absence, last_seen
from crackline.redrives.already_driven import ends_m_of
from crackline.routes.route_list import usable_list
from crackline.sources import Item, Standstill
from crackline.sources.camera.interface import CameraError
from crackline.sources.camera.pylon import PylonCamera
from crackline.sources.camera.source import CameraSource
from crackline.survey.database import reading, refuse_existing, surveys_in
from crackline.survey.edits import edited_events
from crackline.survey.reader import route_of
from crackline.survey.spool import resume_state_of
from crackline.surveyd.console import NOTICE_S, Console, Order
from crackline.surveyd.detector_pool import DetectorPool
from crackline.surveyd.drive import Drive, drive_survey, inspect_pending
from crackline.surveyd.idle_recovery import IdleRecovery, unfinished_in
from crackline.surveyd.next_start import already_driven, where_left
from crackline.surveyd.vehicle_check import check_vehicle, show_camera, show_last_check
from crackline.surveyd.vehicle_tracker import chainage_of

PREFIX = "survey"  # Of a folder's name, which goes on with the time.
POLL_S, CAMERA_RETRY_S = 0.1, 2.0
FIX_PATIENCE_S = 2.5
LOGGER_PATIENCE_S = 10.0
SHUT_DOWN = "shut_down"  # The event that ends a survey which the operator did not stop.
_SURVEY_NOTICES = ("closed", "resumed", "hung", "driven")
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class RunOptions:
    """With a `survey` or `seconds`, the daemon ends when that one survey does."""

    survey: Path | None
    seconds: float | None
    socket: Path | None
    wait: bool
    config_file: Path | None
    finished: Callable[[Path, dict[str, float]], None]

    @property
    def single(self) -> bool:
        return self.survey is not None or self.seconds is not None

    def cut_short(self, surveys: Path) -> Path | None:
        """Return the latest survey that a crash left open."""
        held = (
            {self.survey: resume_state_of(self.survey)} if self.survey else unfinished_in(surveys)
        )
        found = [(c.system_ns, f) for f, c in held.items() if c and c.live and not c.outcome]
        return max(found)[1] if found else None


class _ClosedError(CracklineError):
    pass


class Daemon:
    def __init__(
        self,
        options: RunOptions,
        detectors: DetectorPool,
        console: Console,
        gnss: Receiver,
        quit: Quit,
    ) -> None:
        self._options, self._detectors, self._console, self._gnss = (
            options,
            detectors,
            console,
            gnss,
        )
        self._config, self._quit = detectors.config, quit
        self._recovery, self._booting = IdleRecovery(options.config_file), True
        self._at_once = not options.wait or self._config.start_at_boot
        self._as_service = not options.single and (options.wait or self._config.start_at_boot)

    def serve(self) -> None:
        show_last_check(self._config, self._console)
        if self._as_service:
            self._tell_of_shut_down()
        with closing(self._recovery):
            while not self._quit.is_set():
                if self._booting:
                    self._boot()
                if self._options.single and not self._booting:
                    return
                if order := self._next_order():
                    self._carry_out(order)

    def _tell_of_shut_down(self) -> None:
        """The operator may still be driving, and take the restarted daemon for the survey."""
        surveys = self._config.surveys
        with suppress(CracklineError, OSError, ValueError):
            last = max(folder for folder in surveys_in(surveys) if folder.name.startswith(PREFIX))
            with reading(last, check=False) as database:
                if any(event.kind == SHUT_DOWN for event in edited_events(database)[0]):
                    _, end_m = ends_m_of(database, self._config.rating, usable_list(surveys))
                    self._shut_down_at(route_of(database).starting_at(end_m))

    def _shut_down_at(self, left: Route) -> None:
        self._console.route = left
        action = f"The daemon was shut down at {left.start_m:,.0f} m. Start again from there."
        self._console.notify(Alert("closed", True, "The last survey was ended", action), math.inf)

    def _left(self, survey: OpenSurvey) -> Route:
        """Return a survey's lane, from where the survey ends."""
        end_mm = survey.ledger.end * survey.started.along_mm
        end_m = chainage_of(survey, self._config.rating).at_m(end_mm)
        return survey.started.route.starting_at(end_m)

    def _boot(self) -> None:
        """A service keeps trying a camera that is slower to start than the computer."""
        try:
            if not self._resume() and self._at_once:
                self._console.withdraw("closed", after_s=NOTICE_S)
                self._start(self._route_at_boot())
            if not (self._options.single or self._quit.is_set()):
                _log.warning("Ready. Start a survey on the monitor, or with `crackline control`.")
            self._booting, self._console.camera_trouble = False, None
        except CameraError as error:
            if not (self._config.start_at_boot or self._options.wait):
                raise
            _log.error("%s. Trying again.", error)
            self._console.camera_trouble = "camera_away"

    def _route_at_boot(self) -> Route:
        """Only a service goes on with its lane. A plain `run` is told its route by the settings."""
        route = self._config.route
        if self._as_service:
            route = where_left(route, self._config, either_way=True)
        if not self._options.single and (driven := already_driven(route, self._config)):
            self._console.notify(Alert("driven", False, "This road is done", driven.warning))
        return route

    def _next_order(self) -> Order | None:
        """Wait, and use the time to finish earlier surveys, unless one may yet be resumed."""
        console, retry_s = self._console, time.monotonic() + CAMERA_RETRY_S
        show_last_check(self._config, console)
        console.mode, console.active = "idle", None
        if not self._booting:
            self._recovery.add(unfinished_in(self._config.surveys))
        with self._detectors.watchdog.watching("daemon") as progressed:
            while not self._quit.is_set() and not (self._booting and time.monotonic() > retry_s):
                progressed()
                show_last_check(self._config, console)
                console.catching_up = self._recovery.work()
                with suppress(Empty):
                    order = console.orders.get(timeout=POLL_S)
                    if order[1].set_running_or_notify_cancel():
                        self._recovery.interrupt()
                        console.catching_up = None
                        return order
        return None

    def _carry_out(self, order: Order) -> None:
        command, answer = order
        self._console.withdraw("failed")
        try:
            if isinstance(command, commands.Start):
                self._console.mode = "starting"
                self._booting = self._console.restarting = False
                for kind in _SURVEY_NOTICES:
                    self._console.withdraw(kind)
                self._start(command.route, answer)
            elif isinstance(command, commands.Examine):
                check_vehicle(self._config, self._console, answer, self._quit)
            elif command.on:
                show_camera(self._detectors, self._console, answer, self._quit)
            else:
                answer.set_result("The set-up view is closed.")
        except (CracklineError, OSError) as error:
            if not answer.done():
                answer.set_exception(CracklineError(str(error)))
            else:
                what = "survey" if isinstance(command, commands.Start) else "check"
                alert = Alert("failed", True, f"The {what} has stopped", f"{error}.")
                self._console.notify(alert, math.inf)

    def _camera(self) -> CameraSource:
        camera, detectors = self._config.camera, self._detectors
        source = CameraSource(
            lambda: PylonCamera(camera),
            camera,
            detectors.calibration.converter,
            detectors.scale.along_mm,
            self._gnss,
            detectors.clock,
            self._quit.next_survey(),
        )
        self._console.camera_trouble = None
        return source

    @contextmanager
    def _opened(self, folder: Path, started: SurveyStarted | None = None) -> Iterator[OpenSurvey]:
        with (
            logger_for(folder, self._options.socket) as logger,
            closing(OpenSurvey(folder, logger, started, live=True)) as survey,
        ):
            yield survey

    def _start(self, route: Route, answer: Future[str] | None = None) -> None:
        folder = self._options.survey or new_survey_folder(self._config.surveys, PREFIX)
        refuse_existing(folder)
        with closing(self._camera()) as source:
            started = self._detectors.started(source, 0, route, last_report(self._config.surveys))
            with self._opened(folder, started) as survey:
                figures = self._drive(survey, source, answer)
        self._options.finished(folder, figures)

    def _drive(
        self, survey: OpenSurvey, source: CameraSource, answer: Future[str] | None = None
    ) -> dict[str, float]:
        stop, record = self._quit.stop, self._config.recording.enabled
        survey.outbox.clock = self._detectors.clock
        self._gnss.forget()
        _log.warning("Surveying into %s from %s.", survey.folder, source.description)

        def items() -> Iterator[Item]:
            if answer:  # Only now can the operator's next command be carried out.
                answer.set_result(f"Surveying into {survey.folder.name}.")
            for item in source.items():
                # A successor must know whether the vehicle stood still, or the camera did.
                if isinstance(item, Stamp) or (isinstance(item, Standstill) and not source.trouble):
                    survey.resume_state.parked = isinstance(item, Standstill)
                    self._console.restarting = False
                yield item

        timer = Timer(self._options.seconds or 0, self._quit.stop.set)
        timer.daemon = True
        if self._options.seconds:
            timer.start()
        drive = Drive(source, items(), source.first_line, stop, record, "live")
        figures = drive_survey(self._detectors, survey, drive, self._console)
        self._console.withdraw("resumed")
        self._console.route = self._left(survey)
        if self._quit.is_set() and self._as_service:
            now_ns = self._detectors.clock.now_ns()
            survey.send(EventOccurred(Event(now_ns, survey.ledger.end, SHUT_DOWN)))
            self._shut_down_at(self._console.route)
        # No idle time will follow in which to catch up. A logger that is not ours may be away.
        if self._options.single and not self._options.socket:
            try:
                active = self._console.active
                inspect_pending(
                    self._detectors, survey, self._quit, active.view if active else None
                )
            except CracklineError as error:  # Ending must still save the results that are held.
                _log.warning("Some road stays pending: %s", error)
        self._end(survey, "complete")
        return figures

    def _end(self, survey: OpenSurvey, outcome: SurveyOutcome) -> None:
        if not survey.end(outcome, self._quit, LOGGER_PATIENCE_S):
            rest = "Its spool has the rest" if survey.outbox.secure(0) else "THE REST IS LOST"
            _log.warning("The logger has not finished %s. %s.", survey.folder, rest)

    def _resume(self) -> bool:
        """Go on with the survey that a crash cut short, or close it. Return whether it went on."""
        if not (folder := self._options.cut_short(self._config.surveys)):
            self._console.restarting = False
            return False
        with ExitStack() as stack:
            try:
                survey = stack.enter_context(self._opened(folder))
                source = stack.enter_context(self._rejoined(survey))
            except (CracklineError, OSError) as error:  # A damaged survey must not bar the next.
                if self._options.survey or isinstance(error, CameraError):
                    raise
                fate = "was closed" if isinstance(error, _ClosedError) else "cannot go on"
                alert = Alert("closed", True, f"The last survey {fate}", f"{error}.")
                self._console.notify(alert, math.inf)
                self._console.restarting = False
                return False
            figures = self._drive(survey, source)
        self._options.finished(folder, figures)
        return True

    def _rejoined(self, survey: OpenSurvey) -> "closing[CameraSource]":
        """Return the camera, at the survey's chainage. Failing that, close the survey."""
        repair(survey)
        resume_state, ledger, clock = survey.resume_state, survey.ledger, self._detectors.clock
        fix = self._gnss.await_fix(FIX_PATIENCE_S) if ledger.fix else None
        absence = judge_absence(resume_state, ledger.fix, fix)
        self._console.route = self._left(survey)
        reached_m = self._console.route.start_m
        misfit = absence.misfit or self._detectors.difference_from(
            resume_state.started, self._config.camera.width_px
        )
        if misfit or resume_state.outcome:
            self._end(survey, "interrupted")
            raise _ClosedError(
                f"{survey.folder.name} could not go on: {misfit or 'it had ended'}. "
                f"It had reached {reached_m:,.0f} m"
            )
        clock.set(resume_state.alive_ns + round(absence.seconds * 1e9))
        source = self._camera()
        source.resume(last_seen(survey))
        detail = f"after {absence.seconds:.1f} s"
        survey.send(EventOccurred(Event(clock.now_ns(), ledger.end, "resumed", detail)))
        action = f"The road just after {reached_m:,.0f} m is a gap. Key the next reference post."
        self._console.notify(Alert("resumed", False, "Resumed after a restart", action))
        return closing(source)

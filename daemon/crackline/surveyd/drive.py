"""Wires a source through detection and recording to the logger."""

import logging
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass
from threading import Event

from crackline.cabin.outlines import geometry_of
from crackline.core import road
from crackline.core.road import speed_kmh
from crackline.core.terminal import progress
from crackline.core.watchdog import Watchdog
from crackline.logger.client import OpenSurvey
from crackline.messaging.logger_messages import message_of
from crackline.pipeline.frame_message import frame_message
from crackline.pipeline.threads import Observer, Pacing, Pipeline, ProcessedFrame
from crackline.pipeline.workers import Worker
from crackline.recording.writer import SegmentWriter
from crackline.recovery.catch_up import CatchUp
from crackline.sources import Item, Source
from crackline.sources.camera.source import CameraSource
from crackline.sources.folder import ImageSource
from crackline.surveyd.active_survey import ActiveSurvey
from crackline.surveyd.console import Console
from crackline.surveyd.detector_pool import DetectorPool
from crackline.surveyd.live_view import LiveView
from crackline.surveyd.vehicle_tracker import VehicleTracker

_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Drive:
    """`items` come from `source`, start at `first_line`, and end once `stop` is set."""

    source: Source
    items: Iterable[Item]
    first_line: int
    stop: Event
    record: bool
    mode: Pacing = "exact"


def _catch_up(
    detectors: DetectorPool, survey: OpenSurvey, show: Callable[[ProcessedFrame], object]
) -> CatchUp:
    unsaid = [] if detectors.config.recording.lossless else ["Pending road is inspected from JPEG"]

    def report(result: ProcessedFrame) -> None:
        show(result)
        survey.send(frame_message(result, detectors.scale, detectors.backends))
        with suppress(IndexError):
            _log.warning("%s, so its cracks may differ slightly.", detail := unsaid.pop())
            event = road.Event(detectors.clock.now_ns(), result.frame.first_line, "lossy", detail)
            survey.send(message_of(event))

    return CatchUp(survey, report, detectors.watchdog)


def _watched(watchdog: Watchdog, items: Iterable[Item]) -> Iterator[Item]:
    """A parked camera yields a standstill each second, so this is fed by real progress."""
    with watchdog.watching("reader") as progressed:
        for item in items:
            progressed()
            yield item


def _tracked(tracker: VehicleTracker, items: Iterable[Item]) -> Iterator[Item]:
    for item in items:
        tracker.add(item)
        yield item


def drive_survey(
    detectors: DetectorPool, survey: OpenSurvey, drive: Drive, console: Console | None = None
) -> dict[str, float]:
    """Survey a road. Return the speed, and each thread's CPU cost per frame."""
    config, started, live = detectors.config, survey.started, drive.mode == "live"
    scale, watchdog = detectors.scale, detectors.watchdog
    camera = drive.source if isinstance(drive.source, CameraSource) else None
    items, view, active = _watched(watchdog, drive.items) if live else drive.items, None, None
    if console:
        tracker = VehicleTracker(
            survey, drive.first_line, detectors.clock, camera is not None, config.rating
        )
        view = LiveView(console.publisher, scale, config.rating, tracker)
        items = _tracked(tracker, items)
    with ExitStack() as stack:
        recorder = None
        if drive.record:
            recorder = SegmentWriter(
                survey.folder,
                started,
                config.frame_lines,
                config.recording,
                live,
                drive.first_line,
            )
            stack.callback(recorder.close)
        shape = started.width_px, config.frame_lines
        pipeline = Pipeline(
            detectors.workers, *shape, recorder, drive.mode, watchdog, view, detectors.ring
        )
        catch_up = _catch_up(detectors, survey, pipeline.show)
        catch_up.leave_earlier_frames()
        if console and view:
            geometry = geometry_of(started.width_px, scale, config.rating)
            console.active = active = ActiveSurvey(
                survey, geometry, tracker, view, pipeline, recorder, camera, drive.stop
            )
            console.mode = "surveying"
            stack.callback(setattr, console, "mode", "stopping")
        advance = stack.enter_context(progress("Surveying", drive.source.expected_lines))
        detectors.give_up_on(drive.stop)
        started_s, started_cpu_s, lines = time.perf_counter(), detectors.cpu_s, 0
        results = pipeline.run(items, drive.first_line, catch_up.step)
        for result in stack.enter_context(closing(results)):
            if isinstance(result, ProcessedFrame):
                message = frame_message(result, scale, detectors.backends)
                if isinstance(images := drive.source, ImageSource):
                    message.unseen = [images.with_true_cause(a, scale) for a in message.unseen]
                survey.send(message)
                if active:
                    active.note(message)
                lines += result.frame.lines
                advance(result.frame.lines)
            else:
                survey.send(message_of(result))
            if not live:
                survey.wait(give_up=drive.stop.is_set)
    if not live:
        inspect_pending(detectors, survey, drive.stop, view)
        survey.wait(0, drive.stop.is_set)
    speed = speed_kmh(lines * scale.along_mm / 1000, time.perf_counter() - started_s)
    frames = max(lines / config.frame_lines, 1)
    pipeline.cpu_s["detector"] += detectors.cpu_s - started_cpu_s  # type: ignore[assignment]
    costs = {f"{name}_core_ms": round(1000 * s / frames, 1) for name, s in pipeline.cpu_s.items()}
    return {"speed_kmh": round(speed, 1), **costs}


def inspect_pending(
    detectors: DetectorPool, survey: OpenSurvey, stop: Event, observer: Observer | None = None
) -> str | None:
    """Catch up, now that the road has ended. Return why any frames were left, if known."""
    if not survey.ledger.pending_frames or not survey.wait(0, stop.is_set):
        return None

    def show(result: ProcessedFrame) -> None:
        if observer and result.inspection and result.frame.pixels.size:
            viewer.submit(observer.inspected, result.frame, result.inspection)

    catch_up = _catch_up(detectors, survey, show)
    catch_up.road_ended = True
    detectors.give_up_on(stop)
    with (
        ThreadPoolExecutor(1) as viewer,
        progress("Catching up", survey.ledger.pending_frames) as advance,
    ):

        def work(worker: Worker) -> None:
            while not stop.is_set() and catch_up.step(worker):
                advance(1)
                survey.wait(give_up=stop.is_set)

        with ThreadPoolExecutor(len(detectors.workers)) as pool:
            list(pool.map(work, detectors.workers))
    return catch_up.problem

"""Detectors in processes of their own, so that a survey goes on when one hangs or dies."""

import logging
import math
import mmap
import os
import time
from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from threading import Event
from typing import Any, Literal

import cv2
import numpy as np
import psutil

from crackline.core.errors import CracklineError, SetAsideError
from crackline.core.optics import FlatField, Scale
from crackline.core.road import Frame
from crackline.core.watchdog import TICK_S, Watchdog
from crackline.detection.backend import Backend, choose_backend
from crackline.detection.gpu_use import why_gpu_is_idle
from crackline.detection.inspection import Inspection, OnLikely
from crackline.detection.selfcheck import built_in_frame
from crackline.detection.settings import DetectionSettings
from crackline.pipeline.forkserver import ForkServer
from crackline_kernels.array import Array
from crackline_kernels.cpu import CpuDevice
from crackline_kernels.workspace import Workspace

TRIES = 2
MAX_FRAME_LINES, WARM_UP_LINES = 20_000, 100
RESTART_PATIENCE_S = 120.0
STOPPING_PATIENCE_S = 1.5  # A signal must end a command within 5 s.
_MAP_NORESERVE = 0x4000  # Python names it only from 3.13.
Trouble = Literal["failed", "set_aside", "gpu"]
_Place = tuple[int, slice]  # Which shared memory a frame is in, and its rows there.
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class WorkerSetup:
    settings: DetectionSettings
    scale: Scale
    flat_field: FlatField | None
    frame_lines: int
    width_px: int
    hang_s: float

    def warm_up(self) -> int:
        """Compile the kernels, which every worker then inherits. Return a margin's lines."""
        cv2.setNumThreads(1)  # Each core has a frame of its own.
        cpu = choose_backend(replace(self.settings, device="cpu"))
        cpu.detector(Scale()).inspect(built_in_frame())
        detector = cpu.detector(self.scale, self.flat_field)
        detector.prepare(WARM_UP_LINES, self.width_px)
        return detector.margin_lines


def shared_lines(*shape: int) -> Array:
    """Return memory that workers made after it share. Only the pages that are written take any."""
    memory = mmap.mmap(-1, math.prod(shape), mmap.MAP_SHARED | _MAP_NORESERVE)
    return np.ndarray(shape, np.uint8, memory)


class _Helper:
    """What runs in a worker's process. Each public method but `serve` answers a request."""

    def __init__(self, setup: WorkerSetup, shared: list[Array], connection: Connection) -> None:
        self._setup, self._shared, self._connection = setup, shared, connection

    def choose(self) -> tuple[Backend, str | None]:
        backend = choose_backend(self._setup.settings)
        return backend, why_gpu_is_idle(backend)

    def start(self, backend: Backend) -> None:
        self._detector = backend.detector(self._setup.scale, self._setup.flat_field)
        self._detector.prepare(self._setup.frame_lines, self._setup.width_px)

    def inspect(self, frame: Frame, place: _Place, niceness: int, shown: bool) -> Inspection:
        with suppress(PermissionError):  # Only root may take a priority back.
            os.setpriority(os.PRIO_PROCESS, 0, niceness)
        on_likely = self._tell_likely if shown else None
        pixels = self._shared[place[0]][place[1]]
        return self._detector.inspect(replace(frame, pixels=pixels), on_likely)

    def _tell_likely(self, squares_mm: Array) -> None:
        self._connection.send(("likely", squares_mm, 0))

    def serve(self) -> None:
        while True:
            request, arguments = self._connection.recv()
            began_s = time.process_time()
            try:
                kind, answer = "done", getattr(self, request)(*arguments)
            except (CracklineError, OSError) as error:
                kind, answer = "failed", str(error) or repr(error)
            except MemoryError:
                kind, answer = "failed", "out of memory; try smaller frames, or fewer `workers`"
            except Exception as error:  # CuPy, TensorRT and ONNX Runtime each raise their own.
                kind, answer = "failed", repr(error)
            self._connection.send((kind, answer, time.process_time() - began_s))


class _StoppedError(Exception):
    pass


class Worker:
    """A frame that fails is tried again in a new process, and after that is set aside.

    Only if the CPU then inspects what the GPU could not is the GPU to blame, and given up.
    """

    def __init__(
        self,
        setup: WorkerSetup,
        margin_lines: int,
        watchdog: Watchdog | None = None,
        on_trouble: Callable[[Trouble], None] = lambda _: None,
        ring: Array | None = None,
    ) -> None:
        """Make it after `setup.warm_up`, and before this process has used a GPU.

        A frame in `ring`, which is from `shared_lines`, is read where it lies. Others are copied.
        """
        self.margin_lines, self.workspace = margin_lines, Workspace(CpuDevice())
        self.scale = setup.scale
        self._hang_s, self._watchdog = setup.hang_s, watchdog or Watchdog()
        self._shared = shared = [shared_lines(MAX_FRAME_LINES + 2 * margin_lines, setup.width_px)]
        shared += [] if ring is None else [ring.reshape(-1, setup.width_px)]
        self._server = ForkServer(lambda connection: _Helper(setup, shared, connection).serve())
        self._connection, self._process = self._server.new_helper()
        self._running: Backend | None = None
        self._on_trouble = on_trouble
        self.cpu_s = 0.0
        self.give_up_on(Event())

    def give_up_on(self, stop: Event) -> None:
        """Once this is set, a frame that takes long is left uninspected, and so are the next."""
        self._stop, self._stopped = stop, False

    def choose_backend(self) -> tuple[Backend, str | None]:
        """Also return why a GPU that is there goes unused, if one does."""
        chosen: tuple[Backend, str | None] = self._ask("choose", (), math.inf)
        return chosen

    def start(self, backend: Backend) -> None:
        self._ask("start", (backend,), math.inf)
        self.backend = self._running = backend

    def inspect(self, frame: Frame, on_likely: OnLikely | None = None) -> Inspection | None:
        """Return None if told to give up."""
        cpu = replace(self.backend, name="cpu")
        for backend in [self.backend] * TRIES + [cpu] * (cpu != self.backend):
            try:
                inspection = self._try(backend, frame, on_likely)
            except _StoppedError:
                self._end_process()
                return None
            except CracklineError as error:
                self._end_process()
                _log.error("Detection failed at line %d: %s", frame.first_line, error)
                problem = str(error)
                self._on_trouble("failed")
                continue
            if backend != self.backend:
                self.backend = backend
                self._on_trouble("gpu")
            return inspection
        stop = frame.first_line + frame.lines
        _log.error("Lines %d to %d are set aside. They become a gap.", frame.first_line, stop)
        self._on_trouble("set_aside")
        raise SetAsideError(problem)

    def _end_process(self) -> None:
        self._running = None
        self._connection.close()
        with suppress(psutil.Error):
            self._process.kill()

    def _share(self, pixels: Array) -> _Place:
        own, ring = self._shared[0], self._shared[-1]
        if pixels.flags.c_contiguous and np.may_share_memory(pixels, ring):
            first = (pixels.ctypes.data - ring.ctypes.data) // ring.shape[1]
            return -1, slice(first, first + len(pixels))
        own[: len(pixels)] = pixels
        return 0, slice(len(pixels))

    def _try(self, backend: Backend, frame: Frame, likely: OnLikely | None) -> Inspection:
        if self._stopped:
            raise _StoppedError
        if self._running != backend:
            try:
                self._connection, self._process = self._server.new_helper()
            except (EOFError, OSError, psutil.Error) as error:
                raise CracklineError(f"no process could be started for it: {error!r}") from error
            self._ask("start", (backend,), RESTART_PATIENCE_S)
            self._running = backend
        place = self._share(frame.pixels)
        niceness = os.getpriority(os.PRIO_PROCESS, 0)  # On Linux it is the calling thread's.
        request = (replace(frame, pixels=np.zeros(0)), place, niceness, bool(likely))
        inspection: Inspection = self._ask("inspect", request, self._hang_s, likely)
        return inspection

    def _ask(
        self,
        request: str,
        arguments: tuple[object, ...],
        patience_s: float,
        likely: OnLikely | None = None,
    ) -> Any:
        try:
            self._connection.send((request, arguments))
            with closing(self._answers(patience_s)) as answers:
                for kind, answer, cpu_s in answers:
                    self.cpu_s += cpu_s
                    if kind == "done":
                        return answer
                    if kind == "failed":
                        raise CracklineError(answer)
                    if likely:
                        likely(answer)
        except (EOFError, OSError, psutil.Error) as error:
            raise CracklineError("the detector's process died") from error
        raise CracklineError(f"it took over {patience_s:g} s")

    def _answers(self, patience_s: float) -> Generator[tuple[str, Any, float], None, None]:
        """Time spent waiting for a core does not count, so a busy computer sets nothing aside."""
        spent_s, last_cpu_s = 0.0, math.inf
        with self._watchdog.watching("detector") as progressed:
            while spent_s < patience_s:
                progressed()
                if self._connection.poll(TICK_S):
                    yield self._connection.recv()
                    continue
                cpu_s = sum(self._process.cpu_times()[:2])
                running = self._process.status() == psutil.STATUS_RUNNING
                spent_s += max(cpu_s - last_cpu_s, 0) if running else TICK_S
                last_cpu_s = cpu_s
                if self._stop.is_set() and spent_s > STOPPING_PATIENCE_S:
                    self._stopped = True
                    raise _StoppedError


def start_all(workers: list[Worker]) -> str | None:
    """Start them on the best backend. Return why a GPU that is there goes unused, if one does."""
    backend, why_idle = workers[0].choose_backend()
    with ThreadPoolExecutor(len(workers)) as pool:
        list(pool.map(lambda worker: worker.start(backend), workers))
    return why_idle

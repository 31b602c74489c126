"""Detectors that carry a survey on through their own failure."""

import logging
from collections.abc import Callable

from crackline.detection.detector import Detector, Inspection
from crackline.road import Frame
from crackline.watchdog import Watchdog
from crackline_kernels.workspace import Workspace

_log = logging.getLogger(__name__)


class Worker:
    """After a GPU error it takes the detector that `on_cpu` makes. After any other, the frame is
    left pending. Without `failed` to tell, an error is simply raised.
    """

    def __init__(
        self,
        detector: Detector,
        watchdog: Watchdog,
        on_cpu: Callable[[], Detector] | None = None,
        failed: Callable[[bool], None] | None = None,
    ) -> None:
        self.detector, self._watchdog = detector, watchdog
        self._on_cpu, self._failed = on_cpu, failed
        self.watcher: Callable[[Frame, Inspection], None] | None = None

    @property
    def margin_lines(self) -> int:
        return self.detector.margin_lines

    @property
    def workspace(self) -> Workspace:
        return self.detector.workspace

    def inspect(self, frame: Frame) -> Inspection | None:
        try:
            with self._watchdog.watching("detector"):
                inspection = self.detector.inspect(frame)
        except Exception as error:  # CuPy, TensorRT and ONNX Runtime each raise their own kinds.
            if self._failed is None:
                raise
            _log.error("Detection failed at line %d: %r", frame.first_line, error)
            on_cpu, self._on_cpu = self._on_cpu, None
            self._failed(on_cpu is not None)
            if on_cpu is None:
                return None
            self.detector = on_cpu()
            return self.inspect(frame)
        if self.watcher:
            self.watcher(frame, inspection)
        return inspection

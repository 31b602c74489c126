"""The self-check and the benchmark of `make gpu-check`, for each backend that is installed.

A backend that fails its self-check is timed all the same, since a visit to a GPU may be short.
"""

import sys
import traceback

from crackline.benchmark.report import measure
from crackline.core.optics import Scale
from crackline.detection.backend import choose_backend, gpu_absence, gpu_backends, self_check
from crackline.detection.settings import DetectionSettings
from crackline.pipeline.threads import default_workers
from crackline.simulation import SimulatedRoad
from crackline.sources.simulated import SimulatedSource

FRAMES, FRAME_LINES = 50, 2000


def main() -> bool:
    """Return whether every GPU backend passed."""
    if absence := gpu_absence():
        print(f"There is no GPU to check: {absence}")
        return False
    cpu = choose_backend(DetectionSettings(device="cpu"))
    source = SimulatedSource(SimulatedRoad(), FRAMES * FRAME_LINES)
    items, shape, passed = list(source.items()), (FRAME_LINES, source.width_px), True
    # Our own kernels come first, because TensorRT may take minutes to build its engines.
    for backend in [*reversed(gpu_backends(cpu)), cpu]:
        if backend is not cpu:
            problem = self_check(backend)
            print(f"Self-check of {backend.name}: {f'FAILED: {problem}' if problem else 'passed'}")
            passed &= problem is None
        try:
            report = measure(backend, Scale(), items, source.description, shape, default_workers())
            print(report.text(), end="\n\n", flush=True)
        except Exception:  # CuPy, NVRTC and TensorRT each raise their own kinds.
            traceback.print_exc()
            passed = False
    return passed


if __name__ == "__main__":
    sys.exit(not main())

"""Launches that are recorded once and then replayed: on a GPU, as one CUDA graph."""

from collections.abc import Callable
from typing import Generic, TypeVar

from crackline_kernels.array import DeviceArray
from crackline_kernels.workspace import Device

_Result = TypeVar("_Result")


class Replay(Generic[_Result]):
    """Spares the host a network's Python, for as long as its inputs keep their place and shape.

    A function is recorded when it is called for the second time in a row on the same arrays. By
    then it must allocate, upload and wait for nothing, and return buffers that it keeps.
    """

    _result: _Result

    def __init__(self, device: Device) -> None:
        self._device = device
        self._last: object = None
        self._replay: Callable[[], None] | None = None

    def __call__(self, function: Callable[..., _Result], *inputs: DeviceArray) -> _Result:
        device = self._device

        def work() -> None:
            self._result = function(*inputs)

        # Not the bound method, which would tie its network's memory into a cycle.
        call = function.__name__, [(device.address(each), each.shape) for each in inputs]
        if call != self._last or not device.can_replay:
            self._last = self._replay = None
            work()
            self._last = call
        else:
            self._replay = self._replay or device.recorded(work)
            self._replay()
        return self._result

"""The part of CuPy that the launchers use, with the real .cu files run on the CPU.

It is stricter than CuPy: arguments must have the kernel's own types, device arrays allow no
arithmetic, a write just outside an array fails the launch, and a capture may only launch and fill.
"""

import ctypes
import re
import subprocess
import tempfile
import threading
from contextlib import nullcontext
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np

GUARD_BYTES, GUARD = 4096, 0xA5
TYPES = {"unsigned char": np.uint8, "short": np.int16, "int": np.int32, "float": np.float32}
KERNEL = re.compile(r'extern "C" __global__ void (\w+)\((.*?)\)', re.DOTALL)
reversed_threads = False
_thread = threading.local()


def enqueue(work):
    """Do something now or, during a capture, whenever its graph is launched."""
    if capturing():
        _thread.graph.append(work)
    else:
        work()


def capturing():
    return getattr(_thread, "graph", None) is not None


class DeviceArray:
    def __init__(self, host, guards):
        assert host.flags.c_contiguous
        self.host, self.guards = host, guards
        self.shape, self.size, self.dtype = host.shape, host.size, host.dtype
        self.data = SimpleNamespace(ptr=host.ctypes.data)

    def __len__(self):
        return len(self.host)

    def __getitem__(self, part):
        assert isinstance(part, slice), "reading one element would stall a GPU"
        return DeviceArray(self.host[part], self.guards)

    def __array__(self, *_, **__):
        raise TypeError("device memory used on the host")

    def reshape(self, shape):
        return DeviceArray(self.host.reshape(shape), self.guards)

    def copy(self):
        copy = empty(self.shape, self.dtype)
        copy.host[...] = self.host
        return copy

    def fill(self, value):
        enqueue(lambda: self.host.fill(value))

    def set(self, array, stream):
        assert (array.shape, array.dtype) == (self.shape, self.dtype)
        self.host[...] = array


def empty(shape, dtype):
    assert not capturing()
    size = int(np.prod(shape)) * np.dtype(dtype).itemsize
    memory = np.full(size + 2 * GUARD_BYTES + 256, GUARD, np.uint8)
    start = GUARD_BYTES + -memory.ctypes.data % 256
    host = memory[start : start + size].view(dtype).reshape(shape)
    return DeviceArray(host, (memory[:start], memory[start + size :]))


def zeros(shape, dtype):
    array = empty(shape, dtype)
    array.host[...] = 0
    return array


def asnumpy(array, stream, out, blocking):
    """Until the stream is waited for, the copy holds rubbish."""
    assert not blocking
    assert not capturing()
    out.view(np.uint8).fill(GUARD)
    stream.copies.append((out, array.host.copy()))


@cache
def _compile(code):
    launchers = "".join(
        f'extern "C" void launch_{name}(int blocks, int threads, int reversed, void** values)'
        f"{{ launch({name}, blocks, threads, reversed, values); }}\n"
        for name, _ in KERNEL.findall(code)
    )
    header = Path(__file__).with_name("cuda_on_cpu.h")
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/kernels.so"
        options = ["-std=c++17", "-O3", "-ffp-contract=off", "-shared", "-fPIC"]
        command = ["g++", *options, "-include", header, "-o", library, "-x", "c++", "-"]
        subprocess.run(command, input=code + launchers, text=True, check=True)
        return ctypes.CDLL(library)


def _argument(value, declaration):
    kind, pointer = re.match(r"\s*(?:const )?([a-z ]+?)(\*?) \w+$", declaration).groups()
    assert isinstance(value, DeviceArray if pointer else np.generic), declaration
    assert value.dtype == TYPES[kind], declaration
    return np.array(value.data.ptr, np.uint64) if pointer else np.array(value)


class RawModule:
    def __init__(self, code, options):
        self.code = code

    def get_function(self, name):
        declarations = dict(KERNEL.findall(self.code))[name].split(",")
        launcher = getattr(_compile(self.code), f"launch_{name}")

        def kernel(grid, block, values):
            assert grid[0] > 0, "CUDA refuses an empty grid"
            held = [_argument(*pair) for pair in zip(values, declarations, strict=True)]
            pointers = (ctypes.c_void_p * len(held))(*(value.ctypes.data for value in held))
            launcher(grid[0], block[0], reversed_threads, pointers)
            for value in values:
                for guard in getattr(value, "guards", ()):
                    assert (guard == GUARD).all(), f"{name} wrote outside an array"

        return lambda *arguments: enqueue(lambda: kernel(*arguments))


class Stream(nullcontext):
    ptr = 1

    def __init__(self, non_blocking):
        super().__init__()
        self.copies = []

    def begin_capture(self):
        assert not capturing()
        _thread.graph = []

    def end_capture(self):
        graph, _thread.graph = _thread.graph, None
        return SimpleNamespace(launch=lambda stream: [work() for work in graph])

    def synchronize(self):
        assert not capturing()
        while self.copies:
            np.copyto(*self.copies.pop())


cuda = SimpleNamespace(
    Stream=Stream,
    alloc_pinned_memory=bytearray,
    runtime=SimpleNamespace(
        getDeviceCount=lambda: 1,
        getDevice=lambda: 0,
        getDeviceProperties=lambda _: {"name": b"emulated"},
    ),
)

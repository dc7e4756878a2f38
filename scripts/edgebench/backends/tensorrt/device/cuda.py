"""The little of the CUDA runtime that an engine needs, through ctypes."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_float, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, Callable, Dict, List, Sequence

import numpy as np

from edgebench.api.tensors import Array
from edgebench.errors import Transient, failure

NAMES = ["libcudart.so" + suffix for suffix in ("", ".13", ".12", ".11.0", ".10.2")]
TOOLKIT = "/usr/local/cuda/lib64"
TO_DEVICE, TO_HOST = 1, 2
THIS_THREAD = 1  # cudaStreamCaptureModeThreadLocal
HANDLE = POINTER(c_void_p)
# Without these, ctypes would cut pointers to 32 bits.
SIGNATURES: Dict[str, List[Any]] = {
    "cudaMalloc": [HANDLE, c_size_t],
    "cudaFree": [c_void_p],
    "cudaMallocHost": [HANDLE, c_size_t],
    "cudaFreeHost": [c_void_p],
    "cudaMemcpyAsync": [c_void_p, c_void_p, c_size_t, c_int, c_void_p],
    "cudaStreamCreate": [HANDLE],
    "cudaStreamSynchronize": [c_void_p],
    "cudaEventCreate": [HANDLE],
    "cudaEventRecord": [c_void_p, c_void_p],
    "cudaEventElapsedTime": [POINTER(c_float), c_void_p, c_void_p],
    "cudaStreamBeginCapture": [c_void_p, c_int],
    "cudaStreamEndCapture": [c_void_p, HANDLE],
    "cudaGraphInstantiate": [HANDLE, c_void_p, c_void_p, c_void_p, c_size_t],  # up to CUDA 11
    "cudaGraphInstantiateWithFlags": [HANDLE, c_void_p, c_uint64],  # from 11.4
    "cudaGraphLaunch": [c_void_p, c_void_p],
}


class Cuda:
    """One stream on the first GPU."""

    def __init__(self) -> None:
        self._library = _load()
        self._library.cudaGetErrorString.restype = c_char_p
        for name, types in SIGNATURES.items():
            if hasattr(self._library, name):
                getattr(self._library, name).argtypes = types
        self.stream = self.create("cudaStreamCreate")

    def call(self, name: str, *arguments: Any) -> None:
        status = getattr(self._library, name)(*arguments)
        if status:
            cause = self._library.cudaGetErrorString(status).decode()
            raise failure(f"{name} failed: {cause}", transient=cause == "out of memory")

    def create(self, name: str, *arguments: Any) -> int:
        handle = c_void_p()
        self.call(name, byref(handle), *arguments)
        return handle.value or 0

    def wait(self) -> None:
        self.call("cudaStreamSynchronize", self.stream)

    def elapsed_ms(self, start: int, end: int) -> float:
        elapsed = c_float()
        self.call("cudaEventElapsedTime", byref(elapsed), start, end)
        return elapsed.value

    def captured(self, enqueue: Callable[[], None]) -> Callable[[], None]:
        """What launches all of that work at once, as a CUDA graph."""
        graph = c_void_p()
        self.call("cudaStreamBeginCapture", self.stream, THIS_THREAD)
        enqueue()
        self.call("cudaStreamEndCapture", self.stream, byref(graph))
        if hasattr(self._library, "cudaGraphInstantiateWithFlags"):
            ready = self.create("cudaGraphInstantiateWithFlags", graph, 0)
        else:
            ready = self.create("cudaGraphInstantiate", graph, None, None, 0)
        return lambda: self.call("cudaGraphLaunch", ready, self.stream)


class Buffer:
    """Memory on the GPU, and as much on the host: pinned, so that a copy needs no staging."""

    def __init__(self, cuda: Cuda, size: int) -> None:
        self._cuda = cuda
        self.size = max(size, 1)  # even an empty tensor needs an address
        self.address = cuda.create("cudaMalloc", self.size)
        self._pinned = cuda.create("cudaMallocHost", self.size)

    def hold(self, dtype: str, shape: Sequence[int]) -> None:
        """From now on the host's side is `tensor`, and only its bytes are copied."""
        memory: Any = (ctypes.c_char * self.size).from_address(self._pinned)
        self.tensor: Array = np.ndarray(tuple(shape), dtype, memory)

    def upload(self) -> None:
        self._copy(self.address, self._pinned, TO_DEVICE)

    def download(self) -> None:
        self._copy(self._pinned, self.address, TO_HOST)

    def free(self) -> None:
        self._cuda.call("cudaFree", self.address)
        self._cuda.call("cudaFreeHost", self._pinned)

    def _copy(self, target: int, source: int, kind: int) -> None:
        cuda = self._cuda
        cuda.call("cudaMemcpyAsync", target, source, self.tensor.nbytes, kind, cuda.stream)


def _load() -> Any:
    wheels = (file for each in sys.path for file in Path(each).glob("nvidia/*/lib/libcudart.so*"))
    for name in [*NAMES, *(f"{TOOLKIT}/{each}" for each in NAMES), *map(str, wheels)]:
        try:
            return ctypes.CDLL(name)
        except OSError:
            continue
    cause = f"the device has no libcudart.so on its library path or in {TOOLKIT}"
    remedy = "install CUDA, or its runtime alone with pip: nvidia-cuda-runtime (-cu12 for CUDA 12)"
    raise Transient(f"{cause}; {remedy}")

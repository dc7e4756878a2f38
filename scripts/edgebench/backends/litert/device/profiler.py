"""LiteRT's profiler. Python has no way to it, but the wheel holds the C library."""

import ctypes
import json
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint64, c_void_p
from pathlib import Path
from typing import Any, List, Optional, Tuple

from edgebench.agent.installed import is_older, package_folder, version
from edgebench.api.tensors import Tensors
from edgebench.errors import Failed

FILE = "steps.json"
PACKAGE, LIBRARY = "ai_edge_litert", "libLiteRt.so"
OLDEST_VERSION = "2.2"  # earlier releases of the C API take other arguments
CPU, WRITE = 1, 1  # a LiteRtHwAccelerators and a LiteRtTensorBufferLockMode
BUILT_IN, DELEGATED = 1 << 1, 1 << 3  # the types of an operator's event
WHOLE_RUN = b"Invoke", 1  # the tag and the type of the event around the main graph
FIRST_SIGNATURE = c_size_t(0)
TENSOR_TYPE_BYTES = 256  # more than a LiteRtRankedTensorType takes
STATEFUL = "stateful"  # a file in place of the profile: this API loads no variable tensors
WARM_UP_RUNS = 3

Step = Tuple[str, Optional[int], int]  # its name, its operator if that is built in, microseconds


class Event(ctypes.Structure):
    _fields_ = (
        ("tag", c_char_p),
        ("type", c_int),
        ("start_us", c_uint64),
        ("elapsed_us", c_uint64),
        ("memory", c_size_t * 6),
        ("operator", c_uint64),
        ("subgraph", c_uint64),
        ("source", c_int),
    )


def write(model: Path, threads: int, folder: Path, inputs: Tensors, runs: int) -> None:
    """Nothing, if this LiteRT has no profiler."""
    library = find_library()
    if library is None:
        return
    profiled = ProfiledModel(library, model, threads, inputs)
    totals, recorded = zip(*[profiled.run() for _ in range(WARM_UP_RUNS + runs)][WARM_UP_RUNS:])
    if len({tuple(step[:2] for step in run) for run in recorded}) != 1:
        raise Failed("LiteRT's profiler saw other operators from one run to the next")
    steps = [
        {"name": names[0], "operator": operators[0], "time_ms": sum(times_us) / 1000 / runs}
        for names, operators, times_us in (zip(*same) for same in zip(*recorded))
    ]
    (folder / FILE).write_text(json.dumps({"run_ms": sum(totals) / runs, "steps": steps}))


def find_library() -> Optional[Path]:
    folder = package_folder(PACKAGE)
    if folder and not is_older(version(PACKAGE) or "", OLDEST_VERSION):
        return next(folder.glob(LIBRARY), None)
    return None


class ProfiledModel:
    """The model under XNNPACK with its default flags, as the interpreter runs it.

    Nothing is freed: the process ends with the profile.
    """

    def __init__(self, library: Path, model: Path, threads: int, inputs: Tensors) -> None:
        self._library = ctypes.CDLL(str(library))
        self._environment = self._get("CreateEnvironment", 0, None)
        loaded = self._get("CreateModelFromFile", self._environment, bytes(model))
        self._model = self._get(
            "CreateCompiledModel", self._environment, loaded, self._options(threads)
        )
        self._profiler = self._get("CompiledModelGetProfiler", self._model)
        signature = self._get("GetModelSignature", loaded, FIRST_SIGNATURE)
        self._inputs, self._outputs = (self._buffers(signature, s) for s in ("Input", "Output"))
        for number, buffer in enumerate(self._inputs):
            name = self._get("GetSignatureInputName", signature, c_size_t(number), kind=c_char_p)
            self._fill(buffer, inputs[name.value.decode()].tobytes())

    def run(self) -> Tuple[float, List[Step]]:
        """The milliseconds of one run, and its steps."""
        self._call("StartProfiler", self._profiler)  # which forgets the last run
        sides = [c_size_t(len(self._inputs)), self._inputs]
        sides += [c_size_t(len(self._outputs)), self._outputs]
        self._call("RunCompiledModel", self._model, FIRST_SIGNATURE, *sides)
        count = self._get("GetNumProfilerEvents", self._profiler, kind=c_int)
        events = (Event * count.value)()
        self._call("GetProfilerEvents", self._profiler, count, events)
        # Not the whole call: it also registers buffers, which the timed interpreter never does.
        run_us = next(each.elapsed_us for each in events if (each.tag, each.type) == WHOLE_RUN)
        return run_us / 1000, [
            (each.tag.decode(), each.operator if each.type == BUILT_IN else None, each.elapsed_us)
            for each in events
            # The time of a loop or a branch includes its body's.
            if each.type in (BUILT_IN, DELEGATED) and each.subgraph == 0
        ]

    def _options(self, threads: int) -> Any:
        options = self._get("CreateOptions")
        self._call("SetOptionsHardwareAccelerators", options, CPU)
        self._settings = {  # the library keeps pointers to these
            b"runtime_options_string": b"enable_profiling = true\n",
            b"xnnpack": b"num_threads = %d\n" % threads,
        }
        keep = ctypes.CDLL(None).strlen  # as their destructor, which must not free them
        for name, text in self._settings.items():
            opaque = self._get("CreateOpaqueOptions", name, text, keep)
            self._call("AddOpaqueOptions", options, opaque)
        return options

    def _buffers(self, signature: Any, side: str) -> Any:
        count = self._get(f"GetNumSignature{side}s", signature, kind=c_size_t).value
        buffers = (c_void_p * count)()
        for number in map(c_size_t, range(count)):
            tensor = self._get(f"GetSignature{side}TensorByIndex", signature, number)
            tensor_type = ctypes.create_string_buffer(TENSOR_TYPE_BYTES)
            self._call("GetRankedTensorType", tensor, tensor_type)
            needs = self._get(
                f"GetCompiledModel{side}BufferRequirements", self._model, FIRST_SIGNATURE, number
            )
            buffers[number.value] = self._get(
                "CreateManagedTensorBufferFromRequirements", self._environment, tensor_type, needs
            )
        return buffers

    def _fill(self, address: int, content: bytes) -> None:
        buffer, memory = c_void_p(address), c_void_p()
        size = self._get("GetTensorBufferPackedSize", buffer, kind=c_size_t).value
        if size != len(content):
            raise Failed(f"LiteRT's profiler takes {size} bytes for an input of {len(content)}")
        self._call("LockTensorBuffer", buffer, byref(memory), WRITE)
        ctypes.memmove(memory, content, size)
        self._call("UnlockTensorBuffer", buffer)

    def _get(self, function: str, *arguments: Any, kind: Any = c_void_p) -> Any:
        """What it leaves in its last argument."""
        result = kind()
        self._call(function, *arguments, byref(result))
        return result

    def _call(self, function: str, *arguments: Any) -> None:
        status = getattr(self._library, "LiteRt" + function)(*arguments)
        if status:
            raise Failed(f"LiteRt{function} failed with status {status}, so there is no profile")

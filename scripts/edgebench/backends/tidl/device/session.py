"""What running on the C7x takes, in either runtime."""

import ctypes
import json
import os
import re
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from time import monotonic
from typing import Any, Dict, Iterator, List, Optional

from edgebench.api.session import BaseSession
from edgebench.api.tensors import Array, Tensors
from edgebench.backends.tidl.device.benchmark import (
    Benchmark,
    mean_times,
    parse_benchmark,
    progress,
)
from edgebench.errors import Transient

SETTINGS = "tidl.json"
CONSOLE, SUBGRAPH_TIMES = "console.txt", "subgraphs.json"
WARM_UP_RUNS = 3
# Read as TI's libraries load. They turn on the subgraphs' time stamps, and ONNX's own ranks.
VARIABLES = {"TIDL_RT_PERFSTATS": "1", "TIDL_RT_ONNX_VARDIM": "1"}
CHECK_EVERY_S = 0.05
# Not VX_ZONE_ERROR, which healthy runs print too.
FAILURE = re.compile(r"TIDL_RT_OVX: ERROR.*|ERROR: Running TIDL graph.*")
ADVICE = "see that the C7x's firmware is running, and is of the SDK that the artifacts are for"


class AcceleratedSession(BaseSession):
    def __init__(self, folder: Path, threads: int) -> None:
        os.environ.update(VARIABLES)
        self._folder, self._threads = folder, threads
        self._settings = json.loads((folder / SETTINGS).read_text(encoding="utf-8"))
        self._options = dict(self._settings["options"], artifacts_folder=str(folder / "artifacts"))
        with _watched_console():
            self._engine = self._open(dict(self._options, debug_level="0"), None)
        self._is_proven, self._next_check = False, 0.0
        self._parts: Dict[str, float] = {}

    def run(self, inputs: Tensors) -> Tensors:
        if self._is_proven:
            outputs = self._engine.run(inputs)
        else:
            with _watched_console():
                outputs = self._engine.run(inputs)
            self._is_proven = True
        # A C7x may also fail later. Asking takes time, so a fast network is not asked every run.
        if monotonic() >= self._next_check:
            self._require_results(*progress(self._engine.benchmark_data()))
            self._next_check = monotonic() + CHECK_EVERY_S
        shapes = self._settings["outputs"]
        return {name: _in_shape(outputs[name], shape) for name, shape in shapes.items()}

    def parts(self, inputs: Tensors) -> Dict[str, float]:
        # A DDR counter that misses a run keeps its last reading.
        self._parts = dict(self._parts, **self._measure(inputs).parts())
        return self._parts

    def write_trace(self, folder: Path, inputs: Tensors) -> None:
        """Of one run, which alone has the user's `debug_level`. It ends the session."""
        del self._engine  # the C7x's memory may not hold the network twice
        with _watched_console(folder / CONSOLE):
            self._engine = self._open(self._options, folder)
            self._engine.run(inputs)
        self._benchmark()
        self._engine.write_trace(folder)

    def write_profile(self, folder: Path, inputs: Tensors, runs: int) -> None:
        """Printing slows a run, so cycles come from a run of their own. It ends the session."""
        if self._options.get("debug_level", "0") != "0":
            self.write_trace(folder, inputs)
        del self._engine
        with _watched_console():
            self._engine = self._open(dict(self._options, debug_level="0"), folder)
        for _ in range(WARM_UP_RUNS):
            self._engine.run(inputs)
        measured = [self._measure(inputs) for _ in range(runs)]
        (folder / SUBGRAPH_TIMES).write_text(json.dumps(mean_times(measured)))
        self._engine.write_trace(folder)

    def _open(self, options: Dict[str, str], traces: Optional[Path]) -> Any:
        """An engine, with `run`, `benchmark_data` and `write_trace`."""
        raise NotImplementedError

    def _measure(self, inputs: Tensors) -> Benchmark:
        self._engine.run(inputs)
        return self._benchmark()

    def _benchmark(self) -> Benchmark:
        data = self._engine.benchmark_data()
        benchmark = parse_benchmark(data)
        self._require_results(*progress(data))
        return benchmark

    def _require_results(self, ran: int, loaded: int) -> None:
        """TI's runtimes go on without the C7x, or without a result, and raise nothing."""
        if not ran or ran < loaded:
            compiled = len(self._settings["subgraphs"])
            cause = f"the C7x ran {ran} of the {compiled} compiled subgraphs"
            raise Transient(f"{cause}; {ADVICE}")


def _in_shape(output: Array, shape: List[Optional[int]]) -> Array:
    """TIDL gives every tensor four or six axes."""
    if list(output.shape) == shape or output.ndim == len(shape):
        return output
    if None not in shape:
        return output.reshape(shape)
    return output.reshape(output.shape[output.ndim - len(shape) :])


@contextmanager
def _watched_console(copy: Optional[Path] = None) -> Iterator[None]:
    """Fails if TI's C code prints a failure, which it may tell in no other way."""

    def redirect(descriptor: int) -> None:
        sys.stdout.flush()
        ctypes.CDLL(None).fflush(None)
        os.dup2(descriptor, 1)

    with os.fdopen(os.dup(1), "wb") as before, tempfile.TemporaryFile() as console:
        redirect(console.fileno())
        try:
            yield
        finally:
            redirect(before.fileno())
            console.seek(0)
            printed = console.read()
            before.write(printed)
    if copy:
        copy.write_bytes(printed)
    failure = FAILURE.search(printed.decode(errors="replace"))
    if failure:
        raise Transient(f"TI's runtime printed {failure.group().strip()!r}; {ADVICE}")

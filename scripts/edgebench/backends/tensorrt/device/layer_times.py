"""Each layer's time, as TensorRT reports it to a profiler on the execution context."""

import json
from collections import OrderedDict
from pathlib import Path
from time import perf_counter
from typing import Any, Callable, Dict

import tensorrt as trt

from edgebench.backends.tensorrt.device import files
from edgebench.errors import Failed

WARM_UP_RUNS = 3  # the first profiled run creates the profiler's events


class Totals(trt.IProfiler):
    def __init__(self) -> None:
        trt.IProfiler.__init__(self)
        self.ms: Dict[str, float] = OrderedDict()

    def report_layer_time(self, layer_name: str, ms: float) -> None:
        self.ms[layer_name] = self.ms.get(layer_name, 0.0) + ms


def write(context: Any, execute: Callable[[], None], folder: Path, runs: int) -> None:
    """`execute` runs the engine to its end. The context keeps the profiler for good."""
    context.profiler = totals = Totals()
    for _ in range(WARM_UP_RUNS):
        execute()
    totals.ms.clear()
    start = perf_counter()
    for _ in range(runs):
        execute()
    run_ms = (perf_counter() - start) * 1000 / runs
    if not totals.ms:
        raise Failed(f"TensorRT {trt.__version__} reported no layer to its profiler")
    layers = [[name, ms / runs] for name, ms in totals.ms.items()]
    (folder / files.LAYER_TIMES).write_text(json.dumps({"run_ms": run_ms, "layers": layers}))

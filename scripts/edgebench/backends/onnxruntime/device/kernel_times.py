"""Boils a profile down on the device: that of a hundred runs takes tens of megabytes."""

import json
from pathlib import Path
from time import perf_counter
from typing import Any, Dict, List

from edgebench.api.tensors import Tensors
from edgebench.errors import Failed

FILE = "kernels.json"
KERNEL_EVENT, RUN_EVENT = "_kernel_time", "model_run"
CONTROL_FLOW = ("If", "Loop", "Scan")
KEPT = (
    *("op_name", "provider", "input_type_shape", "output_type_shape"),
    *("activation_size", "output_size"),
)
WARM_UP_RUNS = 3  # the first plans the memory, and the second allocates by that plan

Event = Dict[str, Any]


def write(session: Any, folder: Path, inputs: Tensors, runs: int) -> None:
    """The session was opened with the profiler on, which cannot be switched on later."""
    for _ in range(WARM_UP_RUNS):
        session.run(None, inputs)
    start = perf_counter()
    for _ in range(runs):
        session.run(None, inputs)
    run_ms = (perf_counter() - start) * 1000 / runs
    file = Path(session.end_profiling())
    recorded = split_runs(read_events(file))
    file.unlink()
    if len(recorded) != WARM_UP_RUNS + runs:
        raise Failed(
            f"ONNX Runtime's profiler recorded {len(recorded)} of {WARM_UP_RUNS + runs} runs; "
            "it keeps at most a million events"
        )
    summary = {"run_ms": run_ms, "kernels": mean_kernels(recorded[WARM_UP_RUNS:])}
    (folder / FILE).write_text(json.dumps(summary))


def read_events(file: Path) -> List[Event]:
    # Version 1.11.0, which JetPack 4 has, ends a list with a comma where it leaves a tensor out.
    return json.loads(file.read_text(encoding="utf-8").replace("]},]", "]}]"))


def split_runs(events: List[Event]) -> List[List[Event]]:
    """The kernels of each run. An event is listed when it ends, so after those inside it."""
    runs: List[List[Event]] = []
    kernels: List[Event] = []
    for event in events:
        if event["name"] == RUN_EVENT:
            runs.append(kernels)
            kernels = []
        elif event["name"].endswith(KERNEL_EVENT):
            if event["args"]["op_name"] in CONTROL_FLOW:  # whose time includes its body's
                kernels = [each for each in kernels if each["ts"] < event["ts"]]
            kernels.append(event)
    return runs


def mean_kernels(runs: List[List[Event]]) -> List[Dict[str, Any]]:
    kernels: Dict[str, Dict[str, Any]] = {}
    for run in runs:
        for event in run:
            name = event["name"][: -len(KERNEL_EVENT)]
            if name not in kernels:
                kernels[name] = {key: event["args"][key] for key in KEPT if key in event["args"]}
                kernels[name].update(name=name, time_ms=0.0)
            kernels[name]["time_ms"] += event["dur"] / 1000 / len(runs)
    return list(kernels.values())

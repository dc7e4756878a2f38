"""The mean time of each subgraph and of its copies, by `get_TI_benchmark_data`."""

import json
from pathlib import Path
from typing import Any, Callable, Dict, List

from edgebench.api.tensors import Tensors
from edgebench.backends.tidl.device.benchmark import SUBGRAPH, Benchmark

FILE = "subgraphs.json"
WARM_UP_RUNS = 3


def write(
    engine: Any, benchmark: Callable[[], Benchmark], folder: Path, inputs: Tensors, runs: int
) -> None:
    def mean_ms(step: str, position: int) -> float:
        return float(sum(getattr(each, step)[position] for each in measured) / runs / 1e6)

    for _ in range(WARM_UP_RUNS):
        engine.run(inputs)
    measured: List[Benchmark] = []
    for _ in range(runs):
        engine.run(inputs)
        measured.append(benchmark())
    data: Dict[str, int] = engine.benchmark_data()
    starts = [found for found in map(SUBGRAPH.fullmatch, data) if found]
    subgraphs = [
        {
            "name": start.group(1),
            **{f"{step}_ms": mean_ms(f"{step}_ns", at) for step in ("copy_in", "proc", "copy_out")},
        }
        for at, start in sorted(enumerate(starts), key=lambda each: data[each[1].group()])
    ]
    run_ms = sum(each.run_ns for each in measured) / runs / 1e6
    (folder / FILE).write_text(json.dumps({"runs": runs, "run_ms": run_ms, "subgraphs": subgraphs}))

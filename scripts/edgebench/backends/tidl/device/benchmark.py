"""What `get_TI_benchmark_data` tells of the last run."""

import re
from typing import Any, Dict, Iterable, List, NamedTuple, Tuple

from edgebench.errors import Failed

SUBGRAPH = re.compile(r"ts:subgraph_(.+)_proc_start")
STARTED = "proc_start"
STEPS = ("copy_in", "proc", "copy_out")


class Benchmark(NamedTuple):
    run_ns: int
    subgraphs: Dict[str, Dict[str, int]]  # the ns of each one's steps, in the order of running
    ddr_bytes: Dict[str, int]  # read and write; without a counter that stood still or wrapped

    def total_ns(self, step: str) -> int:
        return sum(steps[step] for steps in self.subgraphs.values())

    def parts(self) -> Dict[str, float]:
        return {
            "copy_in_ms": self.total_ns("copy_in") / 1e6,
            "compute_ms": self.total_ns("proc") / 1e6,
            "copy_out_ms": self.total_ns("copy_out") / 1e6,
            **{f"ddr_{way}_mb": size / 1e6 for way, size in self.ddr_bytes.items()},
        }


def parse_benchmark(data: Dict[str, int]) -> Benchmark:
    def span(name: str) -> int:
        if name + "_start" not in data or name + "_end" not in data:
            raise Failed(f"get_TI_benchmark_data has an unknown format: it lacks {name}")
        return int(data[name + "_end"]) - int(data[name + "_start"])

    starts = [
        (data[found.group()], found.group(1)) for found in map(SUBGRAPH.fullmatch, data) if found
    ]
    subgraphs = {
        name: {step: span(f"ts:subgraph_{name}_{step}") for step in STEPS}
        for _, name in sorted(starts)
    }
    traffic = {way: span(f"ddr:{way}") for way in ("read", "write") if f"ddr:{way}_end" in data}
    moved = {way: size for way, size in traffic.items() if size > 0}
    return Benchmark(span("ts:run"), subgraphs, moved)


def mean_times(runs: List[Benchmark]) -> Dict[str, Any]:
    """Of a run, and of each subgraph and its copies."""

    def mean_ms(times_ns: Iterable[int]) -> float:
        return sum(times_ns) / len(runs) / 1e6

    subgraphs = [
        {
            "name": name,
            **{f"{step}_ms": mean_ms(run.subgraphs[name][step] for run in runs) for step in STEPS},
        }
        for name in runs[-1].subgraphs
    ]
    run_ms = mean_ms(run.run_ns for run in runs)
    return {"runs": len(runs), "run_ms": run_ms, "subgraphs": subgraphs}


def progress(data: Dict[str, int]) -> Tuple[int, int]:
    """How many subgraphs gave results, and how many are loaded. Cheap enough for every run.

    The time on the C7x is stamped even if the graph fails. Only the copy out is then skipped, and
    keeps the stamps of an earlier run.
    """
    stems = [key[: -len(STARTED)] for key in data if key.endswith(STARTED)]
    finished = sum(
        data[stem + STARTED]
        < data.get(stem + "proc_end", 0)
        <= data.get(stem + "copy_out_start", 0)
        for stem in stems
    )
    return finished, len(stems)

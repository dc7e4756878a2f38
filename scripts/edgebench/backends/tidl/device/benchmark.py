"""What `get_TI_benchmark_data` tells of the last run."""

import re
from typing import Dict, List, NamedTuple, Tuple

from edgebench.errors import Failed

SUBGRAPH = re.compile(r"ts:subgraph_(.+)_proc_start")
STARTED = "proc_start"


class Benchmark(NamedTuple):
    run_ns: int
    # For each subgraph.
    copy_in_ns: List[int]
    proc_ns: List[int]
    copy_out_ns: List[int]
    ddr_bytes: Dict[str, int]  # read and write; without a counter that stood still or wrapped

    def parts(self) -> Dict[str, float]:
        return {
            "copy_in_ms": sum(self.copy_in_ns) / 1e6,
            "compute_ms": sum(self.proc_ns) / 1e6,
            "copy_out_ms": sum(self.copy_out_ns) / 1e6,
            **{f"ddr_{way}_mb": size / 1e6 for way, size in self.ddr_bytes.items()},
        }


def parse_benchmark(data: Dict[str, int]) -> Benchmark:
    def span(name: str) -> int:
        if name + "_start" not in data or name + "_end" not in data:
            raise Failed(f"get_TI_benchmark_data has an unknown format: it lacks {name}")
        return int(data[name + "_end"]) - int(data[name + "_start"])

    subgraphs = [found.group(1) for found in map(SUBGRAPH.fullmatch, data) if found]
    copy_in, proc, copy_out = (
        [span(f"ts:subgraph_{name}_{step}") for name in subgraphs]
        for step in ("copy_in", "proc", "copy_out")
    )
    traffic = {way: span(f"ddr:{way}") for way in ("read", "write") if f"ddr:{way}_end" in data}
    moved = {way: size for way, size in traffic.items() if size > 0}
    return Benchmark(span("ts:run"), copy_in, proc, copy_out, moved)


def progress(data: Dict[str, int]) -> Tuple[int, int]:
    """How many subgraphs gave an answer, and how many are loaded. Cheap enough for every run.

    The time on the C7x is stamped even if the graph fails. Only the copy out is then skipped, and
    keeps the stamps of an earlier run.
    """
    stems = [key[: -len(STARTED)] for key in data if key.endswith(STARTED)]
    answered = sum(
        data[stem + STARTED]
        < data.get(stem + "proc_end", 0)
        <= data.get(stem + "copy_out_start", 0)
        for stem in stems
    )
    return answered, len(stems)

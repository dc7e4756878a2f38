"""One round of a timing: a fresh process for each variant, taking turns in blocks."""

import os
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING, Dict, List

from edgebench.agent import system
from edgebench.agent.benchmark_process import BenchmarkProcess, fresh_process
from edgebench.agent.channel import Message
from edgebench.agent.sensors.sampler import Sampler

if TYPE_CHECKING:
    from edgebench.api.timing import SharedRound

YARDSTICK = "yardstick"
# Fast models end their round early, once each has this many turns and its share of the samples.
ENOUGH_TURNS = 12
LOAD_KNOWN_FROM_S = 0.2  # the kernel counts CPU time in ticks of 10 ms


def run_round(
    specs: Dict[str, Message], seconds: float, samples: float, sampler: Sampler
) -> "SharedRound":
    with ExitStack() as stack:
        benchmarks = {name: stack.enter_context(fresh_process(specs[name])) for name in specs}
        return _take_turns(benchmarks, seconds, samples, sampler)


def _take_turns(
    benchmarks: Dict[str, BenchmarkProcess], seconds: float, samples: float, sampler: Sampler
) -> "SharedRound":
    timed = [each for name, each in benchmarks.items() if name != YARDSTICK]
    blocks_s: Dict[str, List[List[float]]] = {name: [] for name in benchmarks}
    meters = [_Meters(benchmarks, sampler)]
    while True:
        for name, benchmark in benchmarks.items():
            begun = sampler.now()
            with sampler.watching(benchmark.pid if name != YARDSTICK else None):
                benchmark.run_block()
            blocks_s[name].append([begun, sampler.now()])
        meters.append(_Meters(benchmarks, sampler))
        elapsed = meters[-1].seconds - meters[0].seconds
        enough = len(meters) > ENOUGH_TURNS and all(each.samples >= samples for each in timed)
        if enough or elapsed >= seconds:
            break
    return {
        "seconds": elapsed,
        "other_load": meters[-1].share("others_s", meters[0]),
        "turn_loads": [_load_around(turn, meters) for turn in range(len(meters) - 1)],
        "sampling_load": meters[-1].share("sampling_s", meters[0]),
        "processes": {name: each.summary(blocks_s[name]) for name, each in benchmarks.items()},
    }


class _Meters:
    """Who has had the CPUs so far."""

    def __init__(self, benchmarks: Dict[str, BenchmarkProcess], sampler: Sampler) -> None:
        self.seconds = time.monotonic()
        # The sampler's thread is part of this process; the programs that it runs are not.
        programs = sampler.programs_cpu_seconds()
        ours = time.process_time() + sum(each.cpu_s for each in benchmarks.values()) + programs
        self._spent = {
            "others_s": system.busy_cpu_seconds() - ours,
            "sampling_s": sampler.thread_cpu_seconds() + programs,
        }

    def share(self, whose: str, since: "_Meters") -> float:
        """Kernel ticks make it coarse, even negative."""
        capacity = (self.seconds - since.seconds) * len(os.sched_getaffinity(0))
        return (self._spent[whose] - since._spent[whose]) / capacity


def _load_around(turn: int, meters: List[_Meters]) -> float:
    first, last = turn, turn + 1
    while meters[last].seconds - meters[first].seconds < LOAD_KNOWN_FROM_S:
        if (first, last) == (0, len(meters) - 1):
            break
        first, last = max(0, first - 1), min(len(meters) - 1, last + 1)
    return round(meters[last].share("others_s", meters[first]), 3)

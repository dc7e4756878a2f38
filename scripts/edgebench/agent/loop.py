"""The timed loop. Every backend's latency comes from here."""

import gc
from itertools import cycle
from statistics import median
from time import perf_counter
from typing import Callable, Iterator, List, Tuple

from edgebench.api.tensors import Tensors

Run = Callable[[Tensors], Tensors]

WARM_UP_WINDOW_S = 0.03
WARM_UP_LIMIT_S = 1.0
STEADY_WITHIN = 0.05


def time_runs(run: Run, batches: Iterator[Tensors], seconds: float, most: int) -> List[float]:
    """Latencies in ms of at least one run, until `seconds` have passed or there are `most`."""
    latencies: List[float] = []
    gc.disable()
    try:
        deadline = perf_counter() + seconds
        for inputs in batches:
            start = perf_counter()
            run(inputs)
            end = perf_counter()
            latencies.append((end - start) * 1000)
            if end >= deadline or len(latencies) >= most:
                break
    finally:
        gc.enable()
    return latencies


def start_up(run: Run, batches: List[Tensors]) -> Tuple[float, float, bool]:
    """Returns the latency of the very first run, and then what `warm_up` does.

    A runtime may build anew for the shapes that a batch gives rise to, so each runs once first,
    unless the model is too slow for that.
    """

    def once(batch: Tensors) -> float:
        return time_runs(run, iter([batch]), 0, most=1)[0]

    first, others, limit_ms = batches[0], batches[1:], 1000 * WARM_UP_LIMIT_S
    first_run_ms = once(first)
    latency = once(first)  # with nothing left to build
    if latency >= limit_ms:
        return first_run_ms, latency, False
    if latency * len(others) <= limit_ms:
        for batch in others:
            once(batch)
    latency, steady = warm_up(run, cycle(batches))
    return first_run_ms, latency, steady


def warm_up(run: Run, batches: Iterator[Tensors]) -> Tuple[float, bool]:
    """Run until latency stops falling. Returns the latency reached, and whether it is steady."""
    deadline = perf_counter() + WARM_UP_LIMIT_S
    previous = float("inf")
    while True:
        latency = median(time_runs(run, batches, WARM_UP_WINDOW_S, most=1000))
        steady = abs(latency - previous) <= STEADY_WITHIN * latency
        if steady or perf_counter() >= deadline:
            return latency, steady
        previous = latency

"""Measures the most that the CPU computes, and that its memory moves."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from itertools import repeat
from pathlib import Path
from time import perf_counter
from typing import Any, List

import numpy as np

from edgebench.agent import loop, system
from edgebench.agent.channel import Message

SECONDS_EACH = 0.25
CACHES = "cpu[0-9]*/cache/index*/size"
LEAST_COPY_MB = 64
COPIES = 5


def measure(runtime: str, gemms: List[Message], threads: int) -> Message:
    """`gemms` grow in `size`; each has a `folder` with a model of a square product."""
    module = importlib.import_module(runtime)
    gops: Message = {}
    too_slow = set()
    for gemm in gemms:
        precision, size = gemm["precision"], gemm["size"]
        if precision not in too_slow:
            best_ms = _best_ms(module.Session(Path(gemm["folder"]), threads), size, gemm["dtype"])
            gops[precision] = max(gops.get(precision, 0), 2 * size**3 / best_ms / 1e6)
            if best_ms > 1000 * SECONDS_EACH:
                too_slow.add(precision)
    return {"gops": gops, "gb_per_s": copy_gb_per_s(threads)}


def copy_gb_per_s(threads: int) -> float:
    """Bytes read and bytes written, as a layer's are counted."""
    megabytes = min(max(LEAST_COPY_MB, 2 * _largest_cache_mb()), system.usable_memory_mb() / 8)
    source = np.ones((threads, int(megabytes * 1e6 / threads)), np.uint8)
    target = np.ones_like(source)
    seconds = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(COPIES):
            start = perf_counter()
            list(pool.map(np.copyto, target, source))
            seconds.append(perf_counter() - start)
    return 2 * source.nbytes / min(seconds) / 1e9


def _best_ms(session: Any, size: int, dtype: str) -> float:
    batches = repeat({"x": np.random.RandomState(0).uniform(0, 100, (size, size)).astype(dtype)})
    loop.time_runs(session.run, batches, 0, most=1)
    return min(loop.time_runs(session.run, batches, SECONDS_EACH, most=200))


def _largest_cache_mb() -> float:
    sizes = [file.read_text().strip() for file in Path("/sys/devices/system/cpu").glob(CACHES)]
    return max([int(size[:-1]) / 1000 for size in sizes if size.endswith("K")], default=0)

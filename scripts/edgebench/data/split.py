"""Which samples test and which calibrate, for images and arrays alike."""

import hashlib
import os
from collections.abc import Callable, Hashable, Iterable
from pathlib import Path
from typing import TypeVar

from edgebench.errors import Failed

LARGEST_POOL = 1000
SET_ASIDE_SHARE = 0.2

Name = TypeVar("Name", str, int)  # an image's path under its folder, or a row of an array
Sample = TypeVar("Sample")


def split(
    samples: Iterable[Name], pool: Iterable[Name] | None, limit: int | None, source: Path, noun: str
) -> tuple[list[Name], list[Name], list[str]]:
    """The test set, the calibration pool and notes."""
    test = _shuffled(samples)
    if pool is not None:
        return test[:limit], _shuffled(pool)[:LARGEST_POOL], []
    if len(test) == 1:
        raise Failed(f"{source} has one {noun}, and calibration needs another")
    aside = min(LARGEST_POOL, max(1, int(len(test) * SET_ASIDE_SHARE)))
    note = f"{aside} of the {len(test)} {noun}s were set aside for calibration."
    return test[aside:][:limit], test[:aside], [note]


def without_tested(
    pool: dict[Sample, Hashable],
    tested: Iterable[Hashable],
    describe: Callable[[Sample], str],
    noun: str,
) -> tuple[list[Sample], list[str]]:
    """`pool` gives each sample's content, and `tested` the contents of the test set."""
    in_both = set(pool.values()).intersection(tested)
    shared = [sample for sample, content in pool.items() if content in in_both]
    if not shared:
        return list(pool), []
    example = describe(shared[0])
    if len(shared) == len(pool):
        raise Failed(f"every calibration {noun}, such as {example}, is also a test {noun}")
    note = (
        f"Calibration leaves out {len(shared)} of its {noun}s, such as {example}, "
        "because the test set has the same."
    )
    return [sample for sample, content in pool.items() if content not in in_both], [note]


def _shuffled(names: Iterable[Name]) -> list[Name]:
    """Ordered by a hash of the name, so that one more sample does not move the others."""
    return sorted(names, key=lambda name: hashlib.sha256(os.fsencode(str(name))).digest())

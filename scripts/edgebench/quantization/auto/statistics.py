"""The least, the greatest and the mean value of a tensor, for each channel or for the whole."""

from collections.abc import Container, Iterable
from functools import reduce
from typing import NamedTuple

import numpy as np

from edgebench.api.tensors import Array, Tensors


class MinMax(NamedTuple):
    low: Array
    high: Array
    mean: Array
    batches: int = 1

    def joined(self, other: "MinMax") -> "MinMax":
        batches = self.batches + other.batches
        mean = self.mean + (other.mean - self.mean) * (other.batches / batches)
        low, high = np.minimum(self.low, other.low), np.maximum(self.high, other.high)
        return MinMax(low, high, mean, batches)

    def divided(self, factors: Array) -> "MinMax":
        return MinMax(self.low / factors, self.high / factors, self.mean / factors, self.batches)

    @property
    def bounds(self) -> tuple[float, float]:
        return float(self.low.min()), float(self.high.max())


Statistics = dict[str, MinMax]


def statistics_of(tensors: Tensors, by_channel: Container[str]) -> Statistics:
    return {name: _min_max(values, name in by_channel) for name, values in tensors.items()}


def join(parts: Iterable[Statistics]) -> Statistics:
    return reduce(lambda one, other: {n: one[n].joined(other[n]) for n in one}, parts)


def _min_max(values: Array, by_channel: bool) -> MinMax:
    if not values.size:
        return MinMax(*np.zeros((3, 1), np.float32))
    rows = values.reshape(*(values.shape[:2] if by_channel else (1, 1)), -1)
    low, high = rows.min(axis=(0, 2)), rows.max(axis=(0, 2))
    if not np.isfinite([low, high]).all():  # a mask's infinities set no range
        return _min_max(np.nan_to_num(values, posinf=0, neginf=0), by_channel)
    return MinMax(low, high, rows.mean(axis=(0, 2)) if by_channel else np.zeros(1, np.float32))

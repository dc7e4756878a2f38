"""Finds the same tensor in two formats of a model by its values, in whatever order they lie."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from edgebench.api.tensors import Array, Tensors
from edgebench.quantization.sensitivity.network import is_float

TOLERANCE = 1e-3  # two runtimes' float sums differ by far less


class Likeness(NamedTuple):
    size: int
    measures: Array


def likeness_of(tensor: Array) -> Likeness:
    values = np.nan_to_num(tensor).astype(np.float64).ravel()
    extremes = [values.min(), values.max()] if values.size else [0, 0]
    sums = [values.sum(), np.abs(values).sum(), np.sqrt(values @ values)]
    return Likeness(values.size, np.array([*extremes, *sums]))


def twins(tensors: Tensors, others: Mapping[str, Likeness]) -> dict[str, list[str]]:
    """For those of the tensors that have any, the others with their values, the nearest first."""
    by_size = defaultdict(list)
    for name, other in others.items():
        by_size[other.size].append(name)
    found = {}
    for name, tensor in tensors.items():
        if is_float(tensor) and tensor.size in by_size:
            own = likeness_of(tensor)
            distances = {other: _distance(own, others[other]) for other in by_size[own.size]}
            near = [other for other, distance in distances.items() if distance <= TOLERANCE]
            if near:
                found[name] = sorted(near, key=distances.__getitem__)
    return found


def _distance(one: Likeness, other: Likeness) -> float:
    least, most, _, magnitude, length = np.abs(one.measures)
    peak = max(least, most)
    units = np.array([peak, peak, magnitude, magnitude, length]) + np.finfo(np.float32).tiny
    return float((np.abs(one.measures - other.measures) / units).max())

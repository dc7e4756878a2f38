"""Paired intervals for any score, from test sets drawn with replacement.

A draw is a weight for each sample. The draws are the same for every variant and for the reference,
so that their differences are paired.
"""

from collections.abc import Callable, Iterator

import numpy as np

from edgebench.analysis.intervals import around
from edgebench.analysis.verdict import PairedSpread
from edgebench.api.task import Metric, Score
from edgebench.api.tensors import Array

DRAWS = 500
DRAWS_AT_ONCE = 25


def draws(samples: int) -> Iterator[Array]:
    """Some at a time, with a row for each sample and a column for each draw."""
    generator = np.random.default_rng(0)
    for _ in range(DRAWS // DRAWS_AT_ONCE):
        counts = generator.multinomial(samples, np.full(samples, 1 / samples), DRAWS_AT_ONCE)
        yield np.ascontiguousarray(counts.T, np.float64)


def resampled(score: Callable[[Array], float], samples: int) -> Array:
    """The score of the test set itself, and then of each draw."""
    drawn = (score(weights) for some in draws(samples) for weights in some.T.copy())
    with np.errstate(all="ignore"):
        return np.array([score(np.ones(samples)), *drawn], np.float64)


def paired_score(variant: Array, reference: Array, samples: int, metric: Metric) -> Score:
    """Of what `resampled` gives. A draw may have no score, as when it lacks a class."""
    is_scored = np.isfinite(variant[1:]) & np.isfinite(reference[1:])
    low, high = metric.limits

    def error(values: Array) -> float:
        return float(values[1:][is_scored].std(ddof=1)) if is_scored.sum() > 1 else np.inf

    own, other = (
        around(float(side[0]), error(side), samples).within(low, high)
        for side in (variant, reference)
    )
    with np.errstate(invalid="ignore"):
        spread = error(variant - reference)
    gain = metric.sign * (own.value - other.value)
    return Score(own, other, PairedSpread(gain, spread, samples, high - low))

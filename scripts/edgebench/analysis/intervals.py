"""Confidence intervals: of a proportion, of a paired difference, and of a ratio."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import optimize, special  # scipy.stats would add half a second to each job

CONFIDENCE = 0.95


class Interval(NamedTuple):
    value: float
    low: float
    high: float

    def within(self, lowest: float, highest: float) -> "Interval":
        return Interval(self.value, max(self.low, lowest), min(self.high, highest))

    def named(self, column: str) -> dict[str, float]:
        return {column: self.value, f"{column}_low": self.low, f"{column}_high": self.high}


def around(value: float, error: float, samples: int, confidence: float = CONFIDENCE) -> Interval:
    """A t-interval. Resampled APs lie above the measured one, so their percentiles would not do."""
    if samples < 2:
        return Interval(value, -math.inf, math.inf)
    margin = float(special.stdtrit(samples - 1, (1 + confidence) / 2) * error)
    return Interval(value, value - margin, value + margin)


def proportion(successes: int, samples: int) -> Interval:
    """Wilson's score interval."""
    z = float(special.ndtri((1 + CONFIDENCE) / 2))

    def lowest(count: int) -> float:
        spread = z * math.sqrt(count * (samples - count) / samples + z**2 / 4)
        return (count + z**2 / 2 - spread) / (samples + z**2) if count else 0.0

    return Interval(successes / samples, lowest(successes), 1 - lowest(samples - successes))


def paired_difference(
    gained: float, lost: float, samples: float, confidence: float = CONFIDENCE
) -> Interval:
    """Tango's score interval, from the counts of samples that only one side got right.

    Unlike a bootstrap, it has a width when no answers differ.
    """
    z = special.ndtri((1 + confidence) / 2)
    estimate = (gained - lost) / samples

    def excess(difference: float, sign: int) -> float:
        # The likeliest share of losses, given the difference, is the root of a quadratic.
        linear = (2 * samples - gained + lost) * difference - gained - lost
        constant = -lost * difference * (1 - difference)
        root = math.sqrt(max(0, linear**2 - 8 * samples * constant))
        losses = (root - linear) / (4 * samples)
        variance = samples * (2 * losses + difference * (1 - difference))
        return sign * samples * (difference - estimate) - z * math.sqrt(max(0, variance))

    def bound(sign: int) -> float:
        near = estimate + sign * 1e-12
        return float(sign) if abs(near) >= 1 else optimize.brentq(excess, near, sign, args=(sign,))

    return Interval(estimate, bound(-1), bound(1))


def geometric_mean(ratios: Sequence[float]) -> Interval:
    """A t-interval on the logarithms of independent ratios."""
    logs = np.log(ratios)
    half_width = special.stdtrit(len(logs) - 1, (1 + CONFIDENCE) / 2) * logs.std(ddof=1)
    spread = half_width / math.sqrt(len(logs))
    return Interval(*(math.exp(logs.mean() + offset) for offset in (0, -spread, spread)))

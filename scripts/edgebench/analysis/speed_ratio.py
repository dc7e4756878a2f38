"""How two variants of one model on one device compare in speed, and how sure that is."""

import math
from statistics import stdev
from typing import NamedTuple

from scipy import special

from edgebench.agent.heats import DISTURBING_LOAD
from edgebench.api.row import Row, cell


class SpeedRatio(NamedTuple):
    """One variant's speed over another's, with its 95 % interval."""

    value: float
    low: float
    high: float

    @property
    def is_faster(self) -> bool:
        return self.low > 1

    @property
    def is_tied(self) -> bool:
        return self.low <= 1 <= self.high


def speed_ratio(row: Row, other: Row) -> SpeedRatio:
    if not (row["speedup"] and other["speedup"]):
        return _over(_by_the_clock(row), _by_the_clock(other))
    own, others = against_baseline(row), against_baseline(other)
    # Against the baseline itself, the interval is the one in the table.
    if own.low == own.high or others.low == others.high or not (logs := _paired(row, other)):
        return _over(own, others)
    reach = math.exp(special.stdtrit(len(logs) - 1, 0.975) * stdev(logs) / math.sqrt(len(logs)))
    ratio = own.value / others.value
    return SpeedRatio(ratio, ratio / reach, ratio * reach)


def against_baseline(row: Row) -> SpeedRatio:
    return SpeedRatio(row["speedup"], row["speedup_low"], row["speedup_high"])


def is_level_with_baseline(row: Row) -> bool:
    """Whether its speedup's interval spans 1. The baseline's own has no width."""
    return row["speedup_low"] < row["speedup_high"] and against_baseline(row).is_tied


def disturbance(row: Row) -> float:
    """The share of its time that may be other work's. Steady work leaves no trace in the rounds."""
    load = row["detail"].get("other_load") or 0
    return load if load > DISTURBING_LOAD else 0


def _by_the_clock(row: Row) -> SpeedRatio:
    """Samples a millisecond, since models may differ in their batch."""
    columns = ("latency_ms", "latency_high_ms", "latency_low_ms")
    return SpeedRatio(*(row["batch"] / cell(row, column) for column in columns))


def _over(one: SpeedRatio, other: SpeedRatio) -> SpeedRatio:
    """Of independent measurements."""
    ratio = one.value / other.value
    down = math.hypot(math.log(one.value / one.low), math.log(other.high / other.value))
    up = math.hypot(math.log(one.high / one.value), math.log(other.value / other.low))
    return SpeedRatio(ratio, ratio * math.exp(-down), ratio * math.exp(up))


def _paired(row: Row, other: Row) -> list[float]:
    """The logarithms of their ratios in the rounds that they shared, which the baseline's own noise
    does not enter."""
    heats = {each["detail"].get("heat") for each in (row, other)}
    own, others = (each["detail"].get("round_speedups") or [] for each in (row, other))
    if None in heats or len(heats) > 1 or not 1 < len(own) == len(others):
        return []
    return [math.log(one / another) for one, another in zip(own, others, strict=True)]

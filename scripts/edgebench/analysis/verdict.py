"""How sure it is that a variant's loss is within the allowed one."""

import math
from bisect import bisect_left
from dataclasses import dataclass

from edgebench.analysis.intervals import CONFIDENCE, Interval, around, paired_difference
from edgebench.api.task import Paired

SETTLED = ("shown", "drop")
LIKELY_FROM_SAMPLES = 200
MOST_SAMPLES = 1_000_000  # an answer that needs more will not be had
ONE_SIDED = 0.90  # the one-sided 95 % bound is one end of this interval


@dataclass(frozen=True)
class PairedCounts:
    """Answers that are right or wrong."""

    gained: float  # samples that only the variant got right
    lost: float
    samples: int

    def difference(self, confidence: float = CONFIDENCE) -> Interval:
        return paired_difference(self.gained, self.lost, self.samples, confidence)

    def can_show(self) -> bool:
        return True

    def projected_to(self, samples: int) -> "PairedCounts":
        """A gain is taken for luck: the answers would go on differing, but evenly."""
        factor, differing = samples / self.samples, self.gained + self.lost
        gained = min(self.gained, differing / 2)
        return PairedCounts(gained * factor, (differing - gained) * factor, samples)


@dataclass(frozen=True)
class PairedSpread:
    """A difference with the standard error that resampling gave."""

    value: float
    error: float
    samples: int
    span: float = math.inf  # between the metric's bounds

    def difference(self, confidence: float = CONFIDENCE) -> Interval:
        interval = around(self.value, self.error, self.samples, confidence)
        return interval.within(-self.span, self.span)

    def can_show(self) -> bool:
        """Resampling knows only the samples that it has; on few, a rare loss leaves no trace."""
        return self.samples >= LIKELY_FROM_SAMPLES

    def projected_to(self, samples: int) -> "PairedSpread":
        """A gain is taken for luck."""
        error = self.error * math.sqrt(self.samples / samples)
        return PairedSpread(min(self.value, 0), error, samples, self.span)


def worst_loss(paired: Paired) -> float:
    return -paired.difference(ONE_SIDED)[1]


def verdict(paired: Paired, allowed_loss: float) -> str:
    if worst_loss(paired) <= allowed_loss and paired.can_show():
        return "shown"
    difference = Interval(*paired.difference())
    if difference.high < -allowed_loss:
        return "drop"
    if difference.value >= -allowed_loss and paired.samples >= LIKELY_FROM_SAMPLES:
        return "likely"
    return "unclear"


def samples_to_settle(paired: Paired, allowed_loss: float) -> int | None:
    """How many samples would give `shown` or `drop`, if the observed rates held."""

    def settles(samples: int) -> bool:
        return verdict(paired.projected_to(samples), allowed_loss) in SETTLED

    if verdict(paired, allowed_loss) in SETTLED or not settles(MOST_SAMPLES):
        return None
    return bisect_left(range(MOST_SAMPLES), True, lo=paired.samples, key=settles)

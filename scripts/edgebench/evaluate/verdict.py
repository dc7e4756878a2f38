"""How sure it is that a variant's loss is within the allowed one."""

from bisect import bisect_left
from dataclasses import dataclass

from edgebench.evaluate.intervals import Interval, paired_difference

SETTLED = ("shown", "drop")
LIKELY_FROM_SAMPLES = 200
MOST_SAMPLES = 1_000_000  # an answer that needs more will not be had


@dataclass(frozen=True)
class PairedCounts:
    gained: float  # samples that only the variant got right
    lost: float
    samples: int

    def difference(self) -> Interval:
        return paired_difference(self.gained, self.lost, self.samples)

    def worst_loss(self) -> float:
        """The one-sided 95 % bound, which is one end of the two-sided 90 % interval."""
        return -paired_difference(self.gained, self.lost, self.samples, confidence=0.90).low

    def scaled_to(self, samples: int) -> "PairedCounts":
        factor = samples / self.samples
        return PairedCounts(self.gained * factor, self.lost * factor, samples)


def verdict(counts: PairedCounts, allowed_loss: float) -> str:
    if counts.worst_loss() <= allowed_loss:
        return "shown"
    difference = counts.difference()
    if difference.high < -allowed_loss:
        return "drop"
    if difference.value >= -allowed_loss and counts.samples >= LIKELY_FROM_SAMPLES:
        return "likely"
    return "unclear"


def samples_to_settle(counts: PairedCounts, allowed_loss: float) -> int | None:
    """How many samples would give `shown` or `drop`, if the observed rates held.

    An observed gain is taken for luck: the answers would go on differing, but evenly.
    """
    if verdict(counts, allowed_loss) in SETTLED:
        return None
    if counts.gained > counts.lost:
        differing = counts.gained + counts.lost
        counts = PairedCounts(differing / 2, differing / 2, counts.samples)

    def settles(samples: int) -> bool:
        return verdict(counts.scaled_to(samples), allowed_loss) in SETTLED

    if not settles(MOST_SAMPLES):
        return None
    return bisect_left(range(MOST_SAMPLES), True, lo=counts.samples, key=settles)

"""The classes that a variant stops finding. A mean over all samples hides a rare one."""

import numpy as np
from scipy import special

from edgebench.api.row import ClassLoss
from edgebench.api.tensors import Array

FALSE_ALARMS = 0.01  # for each variant, shared out among its classes
LOST, WEAKENED = 0.1, 0.5  # what is left, at most, of the reference's finds


def class_losses(labels: Array, by_reference: Array, by_variant: Array) -> list[ClassLoss]:
    """Each entry is a class in a sample, and whether each side found it there. The worst first."""
    samples = np.bincount(labels)
    found, kept, lost, gained = (
        np.bincount(labels[chosen], minlength=len(samples))
        for chosen in (
            by_reference,
            by_variant,
            by_reference & ~by_variant,
            by_variant & ~by_reference,
        )
    )
    level = FALSE_ALARMS / max(1, int(np.count_nonzero(found)))
    # The sign test assumes nothing of a class, and so needs a dozen samples of it.
    is_real = special.bdtr(gained, lost + gained, 0.5) <= level
    # Fewer will do where other classes' answers seldom flip. Those of a class that the reference
    # mostly misses are near-ties, and flip more often.
    elsewhere = (lost.sum() - lost + 1) / (found.sum() - found + 2)
    is_unusual = special.bdtrc(np.maximum(found - kept, 0) - 1, found, elsewhere) <= level
    is_lost = (kept <= LOST * found) & (is_real | (is_unusual & (2 * found >= samples)))
    harmed = np.flatnonzero(is_lost | (is_real & (kept <= WEAKENED * found)))
    losses = [
        ClassLoss(
            label=label,
            samples=int(samples[label]),
            reference=int(found[label]),
            variant=int(kept[label]),
            is_lost=bool(is_lost[label]),
        )
        for label in harmed.tolist()
    ]
    return sorted(
        losses, key=lambda loss: (not loss["is_lost"], loss["variant"] - loss["reference"])
    )

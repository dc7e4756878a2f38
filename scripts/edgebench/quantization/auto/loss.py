"""Estimates of the share of its quality that a model loses, from its outputs and no labels."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from edgebench.api.tensors import Array, Tensors
from edgebench.quantization.auto.clipping import thinned

MOST_VALUES = 20_000  # of one output in one batch


class SignalLoss:
    measure = "the outputs' variance"

    def answers(self, outputs: Tensors, is_reference: bool = False) -> list[Tensors]:
        return [{name: thinned(each, MOST_VALUES).copy() for name, each in outputs.items()}]

    def can_judge(self, reference: Sequence[Tensors]) -> bool:
        return True

    def estimate(self, answers: Sequence[Tensors], reference: Sequence[Tensors]) -> float:
        def lost(name: str) -> float:
            own, wanted = ([batch[name] for batch in side] for side in (answers, reference))
            # A selection of another length is taken to hold nothing.
            own = [a if a.shape == b.shape else 0 * b for a, b in zip(own, wanted, strict=True)]
            return noise_share(np.concatenate(own), np.concatenate(wanted))

        return min(1.0, max(map(lost, reference[0])))


def noise_share(actual: Array, expected: Array) -> float:
    is_finite = np.isfinite(expected)  # a mask's infinities are no signal
    signal = expected[is_finite].astype(np.float64)
    if not signal.size:
        return 0.0
    noise = float(np.mean(np.square(actual[is_finite] - signal)))
    power = float(signal.var() or np.square(signal).mean() or 1)
    return noise / power if np.isfinite(noise) else 1.0


class Loss(Protocol):
    measure: str  # what is lost, in words

    def answers(self, outputs: Tensors, is_reference: bool = False) -> list[Any]:
        """What it keeps of one batch."""

    def can_judge(self, reference: Sequence[Any]) -> bool:
        """Whether the reference has any quality to lose on these samples."""

    def estimate(self, answers: Sequence[Any], reference: Sequence[Any]) -> float:
        """A share of the reference's quality."""

"""The expected loss of top-1 accuracy.

An answer that changes costs the reference's probability of its own class, less that of the new one.
Few predictions change in a small sample, so each sample also tries the errors of its likes.
"""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from edgebench.api.tensors import Array, Tensors

MOST_LIKES = 100
# Label smoothing and cosine scores make a network look less sure than it is right, which would
# hide a loss. So its scores are sharpened until its mean confidence is at least this.
LEAST_CONFIDENCE = 0.75
SMALLEST_PROBABILITY = 1 / 256  # an 8-bit softmax shows no less
SUM_SLACK = 0.01


def loss_of(description: dict[str, Any]) -> "TopOneLoss | None":
    if not ((scores := description["scores"]) and description["surely_classes"]):
        return None
    is_sigmoid = description["outputs"][scores]["sigmoid"]
    return TopOneLoss(scores, description["batch"], description["background"], is_sigmoid)


class TopOneLoss:
    measure = "top-1 accuracy"

    def __init__(self, output: str, batch: int, background: int | None, is_sigmoid: bool) -> None:
        self._output, self._batch = output, batch
        self._background, self._is_sigmoid = background, is_sigmoid

    def predictions(self, outputs: Tensors, is_reference: bool = False) -> list[Array]:
        scores = np.nan_to_num(outputs[self._output].reshape(self._batch, -1)).astype(np.float64)
        if scores.shape[1] == 1:
            scores = np.hstack([self._is_sigmoid - scores, scores])
        return list(scores)

    def can_judge(self, reference: Sequence[Array]) -> bool:
        return bool(np.ptp(reference, axis=1).any())

    def estimate(self, predictions: Sequence[Array], reference: Sequence[Array]) -> float:
        sides = np.array([predictions, reference])
        if sides[1].min() >= 0 and np.abs(sides[1].sum(axis=1) - 1).max() < SUM_SLACK:
            sides = np.log(np.maximum(sides, SMALLEST_PROBABILITY / sides.shape[2]))
            # What the variant rounds to 0 is somewhere below its first step.
            is_faint = sides[0] < np.log(SMALLEST_PROBABILITY / 2)
            sides[0][is_faint] = np.minimum(sides[1], np.log(SMALLEST_PROBABILITY / 2))[is_faint]
        if self._background is not None:
            sides = np.delete(sides, self._background, axis=2)
        order = np.argsort(-sides[1], axis=1, kind="stable")
        own, logits = (np.take_along_axis(side, order, axis=1) for side in sides)
        errors, odds = own - logits, _probabilities(logits)
        margins = logits[:, 0] - logits[:, :2][:, -1]
        right = 0.0
        for sample, margin in enumerate(margins):
            nearest = np.argsort(np.abs(margins - margin), kind="stable")
            likes = errors[nearest[: min(MOST_LIKES, math.ceil(len(nearest) / 2))]]
            # What is left of an error beside their mean could as well have had the other sign.
            tried = logits[sample] + np.vstack([likes, 2 * likes.mean(axis=0) - likes])
            is_best = tried == tried.max(axis=1, keepdims=True)  # a tie goes either way
            right += (is_best @ odds[sample] / is_best.sum(axis=1)).mean()
        return float(1 - right / odds[:, 0].sum())


def _probabilities(logits: Array) -> Array:
    """The best class is first."""
    for sharpness in np.geomspace(1, 1e4, 100):
        powers = np.exp(sharpness * (logits - logits[:, :1]))
        odds = powers / powers.sum(axis=1, keepdims=True)
        if odds[:, 0].mean() >= LEAST_CONFIDENCE:
            break
    return odds

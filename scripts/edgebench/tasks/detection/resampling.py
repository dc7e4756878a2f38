"""AP on data sets drawn from the images with replacement.

A draw is a weight for each image, so nothing is matched or sorted again, and many draws are
computed at once. With whole weights the result is COCO's on the images repeated.
"""

import numpy as np
from scipy import sparse

from edgebench.analysis.bootstrap import draws
from edgebench.api.tensors import Array
from edgebench.tasks.detection.coco import BITS, RECALLS


class Ranking:
    """One class's boxes, best first. Only hits need a precision, so runs of misses are joined."""

    def __init__(self, matches: Array, images_of_objects: Array, images: int) -> None:
        ranked = matches[np.argsort(-matches["score"], kind="stable")]
        (kept,) = np.nonzero(ranked["matched"] | ranked["ignored"])
        ranked = ranked[: kept.max(initial=-1) + 1]
        runs = np.searchsorted(kept, np.arange(len(ranked)))
        ones = np.ones(len(ranked), np.float32)
        self._runs = sparse.csr_array((ones, (runs, ranked["image"])), (len(kept), images))
        self._kept = ranked[kept]
        self._images_of_objects = images_of_objects

    def average_precision(self, weights: Array) -> Array:
        """`weights` has a row for each image and a column for each draw. NaN with no object."""
        objects = weights[self._images_of_objects].sum(axis=0)
        own, seen = weights[self._kept["image"]], (self._runs @ weights).cumsum(axis=0)
        total = np.zeros(len(objects))
        for bit in BITS:
            ignored = self._kept["ignored"] & bit > 0
            hit = (self._kept["matched"] & bit > 0) & ~ignored
            hits = own[hit].cumsum(axis=0)
            counted = (seen - (own * ignored[:, None]).cumsum(axis=0))[hit]
            envelope = np.maximum.accumulate((hits / counted.clip(1))[::-1], axis=0)[::-1]
            reached = np.searchsorted(RECALLS, hits / objects.clip(1), side="right")
            total += (np.diff(reached, axis=0, prepend=0) * envelope).sum(axis=0)
        return np.where(objects > 0, total / len(BITS) / len(RECALLS), np.nan)


def rankings(matches: Array, objects: Array, images: int) -> list[Ranking]:
    """`objects` leaves out crowds. A class without objects has no AP."""
    return [
        Ranking(
            matches[matches["label"] == label], objects["image"][objects["label"] == label], images
        )
        for label in np.unique(objects["label"])
    ]


def mean_ap(classes: list[Ranking], weights: Array) -> Array:
    """NaN for a draw without any object."""
    of_classes = np.ma.masked_invalid([each.average_precision(weights) for each in classes])
    return of_classes.mean(axis=0).filled(np.nan)


def resampled_ap(classes: list[Ranking], images: int) -> Array:
    return np.concatenate([mean_ap(classes, weights) for weights in draws(images)])

"""What INT8 leaves in float unasked: sensitive arithmetic, and a detector's head."""

from collections.abc import Collection, Hashable, Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebench.graph.steps import Step


# The arithmetic between a network's products that eight bits would ruin, and that stays in float.
# Attention adds a mask of huge numbers before its softmax, and a normalization divides by a spread
# that would round to zero. A logarithm counts as one, as it magnifies small values alike. As in
# head.py, each format describes its graph as Steps.
def find_sensitive(
    steps: Sequence[Step],
    softmaxes: Collection[int],
    normalizations: Collection[int],
    reciprocals: Collection[int],
) -> list[int]:
    """The positions of those steps, and of all between them and the products before them.

    A softmax on which no product depends is a classifier's, and not sensitive. A reciprocal's
    division is done by the step that reads it.
    """
    inverses = {name for position in reciprocals for name in steps[position].outputs}
    dividing = (n for n, step in enumerate(steps) if not inverses.isdisjoint(step.inputs))
    normalizations = {*normalizations, *reciprocals, *dividing}
    sensitive: list[int] = []
    multiplied: set[Hashable] = set()  # tensors on which a product depends
    delicate: set[Hashable] = set()
    for position, step in reversed(list(enumerate(steps))):
        feeds_product = not multiplied.isdisjoint(step.outputs)
        if step.factors or feeds_product:
            multiplied.update(step.inputs)
        is_cause = position in normalizations or (position in softmaxes and feeds_product)
        if not step.factors and (is_cause or not delicate.isdisjoint(step.outputs)):
            sensitive.append(position)
            delicate.update(step.inputs)
    return sensitive[::-1]


# A detector's head: its last learned layers, and the box arithmetic that follows them.
# Eight bits cannot hold both pixel coordinates and scores, nor the logarithm of a box's size, so
# the head stays in float. The rule is the same for every format; each describes its graph as Steps.
def find_head(steps: Sequence[Step], inputs: Iterable[Hashable]) -> list[int]:
    """The positions of the steps on which no learned layer depends. They are in running order."""
    varying = set(inputs)
    for step in steps:
        if varying.intersection(step.inputs):
            varying.update(step.outputs)
    head: list[int] = []
    body: set[Hashable] = set()  # tensors on which a learned layer depends
    for position, step in reversed(list(enumerate(steps))):
        is_head = body.isdisjoint(step.outputs)
        if is_head:
            head.append(position)
        weights = (values for name, values in step.factors.items() if name not in varying)
        if not is_head or any(map(_is_learned, weights)):
            body.update(step.inputs)
    return head[::-1]


def _is_learned(weights: NDArray[Any] | None) -> bool:
    """Arithmetic is sometimes written as a product, but with whole numbers and halves.

    YOLOv8 weighs its bins by 0 to 15, and a matrix of 1 and ±0.5 turns centres into corners.
    """
    return weights is None or bool(np.any(weights % 0.5))

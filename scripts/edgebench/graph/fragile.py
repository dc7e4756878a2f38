"""The arithmetic between a network's products that eight bits would ruin, and that stays in float.

Attention adds a mask of huge numbers before its softmax, and a normalization divides by a spread
that would round to zero. A logarithm counts as one, as it magnifies small values alike. As in
head.py, each format describes its graph as Steps.
"""

from collections.abc import Collection, Hashable, Sequence

from edgebench.graph.steps import Step


def find_fragile(
    steps: Sequence[Step],
    softmaxes: Collection[int],
    normalizations: Collection[int],
    reciprocals: Collection[int],
) -> list[int]:
    """The positions of those steps, and of all between them and the products before them.

    A softmax on which no product depends is a classifier's, and not fragile. A reciprocal's
    division is done by the step that reads it.
    """
    inverses = {name for position in reciprocals for name in steps[position].outputs}
    dividing = (n for n, step in enumerate(steps) if not inverses.isdisjoint(step.inputs))
    normalizations = {*normalizations, *reciprocals, *dividing}
    fragile: list[int] = []
    multiplied: set[Hashable] = set()  # tensors on which a product depends
    delicate: set[Hashable] = set()
    for position, step in reversed(list(enumerate(steps))):
        feeds_product = not multiplied.isdisjoint(step.outputs)
        if step.factors or feeds_product:
            multiplied.update(step.inputs)
        is_cause = position in normalizations or (position in softmaxes and feeds_product)
        if not step.factors and (is_cause or not delicate.isdisjoint(step.outputs)):
            fragile.append(position)
            delicate.update(step.inputs)
    return fragile[::-1]

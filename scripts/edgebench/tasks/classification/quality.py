"""A classifier's quality columns, from its stored answers and the reference's."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebench.agent.pipeline.outputs import TOP
from edgebench.analysis.intervals import Interval, proportion
from edgebench.analysis.lost_classes import class_losses
from edgebench.analysis.verdict import PairedCounts, Score
from edgebench.tasks.classification.predictions import read_answers
from edgebench.tasks.prepared import Prepared


def measure(
    answers: Path, reference: Path, prepared: Prepared
) -> tuple[dict[str, Any], Score | None]:
    if prepared.scores is None:
        return {}, None
    top5, labels = read_answers(answers)["best"], prepared.labels
    own, other = top5[:, 0], read_answers(reference)["best"][:, 0]
    values: dict[str, Any] = {"agreement": float((own == other).mean())}
    if labels is None:
        return values, None
    values["confusion"] = {"variant": _cells(labels, own), "reference": _cells(labels, other)}
    if (prepared.classes or 0) > TOP:
        values |= _share((top5 == labels[:, None]).any(axis=1)).named("top5")
    right, reference_right = own == labels, other == labels
    counts = PairedCounts(
        gained=int((right & ~reference_right).sum()),
        lost=int((~right & reference_right).sum()),
        samples=len(labels),
    )
    losses = class_losses(labels, reference_right, right)
    return values, Score("top1", _share(right), _share(reference_right), counts, losses)


def _share(right: NDArray[Any]) -> Interval:
    return proportion(int(right.sum()), len(right))


def _cells(labels: NDArray[Any], answers: NDArray[Any]) -> list[list[int]]:
    """The confusion matrix's label, answer and count, where the count is not 0."""
    pairs, counts = np.unique(np.column_stack([labels, answers]), axis=0, return_counts=True)
    return np.column_stack([pairs, counts]).tolist()

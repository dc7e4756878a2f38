"""Top-1 accuracy, with Wilson's and Tango's intervals, and signs of a reference that guesses."""

from collections import Counter
from statistics import mean

import numpy as np

from edgebench.analysis.intervals import Interval, proportion
from edgebench.analysis.lost_classes import class_losses
from edgebench.analysis.verdict import PairedCounts
from edgebench.api.task import Comparison, Doubt, Estimate, Results, Score, Scorer
from edgebench.api.tensors import Array, Tensors
from edgebench.tasks.classification.device.postprocessor import TOP

LABEL, BEST, IN_TOP = range(3)  # a sample's statistics
NEAR_CHANCE = 1.5  # times the score of guessing


class Accuracy(Scorer):
    def statistics(self, prediction: Tensors, label: Array) -> Array:
        classes = prediction["classes"]
        return np.array([label, classes[0], label in classes])

    def score(self, statistics: Array, weights: Array) -> float:
        return float(weights @ _is_right(statistics) / weights.sum())

    def agrees(self, prediction: Tensors, reference: Tensors) -> bool | None:
        if self.context.description["scores"] is None:
            return None
        return bool(prediction["classes"][0] == reference["classes"][0])

    def compare(self, variant: Results, reference: Results) -> Comparison:
        own, other = variant.statistics, reference.statistics
        if own is None:
            return Comparison()
        right, reference_right = _is_right(own), _is_right(other)
        has_top5 = self.context.detail["classes"] > TOP
        counts = PairedCounts(
            gained=int((right & ~reference_right).sum()),
            lost=int((~right & reference_right).sum()),
            samples=len(right),
        )
        return Comparison(
            _share(own[:, IN_TOP]).named("top5") if has_top5 else {},
            {"variant": _cells(own), "reference": _cells(other)},
            class_losses(own[:, LABEL], reference_right, right),
            Score(_share(right), _share(reference_right), counts),
        )

    def suspect(self, statistics: Array, score: Estimate) -> Doubt | None:
        cells, chance = _cells(statistics), 1 / self.context.detail["classes"]
        labels, predicted, _ = map(set, zip(*cells, strict=True))
        if len(predicted) == 1 < len(labels):  # where one class is common, that beats guessing
            return Doubt(
                "The reference gives the same answer for every sample, whatever its label."
            )
        evidence = _guesses(*score[:2], chance) or _guesses_the_common_class(cells)
        return Doubt(evidence, chance) if evidence else None


def _is_right(statistics: Array) -> Array:
    return statistics[:, LABEL] == statistics[:, BEST]


def _share(right: Array) -> Interval:
    return proportion(int(right.sum()), len(right))


def _cells(statistics: Array) -> list[list[int]]:
    """The confusion matrix's label, prediction and count, where the count is not 0."""
    pairs, counts = np.unique(statistics[:, [LABEL, BEST]], axis=0, return_counts=True)
    return np.column_stack([pairs, counts]).tolist()


def _guesses(score: float, lowest: float, chance: float) -> str | None:
    if _is_near(score, chance) or (lowest <= chance and score < 0.5):
        return f"The reference scores {score:.1%}, and guessing would score {chance:.1%}."
    return None


def _guesses_the_common_class(cells: list[list[int]]) -> str | None:
    """Each class counts the same here, against predictions that ignore the input."""
    samples, predictions, right = Counter[int](), Counter[int](), Counter[int]()
    for label, predicted, count in cells:
        samples[label] += count
        predictions[predicted] += count
        right[label] += count * (label == predicted)
    recall = mean(right[label] / count for label, count in samples.items())
    chance = mean(predictions[label] / samples.total() for label in samples)
    if len(samples) < 2 or not _is_near(recall, chance):
        return None
    return (
        f"The reference finds {recall:.1%} of the average class, and guessing would find "
        f"{chance:.1%}."
    )


def _is_near(score: float, chance: float) -> bool:
    # With two classes, 1.5 times chance is already a working model; with 1,000, 1 % is not.
    return score <= min(NEAR_CHANCE * chance + 0.02, chance + 0.1)

"""Whether the reference scores so badly that the model is being fed or read wrongly."""

from collections import Counter
from statistics import mean
from typing import NamedTuple

from edgebench.api.row import Detail

NEAR_CHANCE = 1.5  # times the score of guessing
BLIND_AP = 0.02  # guessing finds nothing, and even the smallest detectors reach five times this
FAR_UNDER = 0.95  # of `expected_quality`; another resize or test set costs less


class Suspicion(NamedTuple):
    evidence: str
    is_grave: bool = True  # then no variant is recommended


def suspicion(metric: str | None, detail: Detail) -> Suspicion | None:
    if (score := detail["reference_quality"]) is None:
        return None
    expected, low = detail["expected_quality"], detail["reference_quality_low"]
    if metric == "map":
        chance, fault = 0.0, _is_blind(score)
    else:
        cells, chance = detail["confusion"]["reference"], 1 / (detail["classes"] or 1)
        if _gives_one_answer(cells):
            return Suspicion(
                "The reference gives the same answer for every sample, whatever its label."
            )
        fault = _guesses(score, low, chance) or _guesses_the_common_class(cells)
    # Some tasks are that hard, and `expected_quality` is how a user says so.
    if fault and not (expected and score >= FAR_UNDER * expected and low > chance):
        return Suspicion(fault)
    if expected and detail["reference_quality_high"] < expected:
        evidence = f"The reference scores {score:.1%}, where {expected:.1%} is expected."
        return Suspicion(evidence, is_grave=score < FAR_UNDER * expected)
    return None


def _is_blind(score: float) -> str | None:
    if score > BLIND_AP:
        return None
    return f"The reference has an AP of {score:.1%}: it finds next to nothing."


def _gives_one_answer(cells: list[list[int]]) -> bool:
    """Where one class is common, that scores well above guessing."""
    labels, answers, _ = map(set, zip(*cells, strict=True))
    return len(answers) == 1 < len(labels)


def _guesses(score: float, lowest: float, chance: float) -> str | None:
    if _is_near(score, chance) or (lowest <= chance and score < 0.5):
        return f"The reference scores {score:.1%}, and guessing would score {chance:.1%}."
    return None


def _guesses_the_common_class(cells: list[list[int]]) -> str | None:
    """Each class counts the same here, against answers that ignore the input."""
    samples, answers, right = Counter[int](), Counter[int](), Counter[int]()
    for label, answer, count in cells:
        samples[label] += count
        answers[answer] += count
        right[label] += count * (label == answer)
    recall = mean(right[label] / count for label, count in samples.items())
    chance = mean(answers[label] / samples.total() for label in samples)
    if len(samples) < 2 or not _is_near(recall, chance):
        return None
    return (
        f"The reference finds {recall:.1%} of the average class, and guessing would find "
        f"{chance:.1%}."
    )


def _is_near(score: float, chance: float) -> bool:
    # With two classes, 1.5 times chance is already a working model; with 1,000, 1 % is not.
    return score <= min(NEAR_CHANCE * chance + 0.02, chance + 0.1)

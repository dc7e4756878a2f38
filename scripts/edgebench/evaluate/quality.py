"""A variant's quality columns and its verdict, whatever the task."""

from pathlib import Path
from typing import Any

from edgebench.evaluate.classification import quality as classification
from edgebench.evaluate.detection import quality as detection
from edgebench.evaluate.prepared import Prepared
from edgebench.evaluate.verdict import Score, samples_to_settle, verdict


def quality_values(
    answers: Path, reference: Path, prepared: Prepared, max_drop: float, outputs_match: bool
) -> dict[str, Any]:
    task = detection if prepared.is_detection else classification
    values, score = task.measure(answers, reference, prepared)
    values |= {"verdict": "unclear", "outputs_match": outputs_match}
    values |= dict.fromkeys(["reference_quality", "worst_loss", "samples_needed"])
    if score:
        values |= _judged(score, max_drop)
    # Equal outputs settle the question, unless near-ties turn them into a measured loss.
    if outputs_match and values.get("quality_delta", 0) >= -values.get("allowed_loss", 0):
        return values | {"verdict": "shown", "samples_needed": None}
    return values | {"outputs_match": False}


def _judged(score: Score, max_drop: float) -> dict[str, Any]:
    paired, of_reference = score.paired, score.reference.value
    allowed_loss = max_drop * of_reference
    return {
        "metric": score.metric,
        **score.variant.named("quality"),
        **score.reference.named("reference_quality"),
        **dict(zip(("quality_delta", "delta_low", "delta_high"), paired.difference(), strict=True)),
        "verdict": verdict(paired, allowed_loss),
        "allowed_loss": allowed_loss,
        "worst_loss": paired.worst_loss() / of_reference if of_reference else None,
        "samples_needed": samples_to_settle(paired, allowed_loss),
    }

"""A variant's quality columns and its verdict, whatever the task."""

from pathlib import Path
from typing import Any, NamedTuple, cast

from edgebench.analysis.verdict import PairedCounts, Score, samples_to_settle, verdict
from edgebench.api.row import Quality
from edgebench.tasks.classification import quality as classification
from edgebench.tasks.detection import quality as detection
from edgebench.tasks.prepared import Prepared


class Match(NamedTuple):
    """Outputs that are the reference's, up to rounding."""

    samples: int  # on which they were compared
    is_requantized: bool  # the variant computes in another precision than the model came in


def quality_values(
    answers: Path, reference: Path, prepared: Prepared, max_drop: float, match: Match | None
) -> Quality:
    task = detection if prepared.is_detection else classification
    values, score = task.measure(answers, reference, prepared)
    values |= {"verdict": "unclear", "outputs_match": False, "class_losses": []}
    values |= dict.fromkeys(["reference_quality", "worst_loss", "samples_needed"])
    if score:
        values |= _judged(score, max_drop)
    if match and _settles(match, values, max_drop):
        values |= {"verdict": "shown", "samples_needed": None, "outputs_match": True}
    if values["class_losses"]:
        values |= _with_class_losses(values)
    return cast(Quality, values)


def _settles(match: Match, values: dict[str, Any], max_drop: float) -> bool:
    is_labelled = "quality_delta" in values
    if not match.is_requantized:  # near-ties can still turn equal outputs into a measured loss
        return not is_labelled or values["quality_delta"] >= -values["allowed_loss"]
    # Saturated outputs hide a lower precision's error on all but the hard samples. So the samples
    # must be enough to have met those, and where there are labels, their own bound says so.
    if is_labelled:
        return False
    differing = (1 - values.get("agreement", 1)) * match.samples
    return match.samples > 0 and PairedCounts(0, differing, match.samples).worst_loss() <= max_drop


def _with_class_losses(values: dict[str, Any]) -> dict[str, Any]:
    if any(loss["is_lost"] for loss in values["class_losses"]):
        return {"verdict": "drop", "samples_needed": None, "outputs_match": False}
    return {"verdict": "likely", "outputs_match": False} if values["verdict"] == "shown" else {}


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
        "class_losses": score.class_losses,
    }

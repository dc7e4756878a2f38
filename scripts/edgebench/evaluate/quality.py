"""A variant's quality columns, from its answers and the reference's."""

from typing import Any

from edgebench.evaluate.classification import Indices
from edgebench.evaluate.intervals import proportion
from edgebench.evaluate.verdict import PairedCounts, samples_to_settle, verdict


def quality_values(
    answers: Indices | None,
    reference: Indices | None,
    labels: Indices | None,
    max_drop: float,
    outputs_match: bool,
) -> dict[str, Any]:
    values: dict[str, Any] = {"verdict": "unclear", "outputs_match": outputs_match}
    values |= dict.fromkeys(["reference_quality", "worst_loss", "samples_needed"])
    if answers is not None and reference is not None:
        values["agreement"] = float((answers[:, 0] == reference[:, 0]).mean())
        if labels is not None:
            values |= _against_labels(answers, reference, labels, max_drop)
    # Equal outputs settle the question, unless near-ties turn them into a measured loss.
    if outputs_match and values.get("quality_delta", 0) >= -values.get("allowed_loss", 0):
        return values | {"verdict": "shown", "samples_needed": None}
    return values | {"outputs_match": False}


def _against_labels(
    answers: Indices, reference: Indices, labels: Indices, max_drop: float
) -> dict[str, Any]:
    samples = len(labels)
    right, reference_right = answers[:, 0] == labels, reference[:, 0] == labels
    counts = PairedCounts(
        gained=int((right & ~reference_right).sum()),
        lost=int((~right & reference_right).sum()),
        samples=samples,
    )
    top1 = proportion(int(right.sum()), samples)
    top5 = proportion(int((answers == labels[:, None]).any(axis=1).sum()), samples)
    of_reference = proportion(int(reference_right.sum()), samples)
    allowed_loss = max_drop * of_reference.value
    return {
        "metric": "top1",
        **dict(zip(("quality", "quality_low", "quality_high"), top1, strict=True)),
        **dict(zip(("top5", "top5_low", "top5_high"), top5, strict=True)),
        **dict(zip(("quality_delta", "delta_low", "delta_high"), counts.difference(), strict=True)),
        "verdict": verdict(counts, allowed_loss),
        "reference_quality": of_reference.value,
        "reference_quality_low": of_reference.low,
        "reference_quality_high": of_reference.high,
        "allowed_loss": allowed_loss,
        "worst_loss": counts.worst_loss() / of_reference.value if of_reference.value else None,
        "samples_needed": samples_to_settle(counts, allowed_loss),
    }

"""A detector's quality columns, from its stored answers and the reference's."""

from pathlib import Path
from typing import Any

import numpy as np

from edgebench.analysis.intervals import around
from edgebench.analysis.lost_classes import class_losses
from edgebench.analysis.verdict import PairedSpread, Score
from edgebench.api.row import ClassLoss
from edgebench.api.tensors import Array
from edgebench.tasks.detection import stored
from edgebench.tasks.detection.coco import BITS, class_precision
from edgebench.tasks.detection.device.boxes import overlap
from edgebench.tasks.detection.resampling import resampled_ap
from edgebench.tasks.prepared import Prepared

AT_50, AT_75 = 0, 5  # among the IoU thresholds
SAME_BOX_IOU = 0.5
DRAWN_FROM_SCORE = 0.25
MOST_DRAWN = 20


def measure(
    answers: Path, reference: Path, prepared: Prepared
) -> tuple[dict[str, Any], Score | None]:
    folders = {"variant": answers, "reference": reference}
    boxes = {side: stored.read_boxes(folder) for side, folder in folders.items()}
    detail: dict[str, Any] = {"examples": _examples(boxes, prepared)}
    values = {
        "agreement": _agreement(boxes["variant"], boxes["reference"], prepared.count),
        "detection": detail,
    }
    objects = prepared.counted_objects
    if objects is None:
        return values, None
    draws, matched = {}, {side: stored.read_matches(folder) for side, folder in folders.items()}
    for side, matches in matched.items():
        detail[side] = curves(matches, objects, prepared.classes or 0)
        draws[side] = resampled_ap(matches, objects, prepared.count)
    detail["objects_by_class"] = np.bincount(
        objects["label"], minlength=prepared.classes or 0
    ).tolist()
    own, other = (
        around(average_precision(detail[side]), draws[side].std(ddof=1), prepared.count).within(
            0, 1
        )
        for side in folders
    )
    error = float((draws["variant"] - draws["reference"]).std(ddof=1))
    by_iou = detail["variant"]["ap_by_iou"]
    paired = PairedSpread(own.value - other.value, error, prepared.count)
    return (
        values | {"ap50": by_iou[AT_50], "ap75": by_iou[AT_75]},
        Score("map", own, other, paired, lost_classes(objects, **matched)),
    )


def lost_classes(objects: Array, reference: Array, variant: Array) -> list[ClassLoss]:
    """Counted in images, since one image's objects are lost together."""

    def pairs(rows: Array) -> Array:
        return rows["label"].astype(np.int64) << 32 | rows["image"]

    def found(matches: Array, least_score: float) -> Array:
        is_hit = matches["matched"] & ~matches["ignored"] & BITS[AT_50] > 0
        return np.isin(present, pairs(matches[is_hit & (matches["score"] >= least_score)]))

    present = np.unique(pairs(objects))
    by_reference = found(reference, DRAWN_FROM_SCORE)
    # A score that slips just under the threshold is no loss.
    by_variant = np.where(
        by_reference,
        found(variant, DRAWN_FROM_SCORE / 2),
        found(variant, DRAWN_FROM_SCORE),
    )
    return class_losses(present >> 32, by_reference, by_variant)


def curves(matches: Array, objects: Array, classes: int) -> dict[str, Any]:
    counts = np.bincount(objects["label"], minlength=classes)
    by_class = {
        label: class_precision(matches[matches["label"] == label], counts[label])
        for label in np.flatnonzero(counts).tolist()
    }
    precision = np.mean(list(by_class.values()), axis=0)
    return {
        "precision_50": precision[AT_50].round(4).tolist(),
        "precision_75": precision[AT_75].round(4).tolist(),
        "ap_by_iou": precision.mean(axis=1).tolist(),
        "ap_by_class": [
            float(by_class[label].mean()) if label in by_class else None
            for label in range(len(counts))
        ],
    }


def average_precision(of_curves: dict[str, Any]) -> float:
    return float(np.mean(of_curves["ap_by_iou"]))


def confident(boxes: Array, image: int) -> Array:
    return boxes[(boxes["image"] == image) & (boxes["score"] >= DRAWN_FROM_SCORE)]


def _agreement(own: Array, other: Array, images: int) -> float:
    """The share of images whose best box has the reference's class and place, or that have none."""
    own, other = (each[np.unique(each["image"], return_index=True)[1]] for each in (own, other))
    neither = images - len(np.union1d(own["image"], other["image"]))
    own, other = (
        own[np.isin(own["image"], other["image"])],
        other[np.isin(other["image"], own["image"])],
    )
    same = (own["label"] == other["label"]) & (overlap(own["box"], other["box"]) >= SAME_BOX_IOU)
    return (neither + int(same.sum())) / images


def _examples(boxes: dict[str, Array], prepared: Prepared) -> list[dict[str, Any]]:
    def listed(rows: Array, image: int, *fields: str) -> list[list[Any]]:
        fractions = rows["box"] / np.tile(prepared.images[image]["size"], 2)
        columns = [*fractions.round(4).T, *(rows[field] for field in fields)]
        return [list(row) for row in zip(*(column.tolist() for column in columns), strict=True)]

    def truth(image: int) -> list[list[Any]] | None:
        if prepared.objects is None:
            return None
        return listed(prepared.counted_objects_in(image), image, "label")

    return [
        {
            "picture": str(picture),
            "name": prepared.names[image],
            "truth": truth(image),
            **{
                side: listed(confident(each, image)[:MOST_DRAWN], image, "label", "score")
                for side, each in boxes.items()
            },
        }
        for image, picture in prepared.pictures.items()
    ]

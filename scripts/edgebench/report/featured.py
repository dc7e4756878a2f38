"""Chooses the few variants whose mistakes are drawn beside the reference's."""

from typing import Any

import numpy as np

from edgebench.analysis.recommendation import Answer, fastest_first
from edgebench.analysis.rows import Row

CURVES = ("precision_50", "precision_75", "ap_by_iou")
TOLERANCE = 0.005  # of a plot's or a picture's side: less does not show


def featured(answer: Answer, most: int) -> list[Row]:
    """Of those unlike the reference: the recommended one, the worst, and then the fastest."""
    unlike = fastest_first([row for row in answer.group.measured if differs(row)])
    last = worst(unlike)
    return sorted(unlike, key=lambda row: (row is not answer.winner, row is not last))[:most]


def worst(rows: list[Row]) -> Row | None:
    return min(rows, key=lambda row: (row["quality"] or 0, row["agreement"] or 0), default=None)


def differs(row: Row) -> bool:
    """Whether the variant's figures would look different from the reference's."""
    if confusion := row["detail"].get("confusion"):
        return sorted(confusion["variant"]) != sorted(confusion["reference"])
    detection = row["detail"].get("detection") or {}
    if has_curves(row):
        return any(_apart(detection["variant"][c], detection["reference"][c]) for c in CURVES)
    return any(_apart(e["variant"], e["reference"]) for e in detection.get("examples", []))


def has_curves(row: Row) -> bool:
    return bool((row["detail"].get("detection") or {}).get("variant"))


def _apart(one: list[Any], other: list[Any]) -> bool:
    return len(one) != len(other) or not np.allclose(
        np.array(one, float), np.array(other, float), rtol=0, atol=TOLERANCE, equal_nan=True
    )

"""Which variants' mistakes would look different from the reference's."""

from typing import Any

import numpy as np

from edgebench.analysis.rows import Group
from edgebench.api.row import Row

CURVES = ("precision_50", "precision_75", "ap_by_iou")
TOLERANCE = 0.005  # of a plot's or a picture's side: less does not show


def unlike_the_reference(group: Group) -> list[Row]:
    return [row for row in group.measured if differs(row)]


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

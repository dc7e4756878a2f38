"""What a row says about each class: its name, its score, and what it is taken for."""

import math
from collections import Counter
from dataclasses import dataclass
from typing import Literal

from edgebench.api.row import Row
from edgebench.report.featured import has_curves

Side = Literal["variant", "reference"]
Confusion = Counter[tuple[int, int]]
"""How many samples have each pair of a label and an answer."""

NO_ANSWER = -1
SMALLEST_CHANGE = 0.0005  # rounds to 0.1 points


@dataclass(frozen=True)
class ClassChange:
    index: int
    count: int
    """Its objects, or its samples."""
    reference: float
    variant: float

    @property
    def change(self) -> float:
        return self.variant - self.reference


def class_name(row: Row, index: int) -> str:
    if index == NO_ANSWER:
        return "(NaN)"
    names = row["detail"].get("class_names") or []
    if index >= len(names) or not names[index]:
        return str(index)
    # ImageNet has two classes called "crane".
    return f"{names[index]} [{index}]" if names.count(names[index]) > 1 else names[index]


def confusion(row: Row, side: Side) -> Confusion:
    return Counter({(label, answer): n for label, answer, n in row["detail"]["confusion"][side]})


def samples_by_label(cells: Confusion) -> Counter[int]:
    totals: Counter[int] = Counter()
    for (label, _), count in cells.items():
        totals[label] += count
    return totals


def most_confused(sides: list[Confusion], most: int) -> list[tuple[int, int]]:
    """The commonest mistakes of each side in turn, so that a broken side hides no other's."""
    ranks: dict[tuple[int, int], int] = {}
    for cells in sides:
        mistakes = [pair for pair, _ in cells.most_common() if pair[0] != pair[1]]
        for rank, pair in enumerate(mistakes[:most]):
            ranks[pair] = min(rank, ranks.get(pair, rank))
    chosen = sorted(ranks, key=ranks.__getitem__)[:most]
    return sorted(chosen, key=lambda pair: [-cells[pair] for cells in sides])


def largest_changes(row: Row, most: int) -> list[ClassChange]:
    """The classes that move most, losses first.

    Chance alone moves a class of n objects by about 1/√n, so changes are weighed by √n.
    """
    moved = [each for each in _changes(row) if abs(each.change) >= SMALLEST_CHANGE]
    moved.sort(key=lambda each: -abs(each.change) * math.sqrt(each.count))
    return sorted(moved[:most], key=lambda each: each.change)


def _changes(row: Row) -> list[ClassChange]:
    if row["detail"].get("confusion"):
        before, after = confusion(row, "reference"), confusion(row, "variant")
        return [
            ClassChange(label, n, before[label, label] / n, after[label, label] / n)
            for label, n in samples_by_label(before).items()
        ]
    if not has_curves(row):
        return []
    detection = row["detail"]["detection"]
    scores = zip(
        detection["objects_by_class"],
        detection["reference"]["ap_by_class"],
        detection["variant"]["ap_by_class"],
        strict=True,
    )
    return [ClassChange(index, *score) for index, score in enumerate(scores) if None not in score]

"""What a task draws in the report, from what its scorer left under a row's `figures`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator

from edgebench.api.plugins import Ref
from edgebench.api.row import Row
from edgebench.report.charts.panels import Panel
from edgebench.report.classes import ClassChange
from edgebench.report.document import Chart

MOST_PANELS = 2  # beside the reference's
SMALLEST_CHANGE = 0.0005  # rounds to 0.1 points

Captioned = tuple[str, Chart]


class Figures(ABC):
    @abstractmethod
    def charts(self, panels: list[Panel], stem: str, subject: str) -> Iterator[Captioned]:
        """`panels` has the reference, and the variants that differ from it most notably. `stem`
        ends each chart's file name, and `subject` its title."""

    def differs(self, row: Row) -> bool:
        """Whether the variant's figures would look different from the reference's."""
        return not row["detail"]["outputs_match"]

    def likeness(self, row: Row) -> str:
        """What those that do not differ have."""
        return "the same outputs"

    def most_curves(self, row: Row) -> int:
        """Curves share a plot, so a task that has them can take more than MOST_PANELS variants."""
        return 0

    def by_class(self, row: Row) -> list[ClassChange]:
        return []


def figures_of(row: Row) -> Figures | None:
    name = row["detail"]["task"]["drawn_by"]
    return Ref[type[Figures]](name).load()() if name and row["detail"]["figures"] else None


def largest_changes(row: Row, most: int) -> list[ClassChange]:
    """The classes that move most, losses first.

    Chance alone moves a class of n objects by about 1/√n, so changes are weighed by √n.
    """
    every = figures.by_class(row) if (figures := figures_of(row)) else []
    moved = [each for each in every if abs(each.change) >= SMALLEST_CHANGE]
    moved.sort(key=lambda each: -abs(each.change) * math.sqrt(each.count))
    return sorted(moved[:most], key=lambda each: each.change)

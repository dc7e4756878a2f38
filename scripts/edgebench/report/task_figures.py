"""What a task draws in the report, from what its scorer left under a row's `figures`."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes

from edgebench.analysis.rows import variant_name
from edgebench.api.plugins import Ref
from edgebench.api.row import Row
from edgebench.report.charts.axes import mark, write
from edgebench.report.document import Chart
from edgebench.report.figures import shorten
from edgebench.report.theme import MUTED, Symbol

TITLE_HEIGHT = 13
SYMBOL_WIDTH = 11

Side = Literal["variant", "reference"]

NO_ANSWER = -1

MOST_PANELS = 2  # beside the reference's
SMALLEST_CHANGE = 0.0005  # rounds to 0.1 points

Captioned = tuple[str, Chart]


@dataclass(frozen=True)
class Panel:
    """One of a few variants that are set beside the reference, or the reference."""

    row: Row
    symbol: Symbol | None = None
    """None for the reference's panel, which any row can fill."""

    @property
    def side(self) -> Side:
        return "variant" if self.symbol else "reference"

    @property
    def name(self) -> str:
        return variant_name(self.row) if self.symbol else "Reference"

    @property
    def colour(self) -> str:
        return self.symbol.colour if self.symbol else MUTED

    def draw_title(self, axes: Axes, width: float, left: float = 0, above: float = 0) -> None:
        middle, indent = above + TITLE_HEIGHT - 5, SYMBOL_WIDTH if self.symbol else 0
        if self.symbol:
            mark(axes, self.symbol, (left + 4, middle))
        name = shorten(self.name, width - indent, bold=True)
        write(axes, name, (left + indent, middle), weight="bold")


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

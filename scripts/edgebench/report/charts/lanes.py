"""Charts that give each thing a horizontal lane, with columns of text beside the lanes."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Protocol, TypeVar

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgebench.analysis.rows import variant_name
from edgebench.api.row import Row
from edgebench.report.charts.axes import mark, write
from edgebench.report.document import Chart
from edgebench.report.figures import shorten
from edgebench.report.theme import RULE, Symbols

LANE_HEIGHT = 14
MOST_LANES = 20  # so that two charts share a page
NAMES_WIDTH = 135
NAME_SIZE = 7.5

Item = TypeVar("Item")


class Part(Protocol):
    @property
    def height(self) -> float: ...

    def draw(self, figure: Figure) -> None: ...


def split(items: list[Item], most: int = MOST_LANES) -> list[list[Item]]:
    """Share them evenly among as few charts as hold them."""
    size = math.ceil(len(items) / math.ceil(len(items) / most))
    return [items[start : start + size] for start in range(0, len(items), size)]


def numbered(name: str, title: str, parts: Sequence[Part]) -> Iterator[Chart]:
    for number, part in enumerate(parts, start=1):
        count = f" ({number} of {len(parts)})" if len(parts) > 1 else ""
        suffix = f"_part{number}" if number > 1 else ""
        yield Chart(name + suffix, title + count, part.height, part.draw)


def set_lanes(axes: Axes, count: int) -> None:
    axes.set(ylim=(count - 0.5, -0.5), yticks=[], ylabel="")


def draw_bars(axes: Axes, values: Iterable[float | None], colours: list[str], width: float) -> None:
    """One in each lane that has a value, with no scale."""
    lanes = pd.DataFrame({"value": values, "colour": colours}).astype({"value": float})
    sns.barplot(
        lanes.reset_index(names="lane"),
        x="value",
        y="lane",
        hue="colour",
        palette={colour: colour for colour in colours},
        orient="y",
        width=width,
        saturation=1,
        dodge=False,
        errorbar=None,
        legend=False,
        ax=axes,
    )
    set_lanes(axes, len(lanes))
    axes.set(xticks=[], xlabel="")
    axes.spines["bottom"].set_visible(False)


def write_in(axes: Axes, lane: int, text: str, offset: float, **style: Any) -> None:
    """`offset` is from the plot's left edge. Lane −1 is for a column's title."""
    write(axes, text, (offset, 0), _middle(axes, lane), **style)


def underline_titles(axes: Axes, left: float, right: float = 0) -> None:
    """With a rule that reaches so far beyond the plot."""
    width = axes.bbox.width
    axes.axhline(-0.5, -left / width, 1 + right / width, color=RULE, lw=0.7, clip_on=False)


def name_variants(axes: Axes, rows: list[Row], symbols: Symbols) -> None:
    for lane, row in enumerate(rows):
        mark(axes, symbols.of(row), (5 - NAMES_WIDTH, 0), _middle(axes, lane))
        name = shorten(variant_name(row), NAMES_WIDTH - 20, NAME_SIZE)
        write_in(axes, lane, name, 14 - NAMES_WIDTH, size=NAME_SIZE)


def _middle(axes: Axes, lane: int) -> tuple[float, float]:
    return 0, 1 - (lane + 0.5) / (axes.get_ylim()[0] + 0.5)

"""The frame of charts that give each variant a horizontal lane."""

import math

from matplotlib.axes import Axes

from edgebench.analysis.rows import Row, variant_name
from edgebench.report.canvas import Canvas
from edgebench.report.charts.scales import AXIS_HEIGHT
from edgebench.report.font import Font
from edgebench.report.theme import Symbols

LANE_HEIGHT = 14
MOST_LANES = 20  # so that two charts share a page
NAMES_WIDTH = 135
LABEL = Font(7.5)


def split(rows: list[Row], most: int = MOST_LANES) -> list[list[Row]]:
    """Share rows evenly among as few charts as hold them."""
    size = math.ceil(len(rows) / math.ceil(len(rows) / most))
    return [rows[start : start + size] for start in range(0, len(rows), size)]


def height(rows: list[Row]) -> float:
    return len(rows) * LANE_HEIGHT + AXIS_HEIGHT


def middle(lane: int) -> float:
    return (lane + 0.5) * LANE_HEIGHT


def draw_names(rows: list[Row], symbols: Symbols, canvas: Canvas) -> None:
    for lane, row in enumerate(rows):
        canvas.symbol(5, middle(lane), symbols.of(row))
        canvas.text(14, middle(lane), LABEL.shorten(variant_name(row), NAMES_WIDTH - 20), LABEL)


def finish(axes: Axes, rows: list[Row]) -> None:
    """Line the axes up with the names."""
    axes.set(ylim=(len(rows) - 0.5, -0.5), yticks=[], ylabel="")
    axes.grid(axis="x")

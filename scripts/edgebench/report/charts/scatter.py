"""Scatter plots of variants' symbols, and names for their points."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.path import Path
from matplotlib.transforms import Bbox

from edgebench.report.charts.axes import Position, write
from edgebench.report.figures import shorten, text_width
from edgebench.report.theme import INK, MUTED

MOST_LABELS = 12  # more would hide the plot
LONGEST_LABEL = 120
LEADER_LENGTHS = (5, 14, 25, 38, 52)
LEADER_DEGREES = (60, 120, -60, -120, 0, 180, 30, 150, -30, -150, 80, 100, -80, -100)


def draw_symbols(axes: Axes, marks: pd.DataFrame, **style: Any) -> None:
    """In order. The columns are x, y, symbol, and area in square points."""
    colours, markers = ([getattr(s, part) for s in marks.symbol] for part in ("colour", "marker"))
    sns.scatterplot(
        marks,
        x="x",
        y="y",
        hue=colours,
        palette={each: each for each in colours},
        style=markers,
        markers={each: each for each in markers},
        s=[each.size(area) ** 2 for each, area in zip(marks.symbol, marks.area, strict=True)],
        legend=False,
        zorder=3,
        ax=axes,
        **style,
    )


@dataclass(frozen=True)
class Point:
    """In the figure's points."""

    x: float
    y: float
    radius: float
    name: str
    bold: bool

    @property
    def box(self) -> Bbox:
        return Bbox([(self.x, self.y), (self.x, self.y)]).padded(self.radius)

    def towards(self, degrees: float, distance: float) -> Position:
        angle, reach = math.radians(degrees), self.radius + distance
        return self.x + reach * math.cos(angle), self.y + reach * math.sin(angle)


def label_points(axes: Axes, points: list[Point], lines: list[Bbox]) -> None:
    """No name covers a point, a name or one of `lines`, which adjustText does not promise.

    Earlier points choose first. One with no room goes unnamed: the key still identifies it.
    """
    taken, plot = [point.box for point in points] + lines, axes.bbox
    labels: list[Bbox] = []
    for point in points[:MOST_LABELS]:
        size, ink, weight = (7, INK, "bold") if point.bold else (6.5, MUTED, "normal")
        name = shorten(point.name, LONGEST_LABEL, size, point.bold)
        for box, leader in _places(point, text_width(name, size, point.bold), 1.2 * size):
            inside = plot.contains(box.x0, box.y0) and plot.contains(box.x1, box.y1)
            if not inside or box.count_overlaps(taken):
                continue
            if any(Path(leader).intersects_bbox(label) for label in labels):
                continue
            offset = box.x0 - plot.x0, (box.y0 + box.y1) / 2 - plot.y0
            backing = {"color": "white", "pad": 0}
            write(axes, name, offset, (0, 0), size=size, color=ink, weight=weight, bbox=backing)
            ends = axes.transData.inverted().transform(leader)
            axes.plot(*ends.T, color=MUTED, lw=0.4, zorder=4)
            labels.append(box)
            taken += [box.padded(2), Bbox(leader)]
            break


def _places(
    point: Point, width: float, height: float
) -> Iterator[tuple[Bbox, tuple[Position, Position]]]:
    """Boxes for a label, the nearest first, each with the line that ties it to the point."""
    for length in LEADER_LENGTHS:
        for degrees in LEADER_DEGREES:
            x, y = end = point.towards(degrees, length)
            left = x + 1 if x > point.x else x - 1 - width
            box = Bbox.from_bounds(left, y - height / 2, width, height)
            yield box, (point.towards(degrees, -1), end)

"""Names the points of a scatter plot without covering another point, name or level line."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.path import Path
from matplotlib.transforms import Bbox

from edgebench.report.canvas import Canvas, Position
from edgebench.report.font import Font
from edgebench.report.theme import MUTED

MOST_LABELS = 12  # more would hide the plot
LONGEST_LABEL = 120
LEADER_LENGTHS = (5, 14, 25, 38, 52)
LEADER_DEGREES = (-60, -120, 60, 120, 0, 180, -30, -150, 30, 150, -80, -100, 80, 100)


@dataclass(frozen=True)
class Point:
    x: float
    y: float
    radius: float
    name: str
    font: Font

    @property
    def box(self) -> Bbox:
        return Bbox([(self.x, self.y), (self.x, self.y)]).padded(self.radius)

    def towards(self, degrees: float, distance: float) -> Position:
        angle, reach = math.radians(degrees), self.radius + distance
        return self.x + reach * math.cos(angle), self.y + reach * math.sin(angle)


def label_points(points: list[Point], lines: list[Bbox], plot: Bbox, canvas: Canvas) -> None:
    """Earlier points choose first. One with no room goes unnamed: the key still identifies it."""
    taken = [point.box for point in points] + lines
    labels: list[Bbox] = []
    for point in points[:MOST_LABELS]:
        name = point.font.shorten(point.name, LONGEST_LABEL)
        for box, leader in _places(point, point.font.width(name)):
            inside = plot.contains(box.x0, box.y0) and plot.contains(box.x1, box.y1)
            if not inside or box.count_overlaps(taken):
                continue
            if any(Path(leader).intersects_bbox(label) for label in labels):
                continue
            canvas.box(box.x0, box.y0, box.width, box.height, "white")
            canvas.text(box.x0, (box.y0 + box.y1) / 2, name, point.font)
            canvas.line(*leader, colour=MUTED, weight=0.4)
            labels.append(box)
            taken += [box.padded(2), Bbox(leader)]
            break


def _places(point: Point, width: float) -> Iterator[tuple[Bbox, tuple[Position, Position]]]:
    """Boxes for a label, the nearest first, each with the line that ties it to the point."""
    height = 1.2 * point.font.size
    for length in LEADER_LENGTHS:
        for degrees in LEADER_DEGREES:
            x, y = end = point.towards(degrees, length)
            left = x + 1 if x > point.x else x - 1 - width
            box = Bbox.from_bounds(left, y - height / 2, width, height)
            yield box, (point.towards(degrees, -1), end)

"""A drawing surface measured in points, down and to the right of its top left corner."""

from dataclasses import dataclass
from functools import cache, cached_property
from typing import Literal

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.markers import MarkerStyle
from matplotlib.patches import Rectangle
from matplotlib.transforms import Affine2D, Bbox, Transform

from edgebench.report.font import Font
from edgebench.report.theme import INK, Symbol

POINTS_PER_INCH = 72

Alignment = Literal["left", "center", "right"]
Position = tuple[float, float]


@dataclass(frozen=True)
class Canvas:
    figure: Figure
    left: float = 0
    top: float = 0

    @classmethod
    def blank(cls, width: float, height: float) -> "Canvas":
        inches = (width / POINTS_PER_INCH, height / POINTS_PER_INCH)
        return cls(Figure(figsize=inches, dpi=POINTS_PER_INCH))

    def moved(self, x: float, y: float) -> "Canvas":
        return Canvas(self.figure, self.left + x, self.top + y)

    def text(
        self,
        x: float,
        y: float,
        text: str,
        font: Font,
        align: Alignment = "left",
        degrees: float = 0,
    ) -> None:
        """Write one line, whose middle is at `y`."""
        if text:
            self.figure.text(
                x,
                y + 0.35 * font.size,
                text,
                size=font.size,
                color=font.colour,
                weight="bold" if font.bold else "normal",
                horizontalalignment=align,
                rotation=degrees,
                rotation_mode="anchor",
                transform=self._transform,
            )

    def text_upwards(self, x: float, y: float, text: str, font: Font) -> None:
        """Write one line that reads upwards and ends at `y`, with its middle at `x`."""
        self.text(x + 0.35 * font.size, y - 0.35 * font.size, text, font, "right", degrees=90)

    def box(self, x: float, y: float, width: float, height: float, colour: str) -> None:
        self.figure.add_artist(
            Rectangle((x, y), width, height, color=colour, lw=0.2, transform=self._transform)
        )

    def frame(self, area: Bbox, colour: str, weight: float = 0.7, dashes: str = "-") -> None:
        outline = Rectangle((area.x0, area.y0), area.width, area.height, transform=self._transform)
        outline.set(fill=False, edgecolor=colour, linewidth=weight, linestyle=dashes)
        self.figure.add_artist(outline)

    def line(
        self, start: Position, end: Position, colour: str, weight: float = 0.7, dashes: str = "-"
    ) -> None:
        line = Line2D([start[0], end[0]], [start[1], end[1]], transform=self._transform)
        line.set(color=colour, linewidth=weight, linestyle=dashes)
        self.figure.add_artist(line)

    def symbol(self, x: float, y: float, symbol: Symbol, area: float = 22) -> None:
        mark = Line2D([x], [y], transform=self._transform, marker=symbol.marker)
        mark.set(color=symbol.colour, ms=marker_size(symbol.marker, area), mec=INK, mew=0.3)
        self.figure.add_artist(mark)

    def axes(self, x: float, y: float, width: float, height: float) -> Axes:
        to_fractions = self._transform + self.figure.transFigure.inverted()
        (left, bottom), (right, top) = to_fractions.transform([(x, y + height), (x + width, y)])
        return self.figure.add_axes((left, bottom, right - left, top - bottom))

    def locate(self, axes: Axes, x: float, y: float) -> Position:
        """Where on the canvas a data point of `axes` lies."""
        across, down = (axes.transData + self._transform.inverted()).transform((x, y))
        return across, down

    @cached_property
    def _transform(self) -> Transform:
        to_inches = Affine2D().translate(self.left, self.top)
        to_inches.scale(1 / POINTS_PER_INCH, -1 / POINTS_PER_INCH)
        return to_inches.translate(0, self.figure.get_figheight()) + self.figure.dpi_scale_trans


def marker_size(marker: str, area: float) -> float:
    """The size at which a marker covers `area`: at equal sizes, a triangle is half a square."""
    return (area / _unit_area(marker)) ** 0.5


@cache
def _unit_area(marker: str) -> float:
    style = MarkerStyle(marker)
    outline = style.get_path().to_polygons(style.get_transform() + Affine2D().scale(100))[0]
    x, y = np.asarray(outline).T / 100
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2

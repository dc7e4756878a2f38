"""Colours and markers, shared by every page and figure."""

from colorsys import hsv_to_rgb
from dataclasses import dataclass
from functools import cache

import numpy as np
from matplotlib.colors import to_hex, to_rgb
from matplotlib.markers import MarkerStyle
from matplotlib.transforms import Affine2D

from edgebench.analysis.rows import distinct
from edgebench.api.row import Row

TEXT_WIDTH = 505.0  # points, as are all lengths in the report
SYMBOL_AREA = 22

INK = "#1b2430"
MUTED = "#5d6875"
RULE = "#d3d9e0"
WASH = "#f0f3f6"
# An accent and its background.
TONES = {
    "good": ("#17734d", "#eaf6ef"),
    "caution": ("#946200", "#fdf5e1"),
    "bad": ("#ab2f26", "#fcefed"),
}

# Petroff's ten colours, which stay apart under colour blindness; the greys come last.
COLOURS = (
    *("#3f90da", "#ffa90e", "#bd1f01", "#832db6", "#92dadd"),
    *("#a96b59", "#e76300", "#b9ac70", "#717581", "#94a4a2"),
)
MARKERS = ("o", "s", "^", "D", "P", "v", "X", "*", "p", "<", ">", "d")


def darker(colour: str) -> str:
    """For a thin line, which the paler colours are too faint for."""
    red, green, blue = (0.82 * part for part in to_rgb(colour))
    return to_hex((red, green, blue))


@dataclass(frozen=True)
class Symbol:
    colour: str
    marker: str

    def size(self, area: float = SYMBOL_AREA) -> float:
        """At which the marker covers `area`: at equal sizes, a triangle is half a square."""
        x, y = outline(self.marker).T
        return (2 * area / abs(x @ np.roll(y, 1) - y @ np.roll(x, 1))) ** 0.5


@cache
def outline(marker: str) -> np.ndarray:
    """The corners of a marker of size 1."""
    style = MarkerStyle(marker)
    corners = style.get_path().to_polygons(style.get_transform() + Affine2D().scale(100))[0]
    return np.asarray(corners) / 100


class Symbols:
    """One colour for each backend and one marker for each precision of a study."""

    def __init__(self, rows: list[Row]) -> None:
        backends = distinct(row["backend"] for row in rows)
        precisions = distinct(row["precision"] for row in rows)
        more = len(backends) - len(COLOURS)
        colours = [*COLOURS, *(to_hex(hsv_to_rgb(n / more, 0.6, 0.8)) for n in range(more))]
        self.colours: dict[str, str] = dict(zip(backends, colours, strict=False))
        self.markers = {name: MARKERS[i % len(MARKERS)] for i, name in enumerate(precisions)}

    def of(self, row: Row) -> Symbol:
        return Symbol(self.colours[row["backend"]], self.markers[row["precision"]])

"""Colours, markers and matplotlib settings, shared by every page and figure."""

import warnings
from collections.abc import Iterator
from colorsys import hsv_to_rgb
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import matplotlib.style
from matplotlib.colors import to_hex, to_rgb

from edgebench.analysis.rows import Row, distinct

TEXT_WIDTH = 505.0  # points, as are all lengths in the report
FONT_FAMILY = "DejaVu Sans"  # comes with matplotlib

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

SETTINGS: dict[Any, Any] = {
    "font.family": FONT_FAMILY,
    "font.size": 7.5,
    "text.parse_math": False,  # a model may be called $x$
    "text.hinting": "no_hinting",  # so that text is as wide as measured, at any resolution
    "pdf.fonttype": 42,
    "svg.fonttype": "none",
    "svg.hashsalt": "edgebench",
    "axes.edgecolor": RULE,
    "axes.labelcolor": INK,
    "axes.axisbelow": True,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "grid.color": "#e6eaee",
    "grid.linewidth": 0.6,
    **{f"{axis}.color": MUTED for axis in ("xtick", "ytick")},
    **{f"{axis}.major.size": 0 for axis in ("xtick", "ytick")},
}


@contextmanager
def house_style() -> Iterator[None]:
    """Draw the same report whatever the user's matplotlibrc says."""
    with matplotlib.style.context(["default", SETTINGS]), warnings.catch_warnings():
        # A character that DejaVu lacks is drawn as a box; the user can do nothing about it.
        warnings.filterwarnings("ignore", message="Glyph .* missing from")
        yield


def darker(colour: str) -> str:
    """For a thin line, which the paler colours are too faint for."""
    red, green, blue = (0.82 * part for part in to_rgb(colour))
    return to_hex((red, green, blue))


@dataclass(frozen=True)
class Symbol:
    colour: str
    marker: str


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

"""Text, symbols and keys around a plot. Offsets are in points, to the right and upwards."""

from collections.abc import Sequence
from typing import Any

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.text import Annotation
from matplotlib.transforms import offset_copy

from edgebench.analysis.rows import variant_name
from edgebench.api.row import Row
from edgebench.report.figures import shorten
from edgebench.report.theme import INK, SYMBOL_AREA, Symbol, Symbols

KEY_WIDTH, KEY_LINE = 108, 11
TOP_LEFT = (0, 1)

Position = tuple[float, float]
Entry = tuple[Artist, str]


def write(
    axes: Axes, text: str, offset: Position, at: Position = TOP_LEFT, /, **style: Any
) -> Annotation:
    """One line, with its middle at `offset` from `at`, which is in fractions of the axes."""
    baseline = offset[0], offset[1] - 0.35 * style.get("size", 7)
    return axes.annotate(text, at, baseline, "axes fraction", "offset points", **style)


def marker(symbol: Symbol, area: float = SYMBOL_AREA, **style: Any) -> Line2D:
    line = Line2D([], [], marker=symbol.marker, ms=symbol.size(area), color=symbol.colour)
    line.update({"ls": "", "mec": INK, "mew": 0.3, **style})
    return line


def mark(
    axes: Axes, symbol: Symbol, offset: Position, at: Position = TOP_LEFT, area: float = SYMBOL_AREA
) -> None:
    place = offset_copy(axes.transAxes, axes.get_figure(root=True), *offset, units="points")
    axes.add_artist(marker(symbol, area, data=([at[0]], [at[1]]), transform=place, clip_on=False))


def variant_entries(rows: list[Row], symbols: Symbols) -> list[Entry]:
    return [(marker(symbols.of(row)), variant_name(row)) for row in rows]


def key_beside(
    figure: Figure, entries: Sequence[Entry], top: float = 0, title: str | None = None, **style: Any
) -> None:
    """In the figure's right margin."""
    width, height = figure.bbox.size
    figure.legend(
        [handle for handle, _ in entries],
        [shorten(name, KEY_WIDTH - 19) for _, name in entries],
        loc="upper left",
        bbox_to_anchor=(1 - KEY_WIDTH / width, 1 - top / height),
        title=title,
        title_fontproperties={"weight": "bold"},
        alignment="left",
        handletextpad=0.7,
        **style,
    )

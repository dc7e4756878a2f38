"""The panels that set a few variants beside the reference."""

from dataclasses import dataclass
from typing import Literal

from matplotlib.axes import Axes

from edgebench.analysis.rows import variant_name
from edgebench.api.row import Row
from edgebench.report.charts.labels import mark, write
from edgebench.report.figures import shorten
from edgebench.report.theme import MUTED, Symbol

TITLE_HEIGHT = 13
SYMBOL_WIDTH = 11

Side = Literal["variant", "reference"]


@dataclass(frozen=True)
class Panel:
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

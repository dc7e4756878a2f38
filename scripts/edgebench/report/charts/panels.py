"""The titles of panels that set a few variants beside the reference."""

from dataclasses import dataclass

from edgebench.analysis.rows import Row, variant_name
from edgebench.report.canvas import Canvas
from edgebench.report.classes import Side
from edgebench.report.font import Font
from edgebench.report.theme import Symbol

TITLE = Font(7, bold=True)
TITLE_HEIGHT = 13
SYMBOL_WIDTH = 11


@dataclass(frozen=True)
class Panel:
    row: Row
    symbol: Symbol | None = None
    """None for the reference's panel, which any row can fill."""

    @property
    def side(self) -> Side:
        return "variant" if self.symbol else "reference"

    def draw_title(self, width: float, canvas: Canvas) -> None:
        middle = TITLE.line_height / 2
        if self.symbol:
            canvas.symbol(4, middle, self.symbol)
            name = TITLE.shorten(variant_name(self.row), width - SYMBOL_WIDTH)
            canvas.text(SYMBOL_WIDTH, middle, name, TITLE)
        else:
            canvas.text(0, middle, "Reference", TITLE)

"""The key beside the quality-against-latency plot."""

import math
from dataclasses import dataclass

from edgebench.analysis.quantities import millions
from edgebench.analysis.rows import Row, distinct
from edgebench.report.canvas import Canvas
from edgebench.report.font import Font
from edgebench.report.theme import INK, MUTED, RULE, TONES, Symbol, Symbols

WIDTH = 108
LINE = 11
BUBBLE_LINE = 19
SMALLEST_BUBBLE, LARGEST_BUBBLE = 8, 210  # square points
MOST_NAMES = 14
TITLE, ENTRY = Font(7, bold=True), Font(7)
# A colour and a dash pattern for each line of the plot.
LINES = {
    "Pareto front": (INK, "-"),
    "Reference": (MUTED, ":"),
    "Allowed loss": (TONES["bad"][0], "--"),
}


@dataclass(frozen=True)
class Key:
    rows: list[Row]

    @property
    def height(self) -> float:
        names = len(self._names("backend")) + len(self._names("precision"))
        return (names + len(LINES) + 4.5) * LINE + len(self._sizes) * BUBBLE_LINE

    def area(self, size_bytes: float | None) -> float:
        """The area of a variant's bubble; the floor only keeps it visible."""
        if not size_bytes:
            return SMALLEST_BUBBLE
        return max(SMALLEST_BUBBLE, LARGEST_BUBBLE * size_bytes / self._sizes[0])

    def draw(self, symbols: Symbols, canvas: Canvas) -> None:
        y = 0.0

        def write(text: str, font: Font, height: float = LINE) -> float:
            nonlocal y
            y += height
            indent = 0 if font is TITLE else 22
            canvas.text(indent, y - height / 2, font.shorten(text, WIDTH - indent), font)
            return y - height / 2

        write("Backend", TITLE)
        for name in self._names("backend"):
            middle = write(name, ENTRY)
            if name in symbols.colours:
                canvas.box(2, middle - 3, 14, 6, symbols.colours[name])
        y += LINE / 2
        write("Precision", TITLE)
        for name in self._names("precision"):
            middle = write(name, ENTRY)
            if name in symbols.markers:
                canvas.symbol(9, middle, Symbol(RULE, symbols.markers[name]))
        y += LINE / 2
        write("Size" if self._sizes else "", TITLE)
        for size in self._sizes:
            middle = write(f"{millions(size)} MB", ENTRY, BUBBLE_LINE)
            canvas.symbol(9, middle, Symbol("white", "o"), self.area(size))
        y += LINE / 2
        for name, (colour, dashes) in LINES.items():
            middle = write(name, ENTRY)
            canvas.line((1, middle), (17, middle), colour, dashes=dashes)

    def _names(self, column: str) -> list[str]:
        """As many names as leave the chart shorter than a page; the tables show the rest."""
        names = distinct(row[column] for row in self.rows)
        if len(names) > MOST_NAMES + 1:
            return [*names[:MOST_NAMES], f"and {len(names) - MOST_NAMES} more"]
        return names

    @property
    def _sizes(self) -> list[float]:
        """The largest size, and the smallest if its bubble looks different."""
        sizes = [row["size_bytes"] for row in self.rows if row["size_bytes"]]
        if not sizes:
            return []
        largest = max(sizes)
        smallest = max(min(sizes), largest * SMALLEST_BUBBLE / LARGEST_BUBBLE)
        return [largest] if math.isclose(largest, smallest, rel_tol=0.2) else [largest, smallest]

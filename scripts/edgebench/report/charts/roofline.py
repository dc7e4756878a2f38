"""The rate that each layer reaches against its operations for a byte, under the device's roofs."""

from dataclasses import dataclass
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgebench.analysis.quantities import significant
from edgebench.analysis.rows import Row, gather, variant_name
from edgebench.report.charts.labels import KEY_LINE, KEY_WIDTH, Entry, key_beside, variant_entries
from edgebench.report.charts.scales import AXIS_HEIGHT, log_axis
from edgebench.report.charts.scatter import draw_symbols
from edgebench.report.figures import subplots
from edgebench.report.layers import Layer, layers_of
from edgebench.report.theme import INK, Symbols

Peak = dict[str, Any]

PLOT_LEFT, PLOT_HEIGHT = 48, 220
SMALLEST_MARK, WHOLE_RUN = 5, 330  # square points
MOST_NAMES = 14
DASHES = ((), (5, 2), (1, 1.5), (5, 1.5, 1, 1.5), (10, 2), (2.5, 2.5), (7, 1.5, 1, 1.5, 1, 1.5))


def placed(row: Row) -> list[Layer]:
    """The layers that have a place on a roofline."""
    return [layer for layer in layers_of(row) if layer["gops"] and layer["bytes"]]


def roofs(rows: list[Row]) -> list[Peak]:
    """Of the units and precisions in which some layer ran, the highest first."""
    used = {(layer["placement"], layer["precision"]) for row in rows for layer in placed(row)}
    known = {
        (peak["placement"], peak["precision"]): peak
        for row in rows
        for peak in row["detail"]["layers"]["peaks"]
    }
    return sorted((known[key] for key in known if key in used), key=lambda peak: -peak["gops"])


def roof_name(peak: Peak) -> str:
    return f"{peak['placement']} {peak['precision'].upper()}"


@dataclass(frozen=True)
class Roofline:
    rows: list[Row]
    symbols: Symbols

    @property
    def height(self) -> float:
        lines = len(self._named) + len(roofs(self.rows)) + 1
        return max(PLOT_HEIGHT + AXIS_HEIGHT, lines * KEY_LINE)

    def draw(self, figure: Figure) -> None:
        axes = subplots(figure, left=PLOT_LEFT, right=KEY_WIDTH + 14, bottom=AXIS_HEIGHT).item()
        marks = pd.DataFrame(
            {
                "x": 2 * layer["macs"] / layer["bytes"],
                "y": layer["gops"],
                "symbol": self.symbols.of(row),
                "area": max(SMALLEST_MARK, WHOLE_RUN * layer["share"]),
            }
            for row in self.rows
            for layer in placed(row)
        )
        draw_symbols(axes, marks, alpha=0.65, edgecolor="white", linewidth=0.3)
        peaks = roofs(self.rows)
        across = [*marks.x, *filter(None, map(_ridge, peaks))]
        up = [*marks.y, *(peak["gops"] for peak in peaks)]
        log_axis(axes.xaxis, min(across), max(across), "Intensity (operations a byte, logarithmic)")
        log_axis(axes.yaxis, min(up), max(up), "Rate (GOP/s, logarithmic)")
        axes.grid()
        lines = [_draw_roof(axes, peak, DASHES[n % len(DASHES)]) for n, peak in enumerate(peaks)]
        key_beside(figure, [*variant_entries(self._named, self.symbols), *lines])

    @property
    def _named(self) -> list[Row]:
        return [rows[0] for rows in gather(self.rows, variant_name).values()][:MOST_NAMES]


def _ridge(peak: Peak) -> float | None:
    return peak["gb_per_s"] and peak["gops"] / peak["gb_per_s"]


def _draw_roof(axes: Axes, peak: Peak, dashes: tuple[float, ...]) -> Entry:
    left, right = axes.get_xlim()
    ridge = _ridge(peak) or left
    rates = [peak["gops"] * left / ridge, peak["gops"], peak["gops"]]
    (line,) = axes.plot(
        [left, ridge, right], rates, color=INK, lw=0.7, ls=(0, dashes) if dashes else "-"
    )
    return line, f"{roof_name(peak)}: {significant(peak['gops'])}"

"""The rate that each layer reaches against its operations for a byte, under the device's roofs."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from edgebench.analysis.layers.side_by_side import placed, roofs
from edgebench.analysis.quantities import significant
from edgebench.analysis.rows import gather, variant_name
from edgebench.api.profile import Peak
from edgebench.api.row import Row
from edgebench.report.charts.labels import KEY_LINE, KEY_WIDTH, Entry, key_beside, variant_entries
from edgebench.report.charts.scales import AXIS_HEIGHT, log_axis
from edgebench.report.charts.scatter import draw_symbols
from edgebench.report.figures import subplots
from edgebench.report.theme import INK, Symbols

PLOT_LEFT, PLOT_HEIGHT = 48, 220
SMALLEST_MARK, WHOLE_RUN = 5, 330  # square points
MOST_NAMES = 14
DASHES = ((), (5, 2), (1, 1.5), (5, 1.5, 1, 1.5), (10, 2), (2.5, 2.5), (7, 1.5, 1, 1.5, 1, 1.5))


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
                "x": 2 * (layer["macs"] or 0) / (layer["bytes"] or 1),
                "y": layer["gops"],
                "symbol": self.symbols.of(row),
                "area": max(SMALLEST_MARK, WHOLE_RUN * (layer["share"] or 0)),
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

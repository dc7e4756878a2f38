"""The rate that each layer reaches against its operations for a byte, under the device's roofs."""

from dataclasses import dataclass
from typing import Any

from matplotlib.axes import Axes

from edgebench.analysis.quantities import significant
from edgebench.analysis.rows import Row, gather, variant_name
from edgebench.report.canvas import Canvas, marker_size
from edgebench.report.charts.key import ENTRY, LINE, WIDTH
from edgebench.report.charts.layers import draw_key
from edgebench.report.charts.scales import AXIS_HEIGHT, log_axis
from edgebench.report.layers import Layer, layers_of
from edgebench.report.theme import INK, TEXT_WIDTH, Symbols

Peak = dict[str, Any]

PLOT_LEFT, PLOT_HEIGHT = 48, 220
PLOT_WIDTH = TEXT_WIDTH - PLOT_LEFT - WIDTH - 14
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
        return max(PLOT_HEIGHT + AXIS_HEIGHT, (len(self._named) + len(roofs(self.rows)) + 1) * LINE)

    def draw(self, canvas: Canvas) -> None:
        axes = canvas.axes(PLOT_LEFT, 0, PLOT_WIDTH, PLOT_HEIGHT)
        peaks, layers = roofs(self.rows), [each for row in self.rows for each in placed(row)]
        across = [*map(_intensity, layers), *filter(None, map(_ridge, peaks))]
        up = [each["gops"] for each in (*layers, *peaks)]
        log_axis(axes.xaxis, min(across), max(across), "Intensity (operations a byte, logarithmic)")
        log_axis(axes.yaxis, min(up), max(up), "Rate (GOP/s, logarithmic)")
        axes.grid()
        for row in self.rows:
            self._draw_layers(axes, row)
        key = canvas.moved(TEXT_WIDTH - WIDTH, 0)
        draw_key(self._named, self.symbols, key)
        for number, peak in enumerate(peaks):
            dashes: Any = (0, DASHES[number % len(DASHES)])
            _draw_roof(axes, peak, dashes)
            middle = (len(self._named) + number + 1) * LINE
            key.line((0, middle), (20, middle), INK, dashes=dashes)
            key.text(24, middle, f"{roof_name(peak)}: {significant(peak['gops'])}", ENTRY)

    @property
    def _named(self) -> list[Row]:
        return [rows[0] for rows in gather(self.rows, variant_name).values()][:MOST_NAMES]

    def _draw_layers(self, axes: Axes, row: Row) -> None:
        symbol, layers = self.symbols.of(row), placed(row)
        areas = (max(SMALLEST_MARK, WHOLE_RUN * layer["share"]) for layer in layers)
        axes.scatter(
            [_intensity(layer) for layer in layers],
            [layer["gops"] for layer in layers],
            [marker_size(symbol.marker, area) ** 2 for area in areas],
            symbol.colour,
            marker=symbol.marker,
            alpha=0.65,
            edgecolors="white",
            linewidths=0.3,
            zorder=3,
        )


def _intensity(layer: Layer) -> float:
    return 2 * layer["macs"] / layer["bytes"]


def _ridge(peak: Peak) -> float | None:
    return peak["gb_per_s"] and peak["gops"] / peak["gb_per_s"]


def _draw_roof(axes: Axes, peak: Peak, dashes: Any) -> None:
    left, right = axes.get_xlim()
    ridge = _ridge(peak) or left
    rates = [peak["gops"] * left / ridge, peak["gops"], peak["gops"]]
    axes.plot([left, ridge, right], rates, color=INK, linewidth=0.7, linestyle=dashes)

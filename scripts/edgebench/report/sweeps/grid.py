"""Measures against one swept value: a row of plots for each, and a column for the other values."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.ticker import LogLocator, MaxNLocator, NullLocator

from edgebench.analysis.rows import Row
from edgebench.report.canvas import Canvas, marker_size
from edgebench.report.charts.scales import plain_ticks
from edgebench.report.document import Chart
from edgebench.report.font import Font
from edgebench.report.sweeps.lanes import LANE, draw_lane
from edgebench.report.sweeps.points import grouped, settings_of, tone_of, values_of, variant_of
from edgebench.report.theme import MUTED, TEXT_WIDTH, Symbols, darker

LEFT, GUTTER, GAP, TITLES, TICKS = 50, 30, 8, 22, 24
PLOT_HEIGHT = 54  # so that a page holds two charts of a few variants
MOST_COLUMNS, VALUES_ACROSS, MOST_VARIANTS = 4, 24, 12
KEY_COLUMNS, KEY_LINE = 4, 10
LOG_SCALE_RATIO = 30
TITLE, LABEL, TICK = Font(7, bold=True), Font(7), Font(6.5, MUTED)
VARIANT = ["backend", "precision"]


@dataclass(frozen=True)
class Measure:
    column: str
    label: str
    factor: float = 1
    from_zero: bool = True


SPEED = [
    Measure("latency_ms", "Latency (ms)"),
    Measure("gops", "GOP/s"),
    Measure("gb_per_s", "GB/s"),
    Measure("peak_share", "% of peak", 100),
]
QUALITY = Measure("quality", "Quality (%)", 100, from_zero=False)
NOISE = Measure("sqnr_db", "SQNR (dB)", from_zero=False)


def charts(rows: list[Row], key: str, others: list[str], symbols: Symbols) -> Iterator[Chart]:
    """Of one device. Each plot has its own scale, or large shapes would hide small ones' cliffs."""
    wanted = [QUALITY, NOISE, *SPEED] if key == "calibration_size" else [*SPEED, QUALITY]
    measures = [each for each in wanted if any(row[each.column] is not None for row in rows)]
    emulated = any("emulated" in row["findings"].split(";") for row in rows)
    title = f"Against {key}, on {rows[0]['device']}{' (emulated)' if emulated else ''}"
    most = max(1, min(MOST_COLUMNS, VALUES_ACROSS // len(values_of(rows, key))))
    for variants in _split(grouped(rows, VARIANT), MOST_VARIANTS):
        for columns in _split(grouped([row for each in variants for row in each], others), most):
            grid = Grid(columns, key, others, measures, symbols)
            yield Chart(key, title, grid.height, grid.draw)


def _split(groups: list[list[Row]], most: int) -> list[list[list[Row]]]:
    """Into parts of about one size."""
    size = math.ceil(len(groups) / math.ceil(len(groups) / most))
    return [groups[start : start + size] for start in range(0, len(groups), size)]


@dataclass(frozen=True)
class Grid:
    columns: list[list[Row]]
    key: str
    others: list[str]
    measures: list[Measure]
    symbols: Symbols

    @property
    def height(self) -> float:
        return self._lanes_top + len(self._variants) * LANE + TICKS

    @property
    def _variants(self) -> list[Row]:
        return [each[0] for each in grouped(self.columns[0], VARIANT)]

    @property
    def _plots_top(self) -> float:
        key_height = math.ceil(len(self._variants) / KEY_COLUMNS) * KEY_LINE
        return key_height + (TITLES if self.others else GAP)

    @property
    def _lanes_top(self) -> float:
        return self._plots_top + len(self.measures) * (PLOT_HEIGHT + GAP)

    def draw(self, canvas: Canvas) -> None:
        entry = (TEXT_WIDTH - LEFT) / KEY_COLUMNS
        for number, row in enumerate(self._variants):
            line, place = divmod(number, KEY_COLUMNS)
            x, y = LEFT + place * entry, line * KEY_LINE
            canvas.symbol(x + 3, y, self.symbols.of(row), 16)
            canvas.text(x + 10, y, LABEL.shorten(variant_of(row), entry - 14), LABEL)
            canvas.symbol(
                LEFT - 8, self._lanes_top + (number + 0.5) * LANE, self.symbols.of(row), 16
            )
        for number, measure in enumerate(self.measures):
            middle = self._plots_top + number * (PLOT_HEIGHT + GAP) + PLOT_HEIGHT / 2
            canvas.text_upwards(4, middle - LABEL.width(measure.label) / 2, measure.label, LABEL)
        canvas.text(0, self._lanes_top + LANE / 2, "Ran on", LABEL)
        width = (TEXT_WIDTH - LEFT + GUTTER) / len(self.columns) - GUTTER
        for number, rows in enumerate(self.columns):
            self._draw_column(rows, width, canvas.moved(LEFT + number * (width + GUTTER), 0))

    def _draw_column(self, rows: list[Row], width: float, canvas: Canvas) -> None:
        values = values_of(rows, self.key)
        lines = [
            sorted(each, key=lambda row: values.index(row[self.key]))
            for each in grouped(rows, VARIANT)
        ]
        title = TITLE.wrap(settings_of(rows[0], self.others), width)[:2]
        for number, text in enumerate(reversed(title)):
            canvas.text(width / 2, self._plots_top - 7 - 8 * number, text, TITLE, "center")
        for number, measure in enumerate(self.measures):
            top = self._plots_top + number * (PLOT_HEIGHT + GAP)
            axes = canvas.axes(0, top, width, PLOT_HEIGHT)
            for line in lines:
                self._draw_line(axes, line, measure)
            axes.set(xlim=(-0.5, len(values) - 0.5), xticks=[])
            _scale(axes, rows, measure)
            axes.tick_params(labelsize=TICK.size, pad=2)
        for number, line in enumerate(lines):
            draw_lane(line, width, canvas.moved(0, self._lanes_top + number * LANE))
        below, step = self._lanes_top + len(lines) * LANE, width / len(values)
        every = math.ceil((max(TICK.width(str(each)) for each in values) + 2) / step)
        for place in range(0, len(values), every):
            canvas.text((place + 0.5) * step, below + 7, str(values[place]), TICK, "center")
        canvas.text(width / 2, below + 18, self.key, LABEL, "center")

    def _draw_line(self, axes: Axes, rows: list[Row], measure: Measure) -> None:
        symbol, heights = self.symbols.of(rows[0]), [_height(row, measure) for row in rows]
        axes.plot(heights, color=darker(symbol.colour), lw=0.8)
        fills = [symbol.colour if tone_of(row) == "good" else "white" for row in rows]
        area = marker_size(symbol.marker, 10) ** 2
        dots = axes.scatter(range(len(rows)), heights, area, fills, marker=symbol.marker, zorder=3)
        dots.set(edgecolor=darker(symbol.colour), linewidth=0.6, clip_on=False)


def _height(row: Row, measure: Measure) -> float:
    """NaN leaves a gap in the line."""
    value = row[measure.column]
    return math.nan if value is None else measure.factor * value


def _scale(axes: Axes, rows: list[Row], measure: Measure) -> None:
    heights = [_height(row, measure) for row in rows if row[measure.column] is not None]
    if not heights:
        axes.set_yticks([])
        return
    low, high = min(heights), max(heights)
    # Only latency is logarithmic: a cliff in a rate shows best from zero.
    if measure.column == "latency_ms" and high > LOG_SCALE_RATIO * low:
        axes.set(yscale="log", ylim=(low / 1.5, high * 1.5))
        axes.yaxis.set_major_locator(LogLocator(numticks=6))
        axes.yaxis.set_minor_locator(NullLocator())
    else:
        margin = 0.1 * (high if measure.from_zero else high - low) or 1
        axes.set_ylim(0 if measure.from_zero else low - margin, high + margin)
        axes.yaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter(plain_ticks())
    axes.grid(axis="y")

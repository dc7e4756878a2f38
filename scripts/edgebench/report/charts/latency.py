"""The distribution of each variant's timed runs."""

import numpy as np

from edgebench.analysis.quantities import significant
from edgebench.analysis.rows import Group, Row
from edgebench.report.canvas import Canvas
from edgebench.report.charts import lanes
from edgebench.report.charts.scales import latency_axis
from edgebench.report.theme import INK, TEXT_WIDTH, Symbols

MOST_DOTS = 80
MEDIANS_WIDTH = 56


def draw(rows: list[Row], group: Group, symbols: Symbols, canvas: Canvas) -> None:
    width = TEXT_WIDTH - lanes.NAMES_WIDTH - MEDIANS_WIDTH
    axes = canvas.axes(lanes.NAMES_WIDTH, 0, width, len(rows) * lanes.LANE_HEIGHT)
    random = np.random.default_rng(0)
    for lane, row in enumerate(rows):
        dots = _thinned(_runs(row))
        heights = lane + random.uniform(-0.26, 0.26, len(dots))
        axes.scatter(dots, heights, s=5, color=symbols.of(row).colour, alpha=0.6, linewidth=0)
        low, median, high = np.percentile(_runs(row), [25, 50, 75])
        axes.barh(lane, high - low, 0.72, left=low, fill=False, edgecolor=INK, lw=0.5)
        axes.vlines(median, lane - 0.36, lane + 0.36, color=INK, lw=0.9)

    # The scale is the whole group's, so that the parts of a split chart can be compared.
    every_run = [ms for row in group.measured for ms in _runs(row)]
    latency_axis(axes, min(every_run), max(every_run), group.is_emulated)
    lanes.finish(axes, rows)
    lanes.draw_names(rows, symbols, canvas)
    for lane, row in enumerate(rows):
        text = f"{significant(row['latency_ms'])} ms"
        canvas.text(TEXT_WIDTH, lanes.middle(lane), text, lanes.LABEL, "right")


def _runs(row: Row) -> list[float]:
    # A run shorter than the clock's tick reads as 0, which a logarithmic axis cannot show.
    return [ms for ms in row["detail"]["latency_samples_ms"] if ms > 0] or [row["latency_ms"]]


def _thinned(runs: list[float]) -> list[float]:
    """Runs at even ranks, both extremes among them."""
    ranked = sorted(runs)
    return [ranked[round(at)] for at in np.linspace(0, len(runs) - 1, min(len(runs), MOST_DOTS))]

"""A detector's precision against recall, and its AP against the IoU threshold."""

import math
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from edgebench.analysis.quantities import percent
from edgebench.analysis.rows import variant_name
from edgebench.report.canvas import Canvas, marker_size
from edgebench.report.charts.panels import TITLE, TITLE_HEIGHT, Panel
from edgebench.report.charts.scales import AXIS_HEIGHT
from edgebench.report.font import Font
from edgebench.report.theme import INK, TEXT_WIDTH

PLOT_LEFT, PLOT_WIDTH, PLOT_HEIGHT = 34, 124, 118
KEY_COLUMNS, KEY_LINE = 3, 11
COLUMN = TEXT_WIDTH / KEY_COLUMNS
ENTRY = Font(7)
RECALLS, THRESHOLDS = np.linspace(0, 100, 101), np.linspace(50, 95, 10)
RECALL_AXES = {"xlabel": "Recall (%)", "ylabel": "Precision (%)", "xticks": range(0, 101, 25)}
IOU_AXES = {"xlabel": "IoU threshold (%)", "ylabel": "AP (%)", "xticks": range(50, 100, 15)}
PLOTS: list[tuple[str, str, np.ndarray, dict[str, Any]]] = [
    ("At an IoU of 50 %", "precision_50", RECALLS, RECALL_AXES),
    ("At an IoU of 75 %", "precision_75", RECALLS, RECALL_AXES),
    ("At each threshold", "ap_by_iou", THRESHOLDS, IOU_AXES),
]
KEY_TOP = TITLE_HEIGHT + PLOT_HEIGHT + AXIS_HEIGHT


def height(panels: list[Panel]) -> float:
    return KEY_TOP + math.ceil(len(panels) / KEY_COLUMNS) * KEY_LINE


def draw(panels: list[Panel], canvas: Canvas) -> None:
    for number, (title, curve, across, settings) in enumerate(PLOTS):
        left = number * COLUMN + PLOT_LEFT
        canvas.text(left, TITLE.line_height / 2, title, TITLE)
        axes = canvas.axes(left, TITLE_HEIGHT, PLOT_WIDTH, PLOT_HEIGHT)
        for place, panel in enumerate(panels):
            _draw_curve(axes, across, _curves(panel)[curve], panel, place / len(panels))
        axes.set(**settings, xlim=across[[0, -1]], ylim=(0, 100), yticks=range(0, 101, 25))
        axes.yaxis.labelpad = 1
        axes.tick_params(axis="x", pad=5)
        axes.grid()
    for number, panel in enumerate(panels):
        line, column = divmod(number, KEY_COLUMNS)
        _draw_entry(panel, canvas.moved(column * COLUMN, KEY_TOP + (line + 0.5) * KEY_LINE))


def _curves(panel: Panel) -> dict[str, list[float]]:
    return panel.row["detail"]["detection"][panel.side]


def _draw_curve(
    axes: Axes, across: np.ndarray, values: list[float], panel: Panel, phase: float
) -> None:
    (line,) = axes.plot(across, 100 * np.array(values, float), clip_on=False)
    if symbol := panel.symbol:
        line.set(color=symbol.colour, lw=0.8, marker=symbol.marker, mec=INK, mew=0.3, zorder=3)
        # Staggered, so that the markers of curves that lie on one another all show.
        step = len(across) // 3
        line.set(ms=marker_size(symbol.marker, 10), markevery=(int(phase * step), step))
    else:
        line.set(color=INK, lw=1.5)


def _draw_entry(panel: Panel, canvas: Canvas) -> None:
    if symbol := panel.symbol:
        canvas.line((0, 0), (16, 0), symbol.colour, weight=0.8)
        canvas.symbol(8, 0, symbol, area=14)
    else:
        canvas.line((0, 0), (16, 0), INK, weight=1.5)
    name = variant_name(panel.row) if panel.symbol else "Reference"
    score = f": {percent(float(np.array(_curves(panel)['ap_by_iou'], float).mean()))} % AP"
    canvas.text(21, 0, ENTRY.shorten(name, COLUMN - 27 - ENTRY.width(score)) + score, ENTRY)

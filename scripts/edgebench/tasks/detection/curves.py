"""A detector's precision against recall, and its AP against the IoU threshold."""

import math
from typing import Any

import numpy as np
import seaborn as sns
from matplotlib.figure import Figure

from edgebench.analysis.quantities import percent
from edgebench.report.charts.axes import AXIS_HEIGHT, KEY_LINE
from edgebench.report.figures import shorten, subplots, text_width
from edgebench.report.task_figures import TITLE_HEIGHT, Panel
from edgebench.report.theme import INK, TEXT_WIDTH

PLOT_LEFT, PLOT_RIGHT, PLOT_HEIGHT = 34, 10, 118
KEY_COLUMNS = 3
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


def draw(panels: list[Panel], figure: Figure) -> None:
    (plots,) = subplots(
        figure,
        columns=len(PLOTS),
        left=PLOT_LEFT,
        right=PLOT_RIGHT,
        top=TITLE_HEIGHT,
        bottom=height(panels) - TITLE_HEIGHT - PLOT_HEIGHT,
        gap=PLOT_LEFT + PLOT_RIGHT,
    )
    for axes, (title, curve, across, settings) in zip(plots, PLOTS, strict=True):
        for place, panel in enumerate(panels):
            style = _style(panel, len(across) // 3, place / len(panels))
            values = 100 * _curve(panel, curve)
            sns.lineplot(x=across, y=values, estimator=None, clip_on=False, ax=axes, **style)
        axes.set(**settings, xlim=across[[0, -1]], ylim=(0, 100), yticks=range(0, 101, 25))
        axes.set_title(title, loc="left")
        axes.yaxis.labelpad = 1
        axes.tick_params(axis="x", pad=5)
        axes.grid()
    entries = [_entry(panel) for panel in panels]
    figure.legend(plots[0].lines, entries, loc=(0, 0), bbox_to_anchor=(0, 0), ncols=KEY_COLUMNS)


def _curve(panel: Panel, name: str) -> np.ndarray:
    return np.array(panel.row["detail"]["figures"][panel.side][name], float)


def _style(panel: Panel, step: int, phase: float) -> dict[str, Any]:
    if not (symbol := panel.symbol):
        return {"color": INK, "lw": 1.5}
    # Staggered, so that the markers of curves that lie on one another all show.
    marks = {"marker": symbol.marker, "ms": symbol.size(10), "markevery": (int(phase * step), step)}
    return {"color": symbol.colour, "lw": 0.8, "mec": INK, "mew": 0.3, "zorder": 3, **marks}


def _entry(panel: Panel) -> str:
    score = f": {percent(float(_curve(panel, 'ap_by_iou').mean()))} % AP"
    return shorten(panel.name, TEXT_WIDTH / KEY_COLUMNS - 32 - text_width(score)) + score

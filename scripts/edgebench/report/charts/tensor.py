"""One sample of an input that is not an image: as lines, or else as a heat map."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from edgebench.report.charts.labels import write
from edgebench.report.figures import shorten, subplots
from edgebench.report.theme import COLOURS, MUTED

CAPTION_SIZE, CAPTION_HEIGHT = 6.5, 23
TICKS_WIDTH, TICKS_HEIGHT = 34, 11
MOST_LINES = 6
MOST_DOTS = 64
MOST_POINTS = 1000


def draw(name: str, tensor: np.ndarray, figure: Figure) -> None:
    values = np.ma.masked_invalid(tensor.astype(np.float64).reshape(tensor.shape or 1))
    axes = subplots(
        figure, left=TICKS_WIDTH, right=8, top=CAPTION_HEIGHT, bottom=TICKS_HEIGHT
    ).item()
    for above, text in ((18, f"{name}: {tensor.dtype} {list(tensor.shape)}"), (9, _range(values))):
        caption = shorten(text, figure.bbox.width, CAPTION_SIZE)
        write(axes, caption, (-TICKS_WIDTH, above), size=CAPTION_SIZE, color=MUTED)
    if not values.count():
        axes.set_axis_off()
        return
    table = _as_table(values)
    if min(table.shape) <= MOST_LINES:
        _draw_lines(axes, table if len(table) <= table.shape[1] else table.T)
    else:
        axes.imshow(table, aspect="auto", cmap="viridis")
    axes.xaxis.set_major_locator(MaxNLocator(4, integer=True, min_n_ticks=1))
    axes.yaxis.set_major_locator(MaxNLocator(3, steps=[1, 2, 5, 10]))
    axes.yaxis.set_major_formatter("{x:.6g}")
    axes.tick_params(labelsize=6, pad=2)


def _range(values: np.ma.MaskedArray) -> str:
    parts = [f"values {values.min():.6g} to {values.max():.6g}"] if values.count() else []
    if invalid := values.size - values.count():
        parts.append(f"{invalid:,} NaN or infinite")
    return ", ".join(parts) or "empty"


def _as_table(values: np.ma.MaskedArray) -> np.ma.MaskedArray:
    """Two axes. The planes of a higher rank, which its shortest axes count, are stacked."""
    values = np.ma.atleast_2d(values.squeeze())
    plane = sorted(np.argsort(values.shape, kind="stable")[-2:])
    others = [axis for axis in range(values.ndim) if axis not in plane]
    return values.transpose(*others, *plane).reshape(-1, values.shape[plane[1]])


def _draw_lines(axes: Axes, lines: np.ma.MaskedArray) -> None:
    length = lines.shape[1]
    for line, colour in zip(lines.filled(np.nan), COLOURS, strict=False):
        if length <= MOST_POINTS:
            axes.plot(line, color=colour, lw=0.7, marker="." if length <= MOST_DOTS else "", ms=3)
        else:
            # The envelope, since thinning would lose the peaks.
            starts = np.linspace(0, length, MOST_POINTS, endpoint=False).astype(int)
            lows, highs = np.fmin.reduceat(line, starts), np.fmax.reduceat(line, starts)
            axes.fill_between(starts, lows, highs, color=colour, lw=0.5, alpha=0.8)
    axes.grid(axis="y")

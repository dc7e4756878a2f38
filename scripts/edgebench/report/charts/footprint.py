"""Each variant's size on disk and in memory, side by side."""

import pandas as pd
import seaborn as sns
from matplotlib.ticker import MaxNLocator

from edgebench.report.canvas import Canvas
from edgebench.report.charts import lanes
from edgebench.report.charts.scales import plain_ticks
from edgebench.report.quantities import significant
from edgebench.report.rows import Group, Row
from edgebench.report.theme import TEXT_WIDTH, Symbols

GAP = 26
# The axis label, the column, and how many of the column's units make a megabyte.
PANELS = (("Artifact size (MB)", "size_bytes", 1e6), ("Peak memory (MB)", "peak_memory_mb", 1))


def draw(rows: list[Row], group: Group, symbols: Symbols, canvas: Canvas) -> None:
    lanes.draw_names(rows, symbols, canvas)
    width = (TEXT_WIDTH - lanes.NAMES_WIDTH) / len(PANELS) - GAP / 2
    for panel, (label, column, per_megabyte) in enumerate(PANELS):
        left = lanes.NAMES_WIDTH + panel * (width + GAP / 2)
        axes = canvas.axes(left, 0, width - GAP / 2, len(rows) * lanes.LANE_HEIGHT)
        bars = pd.DataFrame(rows, columns=["backend", column]).dropna()
        bars = bars.assign(lane=bars.index, megabytes=bars[column] / per_megabyte)
        if not bars.empty:
            sns.barplot(
                bars,
                x="megabytes",
                y="lane",
                order=range(len(rows)),
                hue="backend",
                palette=symbols.colours,
                orient="y",
                width=0.68,
                saturation=1,
                dodge=False,
                errorbar=None,
                legend=False,
                ax=axes,
            )
        largest = max(row[column] or 0 for row in group.measured) / per_megabyte
        axes.set(xlim=(0, 1.27 * largest or 1), xlabel=label)
        axes.xaxis.set_major_locator(MaxNLocator(4, steps=[1, 2, 5, 10]))
        axes.xaxis.set_major_formatter(plain_ticks())
        if not largest:
            axes.set_xticks([])
        lanes.finish(axes, rows)
        for lane, megabytes in zip(bars["lane"], bars["megabytes"], strict=True):
            x, y = canvas.locate(axes, megabytes, lane)
            canvas.text(x + 3, y, significant(megabytes), lanes.LABEL)

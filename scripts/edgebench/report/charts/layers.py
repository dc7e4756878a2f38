"""The same layers side by side: a lane for the layer, and a mark for its time in each variant."""

from dataclasses import dataclass

from edgebench.analysis.rows import Row, variant_name
from edgebench.report.canvas import Canvas
from edgebench.report.charts import lanes
from edgebench.report.charts.key import ENTRY, LINE, WIDTH
from edgebench.report.charts.scales import AXIS_HEIGHT, log_axis
from edgebench.report.layers import Work
from edgebench.report.theme import TEXT_WIDTH, Symbols

NAMES_WIDTH = 150
PLOT_WIDTH = TEXT_WIDTH - NAMES_WIDTH - WIDTH - 14


@dataclass(frozen=True)
class SideBySide:
    rows: list[Row]
    works: list[Work]
    symbols: Symbols

    @property
    def height(self) -> float:
        return max(len(self.works) * lanes.LANE_HEIGHT + AXIS_HEIGHT, len(self.rows) * LINE)

    def draw(self, canvas: Canvas) -> None:
        axes = canvas.axes(NAMES_WIDTH, 0, PLOT_WIDTH, len(self.works) * lanes.LANE_HEIGHT)
        marks = [
            (lane, place, time)
            for lane, work in enumerate(self.works)
            for place, time in work.times_ms.items()
            if time > 0
        ]
        times = [time for *_, time in marks]
        log_axis(axes.xaxis, min(times), max(times), "Time in one run (ms, logarithmic)")
        axes.set(ylim=(len(self.works) - 0.5, -0.5), yticks=range(len(self.works)), yticklabels=[])
        axes.grid()
        axes.patch.set_visible(False)
        axes.set_zorder(-1)
        for lane, work in enumerate(self.works):
            name = lanes.LABEL.shorten(work.name, NAMES_WIDTH - 6)
            canvas.text(0, lanes.middle(lane), name, lanes.LABEL)
        for lane, place, time in marks:
            canvas.symbol(*canvas.locate(axes, time, lane), self.symbols.of(self.rows[place]))
        draw_key(self.rows, self.symbols, canvas.moved(TEXT_WIDTH - WIDTH, 0))


def draw_key(rows: list[Row], symbols: Symbols, canvas: Canvas) -> None:
    for line, row in enumerate(rows):
        middle = (line + 0.5) * LINE
        canvas.symbol(4, middle, symbols.of(row))
        canvas.text(12, middle, ENTRY.shorten(variant_name(row), WIDTH - 12), ENTRY)

"""The same layers side by side: a lane for the layer, and a mark for its time in each variant."""

from dataclasses import dataclass

import pandas as pd
from matplotlib.figure import Figure

from edgebench.analysis.layers.side_by_side import Work
from edgebench.api.row import Row
from edgebench.report.charts import lanes
from edgebench.report.charts.labels import KEY_LINE, KEY_WIDTH, key_beside, variant_entries
from edgebench.report.charts.scales import AXIS_HEIGHT, log_axis
from edgebench.report.charts.scatter import draw_symbols
from edgebench.report.figures import shorten, subplots
from edgebench.report.theme import INK, SYMBOL_AREA, Symbols

NAMES_WIDTH = 150


@dataclass(frozen=True)
class SideBySide:
    rows: list[Row]
    works: list[Work]
    symbols: Symbols

    @property
    def height(self) -> float:
        return max(len(self.works) * lanes.LANE_HEIGHT + AXIS_HEIGHT, len(self.rows) * KEY_LINE)

    def draw(self, figure: Figure) -> None:
        bottom = self.height - len(self.works) * lanes.LANE_HEIGHT
        axes = subplots(figure, left=NAMES_WIDTH, right=KEY_WIDTH + 14, bottom=bottom).item()
        marks = pd.DataFrame(
            {"x": time, "y": lane, "symbol": self.symbols.of(self.rows[place]), "area": SYMBOL_AREA}
            for lane, work in enumerate(self.works)
            for place, time in work.times_ms.items()
            if time > 0
        )
        draw_symbols(axes, marks, edgecolor=INK, linewidth=0.3)
        log_axis(axes.xaxis, marks.x.min(), marks.x.max(), "Time in one run (ms, logarithmic)")
        lanes.set_lanes(axes, len(self.works))
        names = [shorten(work.name, NAMES_WIDTH - 6, lanes.NAME_SIZE) for work in self.works]
        axes.set_yticks(range(len(names)), names, ha="left")
        axes.tick_params("y", pad=NAMES_WIDTH, labelsize=lanes.NAME_SIZE, labelcolor=INK)
        axes.grid()
        key_beside(figure, variant_entries(self.rows, self.symbols))

"""What each variant costs: a lane for the variant, and a panel of bars for each measure."""

from dataclasses import dataclass

from edgebench.analysis.quantities import Format, millions, significant, whole
from edgebench.analysis.rows import Group, Row
from edgebench.report.canvas import Canvas
from edgebench.report.charts import lanes
from edgebench.report.font import Font
from edgebench.report.theme import MUTED, RULE, TEXT_WIDTH, Symbols

GAP_SHARE = 0.12  # of the distance from one panel to the next
LABEL_GAP = 3
BAR_HEIGHT = 9.5
HEADER_HEIGHT = 23
TITLE, UNIT, VALUE = Font(7, bold=True), Font(6.8, MUTED), Font(7)


@dataclass(frozen=True)
class Measure:
    title: str
    unit: str
    column: str
    show: Format = significant


FOOTPRINT = [
    Measure("Artifact size", "MB", "size_bytes", millions),
    Measure("Peak memory", "MB", "peak_memory_mb"),
]
RESOURCES = [
    Measure("CPU load", "% of a core", "cpu_percent", whole),
    Measure("GPU load", "%", "gpu_percent", whole),
    Measure("Peak memory", "MB", "peak_memory_mb"),
    Measure("Accelerator", "memory, MB", "accelerator_memory_mb"),
    Measure("Power", "W", "power_w"),
    Measure("Energy", "mJ a batch", "energy_mj"),
]


def known(measures: list[Measure], group: Group) -> list[Measure]:
    return [measure for measure in measures if group.has(measure.column)]


@dataclass(frozen=True)
class Bars:
    measures: list[Measure]
    rows: list[Row]
    among: list[Row]
    """They set the scales, so that a model's charts can be compared."""
    symbols: Symbols

    @property
    def height(self) -> float:
        return HEADER_HEIGHT + len(self.rows) * lanes.LANE_HEIGHT

    def draw(self, canvas: Canvas) -> None:
        lanes.draw_names(self.rows, self.symbols, canvas.moved(0, HEADER_HEIGHT))
        pitch = (TEXT_WIDTH - lanes.NAMES_WIDTH) / (len(self.measures) - GAP_SHARE)
        for place, measure in enumerate(self.measures):
            panel = canvas.moved(lanes.NAMES_WIDTH + place * pitch, 0)
            panel.text(0, 5, measure.title, TITLE)
            panel.text(0, 15, measure.unit, UNIT)
            self._draw_bars(measure, (1 - GAP_SHARE) * pitch, panel.moved(0, HEADER_HEIGHT))

    def _draw_bars(self, measure: Measure, width: float, canvas: Canvas) -> None:
        values = [row[measure.column] or 0 for row in self.among]
        room = width - LABEL_GAP - max(VALUE.width(measure.show(value)) for value in values)
        scale = room / (max(values) or 1)
        canvas.line((0, 0), (0, len(self.rows) * lanes.LANE_HEIGHT), RULE)
        for lane, row in enumerate(self.rows):
            if (value := row[measure.column]) is not None:
                middle, colour = lanes.middle(lane), self.symbols.of(row).colour
                canvas.box(0, middle - BAR_HEIGHT / 2, scale * value, BAR_HEIGHT, colour)
                canvas.text(scale * value + LABEL_GAP, middle, measure.show(value), VALUE)

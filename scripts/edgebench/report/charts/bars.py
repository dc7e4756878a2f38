"""What each variant costs: a lane for the variant, and a panel of bars for each measure."""

from dataclasses import dataclass

from matplotlib.figure import Figure

from edgebench.analysis.quantities import Format, millions, significant, whole
from edgebench.analysis.rows import Group
from edgebench.api.row import Row, cell
from edgebench.report.charts import lanes
from edgebench.report.charts.labels import write
from edgebench.report.figures import subplots, text_width
from edgebench.report.theme import MUTED, TEXT_WIDTH, Symbols

GAP_SHARE = 0.12  # of the distance from one panel to the next
LABEL_GAP = 3
HEADER_HEIGHT = 23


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

    def draw(self, figure: Figure) -> None:
        count, colours = len(self.measures), [self.symbols.of(row).colour for row in self.rows]
        gap = GAP_SHARE * (TEXT_WIDTH - lanes.NAMES_WIDTH) / count
        (panels,) = subplots(figure, 1, count, left=lanes.NAMES_WIDTH, top=HEADER_HEIGHT, gap=gap)
        for axes, measure in zip(panels, self.measures, strict=True):
            write(axes, measure.title, (0, 18), weight="bold")
            write(axes, measure.unit, (0, 8), size=6.8, color=MUTED)
            lanes.draw_bars(
                axes, [cell(row, measure.column) for row in self.rows], colours, width=0.68
            )
            for bars in axes.containers:
                axes.bar_label(bars, fmt=measure.show, padding=LABEL_GAP)
            values = [cell(row, measure.column) or 0 for row in self.among]
            labels = LABEL_GAP + max(text_width(measure.show(value)) for value in values)
            axes.set_xlim(0, (max(values) or 1) / (1 - labels / axes.bbox.width))
        lanes.name_variants(panels[0], self.rows, self.symbols)

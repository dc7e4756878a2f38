"""A classifier's commonest mistakes, for when its classes are too many for a matrix."""

from typing import Any

from matplotlib.figure import Figure

from edgebench.analysis.quantities import whole
from edgebench.report.charts import lanes
from edgebench.report.figures import shorten, subplots
from edgebench.report.task_figures import TITLE_HEIGHT, Panel, class_name
from edgebench.report.theme import TEXT_WIDTH
from edgebench.tasks.classification.confusion import confusion, most_confused, samples_by_label

MOST_PAIRS = 10
LINE, GAP, TEXT_SIZE = 10.5, 6, 6.8
NAME_WIDTH, TOTAL_WIDTH, COUNT_WIDTH = 98, 38, 28
BARS_LEFT = 2 * NAME_WIDTH + TOTAL_WIDTH + 2 * GAP


def confused(panels: list[Panel]) -> list[tuple[int, int]]:
    return most_confused([confusion(panel.row, panel.side) for panel in panels], MOST_PAIRS)


def height(panels: list[Panel]) -> float:
    return TITLE_HEIGHT + LINE * len(confused(panels))


def draw(panels: list[Panel], figure: Figure) -> None:
    pairs, sides = confused(panels), [confusion(panel.row, panel.side) for panel in panels]
    (plots,) = subplots(
        figure, 1, len(panels), left=BARS_LEFT, right=COUNT_WIDTH, top=TITLE_HEIGHT, gap=COUNT_WIDTH
    )
    for axes, panel, cells in zip(plots, panels, sides, strict=True):
        lanes.draw_bars(axes, [cells[pair] for pair in pairs], [panel.colour] * len(pairs), 0.57)
        axes.bar_label(axes.containers[0], fmt=whole, padding=3, size=TEXT_SIZE)
        axes.set(xlim=(0, max(each[pair] for each in sides for pair in pairs)), frame_on=False)
        panel.draw_title(axes, axes.bbox.width + COUNT_WIDTH - 2, above=-2.7)

    def write(lane: int, label: str, total: str, answer: str, **style: Any) -> None:
        first = plots[0]
        lanes.write_in(first, lane, shorten(label, NAME_WIDTH - GAP), -BARS_LEFT, **style)
        lanes.write_in(first, lane, total, -NAME_WIDTH - 3 * GAP, ha="right", **style)
        lanes.write_in(first, lane, shorten(answer, NAME_WIDTH), -NAME_WIDTH - GAP, **style)

    write(-1, "Label", "Samples", "Taken for", weight="bold")
    lanes.underline_titles(plots[-1], plots[-1].bbox.x0, TEXT_WIDTH - plots[-1].bbox.x1)
    row, totals = panels[0].row, samples_by_label(sides[0])
    for lane, (label, answer) in enumerate(pairs):
        total = whole(totals[label])
        write(lane, class_name(row, label), total, class_name(row, answer), size=TEXT_SIZE)

"""The classes whose score moves most between the reference and a variant."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from edgebench.analysis.quantities import percent, points, whole
from edgebench.report.charts import lanes
from edgebench.report.document import Chart
from edgebench.report.figures import shorten, subplots
from edgebench.report.task_figures import (
    TITLE_HEIGHT,
    Captioned,
    ClassChange,
    Panel,
    class_name,
    largest_changes,
)
from edgebench.report.theme import INK, MUTED, TEXT_WIDTH, TONES

MOST_CLASSES = 10
FEW = 10  # objects or samples
LINE, GAP = 10.5, 16
NUMBER_WIDTH, TEXT_SIZE = 35, 6.8
LOSS, GAIN = TONES["bad"][0], TONES["good"][0]
PALE = {LOSS: "#e8bdb9", GAIN: "#b2d8c5"}


def chart(
    panels: list[Panel], stem: str, subject: str, score: str, counted: str
) -> Iterator[Captioned]:
    """If any class moves. `counted` names what a class has some number of."""
    if moved(panels):
        caption = (
            f"The reference's {score} in a class, and the variant's change to it. Small classes "
            "swing by chance, so those shown have the largest change times the square root of "
            f"their size, and those with fewer than {FEW} {counted} are pale."
        )
        title = f"Change in {score} by class: {subject}"
        drawing = partial(draw, panels, counted.title())
        yield caption, Chart(f"classes-{stem}", title, height(panels), drawing)


def moved(panels: list[Panel]) -> list[tuple[Panel, list[ClassChange]]]:
    changes = [(p, largest_changes(p.row, MOST_CLASSES)) for p in panels if p.side == "variant"]
    return [(panel, classes) for panel, classes in changes if classes]


def height(panels: list[Panel]) -> float:
    return TITLE_HEIGHT + LINE * (1 + max(len(classes) for _, classes in moved(panels)))


def draw(panels: list[Panel], counted: str, figure: Figure) -> None:
    """All panels share one scale."""
    shown = moved(panels)
    width = (TEXT_WIDTH + GAP) / len(shown) - GAP
    names_width = 0.33 * width
    left = names_width + 3 * NUMBER_WIDTH + 5
    (plots,) = subplots(figure, 1, len(shown), left=left, top=TITLE_HEIGHT + LINE, gap=left + GAP)
    changes = [0, *(each.change for _, classes in shown for each in classes)]

    def write(lane: int, name: str, numbers: list[str], **style: Any) -> None:
        lanes.write_in(axes, lane, shorten(name, names_width, TEXT_SIZE), -left, **style)
        for column, text in enumerate(numbers, start=1):
            offset = names_width + column * NUMBER_WIDTH - left
            lanes.write_in(axes, lane, text, offset, ha="right", **style)

    for axes, (panel, classes) in zip(plots, shown, strict=True):
        lanes.draw_bars(axes, [each.change for each in classes], [*map(_colour, classes)], 0.62)
        lanes.set_lanes(axes, max(len(each) for _, each in shown))
        axes.set_xlim(min(changes), max(changes))
        axes.spines["left"].set(position="zero", color=INK, linewidth=0.4)
        axes.spines["left"].set_bounds(-0.5, len(classes) - 0.5)
        panel.draw_title(axes, width, -left, above=LINE)
        lanes.underline_titles(axes, left)
        write(-1, "Class", [counted, "Ref. %", "Points"], size=6.3, color=MUTED)
        for lane, each in enumerate(classes):
            numbers = [whole(each.count), percent(each.reference), points(each.change, digits=1)]
            ink = MUTED if each.count < FEW else INK
            write(lane, class_name(panel.row, each.index), numbers, size=TEXT_SIZE, color=ink)


def _colour(each: ClassChange) -> str:
    colour = LOSS if each.change < 0 else GAIN
    return PALE[colour] if each.count < FEW else colour

"""The classes whose score moves most between the reference and a variant."""

from edgebench.analysis.quantities import percent, points, whole
from edgebench.report.canvas import Canvas
from edgebench.report.charts.panels import TITLE_HEIGHT, Panel
from edgebench.report.classes import ClassChange, class_name, largest_changes
from edgebench.report.font import Font
from edgebench.report.theme import INK, MUTED, RULE, TEXT_WIDTH, TONES

MOST_CLASSES = 10
FEW = 10  # objects or samples
LINE, GAP = 10.5, 16
NUMBER_WIDTH = 35
HEADER, BODY, FAINT = Font(6.3, MUTED), Font(6.8), Font(6.8, MUTED)
LOSS, GAIN = TONES["bad"][0], TONES["good"][0]
PALE = {LOSS: "#e8bdb9", GAIN: "#b2d8c5"}


def moved(panels: list[Panel]) -> list[tuple[Panel, list[ClassChange]]]:
    changes = [(p, largest_changes(p.row, MOST_CLASSES)) for p in panels if p.side == "variant"]
    return [(panel, classes) for panel, classes in changes if classes]


def height(panels: list[Panel]) -> float:
    return TITLE_HEIGHT + LINE * (1 + max(len(classes) for _, classes in moved(panels)))


def draw(panels: list[Panel], counted: str, canvas: Canvas) -> None:
    """`counted` names what a class has some number of. All panels share one scale."""
    shown = moved(panels)
    width = (TEXT_WIDTH + GAP) / len(shown) - GAP
    names_width = 0.33 * width
    bars_left = names_width + 3 * NUMBER_WIDTH + 5
    changes = [0, *(each.change for _, classes in shown for each in classes)]
    scale = (width - bars_left) / (max(changes) - min(changes))
    zero = bars_left - scale * min(changes)

    def write(name: str, numbers: list[str], font: Font, line: Canvas) -> None:
        line.text(0, LINE / 2, font.shorten(name, names_width), font)
        for column, text in enumerate(numbers, start=1):
            line.text(names_width + column * NUMBER_WIDTH, LINE / 2, text, font, "right")

    for number, (panel, classes) in enumerate(shown):
        area = canvas.moved(number * (width + GAP), 0)
        panel.draw_title(width, area)
        area = area.moved(0, TITLE_HEIGHT)
        write("Class", [counted, "Ref. %", "Points"], HEADER, area)
        area.line((0, LINE), (width, LINE), RULE)
        area.line((zero, LINE), (zero, LINE * (1 + len(classes))), INK, weight=0.4)
        for place, each in enumerate(classes, start=1):
            line = area.moved(0, place * LINE)
            numbers = [whole(each.count), percent(each.reference), points(each.change, digits=1)]
            few, colour = each.count < FEW, LOSS if each.change < 0 else GAIN
            write(class_name(panel.row, each.index), numbers, FAINT if few else BODY, line)
            line.box(zero, 2, scale * each.change, LINE - 4, PALE[colour] if few else colour)

"""A classifier's commonest mistakes, for when its classes are too many for a matrix."""

from edgebench.analysis.quantities import whole
from edgebench.report.canvas import Canvas
from edgebench.report.charts.panels import TITLE, TITLE_HEIGHT, Panel
from edgebench.report.classes import class_name, confusion, most_confused, samples_by_label
from edgebench.report.font import Font
from edgebench.report.theme import MUTED, RULE, TEXT_WIDTH

MOST_PAIRS = 10
LINE, GAP = 10.5, 6
NAME_WIDTH, TOTAL_WIDTH, COUNT_WIDTH = 98, 38, 28
BARS_LEFT = 2 * NAME_WIDTH + TOTAL_WIDTH + 2 * GAP
BODY = Font(6.8)


def confused(panels: list[Panel]) -> list[tuple[int, int]]:
    return most_confused([confusion(panel.row, panel.side) for panel in panels], MOST_PAIRS)


def height(panels: list[Panel]) -> float:
    return TITLE_HEIGHT + LINE * len(confused(panels))


def draw(panels: list[Panel], canvas: Canvas) -> None:
    pairs, sides = confused(panels), [confusion(panel.row, panel.side) for panel in panels]
    totals = samples_by_label(sides[0])
    middles = [TITLE_HEIGHT + (line + 0.5) * LINE for line in range(len(pairs))]

    def write(label: str, answer: str, total: str, y: float, font: Font) -> None:
        canvas.text(0, y, font.shorten(label, NAME_WIDTH - GAP), font)
        canvas.text(NAME_WIDTH + TOTAL_WIDTH - GAP, y, total, font, "right")
        canvas.text(NAME_WIDTH + TOTAL_WIDTH + GAP, y, font.shorten(answer, NAME_WIDTH), font)

    write("Label", "Taken for", "Samples", TITLE.line_height / 2, TITLE)
    canvas.line((0, TITLE_HEIGHT - 1), (TEXT_WIDTH, TITLE_HEIGHT - 1), RULE)
    for (label, answer), y in zip(pairs, middles, strict=True):
        row = panels[0].row
        write(class_name(row, label), class_name(row, answer), whole(totals[label]), y, BODY)

    width = (TEXT_WIDTH - BARS_LEFT) / len(panels)
    scale = (width - COUNT_WIDTH) / max(cells[pair] for cells in sides for pair in pairs)
    for number, (panel, cells) in enumerate(zip(panels, sides, strict=True)):
        area = canvas.moved(BARS_LEFT + number * width, 0)
        panel.draw_title(width - 2, area)
        for pair, y in zip(pairs, middles, strict=True):
            length = scale * cells[pair]
            area.box(0, y - 3, length, 6, panel.symbol.colour if panel.symbol else MUTED)
            area.text(length + 3, y, whole(cells[pair]), BODY)

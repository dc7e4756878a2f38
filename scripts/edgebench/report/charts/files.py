"""Draws a chart under its title, on a page or into image files."""

from pathlib import Path

from edgebench.report.canvas import Canvas
from edgebench.report.document import Chart, Document
from edgebench.report.font import Font
from edgebench.report.theme import TEXT_WIDTH

TITLE = Font(8.5, bold=True)
TITLE_HEIGHT = 20
MARGIN = 10
PNG_DPI = 170


def draw_titled(chart: Chart, canvas: Canvas) -> None:
    canvas.text(0, TITLE.line_height / 2, TITLE.shorten(chart.title, TEXT_WIDTH), TITLE)
    chart.draw(canvas.moved(0, TITLE_HEIGHT))


def save_charts(document: Document, folder: Path) -> None:
    for chart in document:
        if isinstance(chart, Chart):
            canvas = Canvas.blank(TEXT_WIDTH + 2 * MARGIN, TITLE_HEIGHT + chart.height + 2 * MARGIN)
            draw_titled(chart, canvas.moved(MARGIN, MARGIN))
            canvas.figure.savefig(folder / f"{chart.name}.png", dpi=PNG_DPI)
            canvas.figure.savefig(folder / f"{chart.name}.svg", metadata={"Date": None})

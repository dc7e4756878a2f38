"""A few inputs as the network receives them, so that wrong preprocessing or labels show."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from edgebench.analysis.quantities import counted
from edgebench.report.canvas import Canvas
from edgebench.report.charts import tensor
from edgebench.report.charts.picture import FOUND_COLOUR, TRUTH_COLOUR, Box, Picture
from edgebench.report.font import Font
from edgebench.report.pdf.strip import Strip, draw_stack, height_of, space
from edgebench.report.pdf.table import Cell, cell_lines
from edgebench.report.theme import INK, MUTED, TONES, house_style

__all__ = ["Box", "Sample", "save_preview"]

COLUMNS, TILE, GAP, MARGIN = 4, 180, 12, 16
WIDTH = COLUMNS * (TILE + GAP) - GAP
PLOT_HEIGHT = 112
LABEL_WIDTH = 90
MOST_TENSORS = 4
DPI = 170
TITLE, BODY, QUIET = Font(14, bold=True), Font(8.3), Font(8.3, MUTED)
TAG_SIZE = 6
# The mark says it too, for those who cannot tell the colours apart.
JUDGEMENTS = {
    True: ("✓", Font(8.3, TONES["good"][0], bold=True)),
    False: ("✗", Font(8.3, TONES["bad"][0], bold=True)),
    None: ("Answer:", Font(8.3, INK)),
}


@dataclass(frozen=True)
class Sample:
    name: str
    tensors: dict[str, np.ndarray]
    """One sample of each input."""
    is_image: bool = False
    """Whether the first tensor is an image: uint8, of shape [height, width, 1 or 3]."""
    label: str | None = None
    answer: str | None = None
    is_right: bool | None = None
    truth: list[Box] | None = None
    found: list[Box] | None = None


def save_preview(
    file: Path, title: str, facts: list[tuple[str, str]], samples: list[Sample]
) -> None:
    with house_style():
        draw_preview(title, facts, samples).savefig(file, format="png", dpi=DPI)


def draw_preview(title: str, facts: list[tuple[str, str]], samples: list[Sample]) -> Figure:
    strips = [_line(title, TITLE, WIDTH), space(4), *_facts(facts), *_key(samples)]
    for start in range(0, len(samples), COLUMNS):
        tiles = [list(_tile(sample)) for sample in samples[start : start + COLUMNS]]
        strips += [space(GAP), Strip(max(map(height_of, tiles)), partial(_draw_row, tiles))]
    canvas = Canvas.blank(WIDTH + 2 * MARGIN, height_of(strips) + 2 * MARGIN)
    draw_stack(strips, canvas.moved(MARGIN, MARGIN))
    return canvas.figure


def _facts(facts: list[tuple[str, str]]) -> Iterator[Strip]:
    left = LABEL_WIDTH + GAP
    for label, text in facts:
        yield from cell_lines(
            [Cell(label, QUIET, 0, LABEL_WIDTH), Cell(text, BODY, left, WIDTH - left)]
        )


def _key(samples: list[Sample]) -> Iterator[Strip]:
    def draw(text: str, colour: str, canvas: Canvas) -> None:
        canvas.box(0, 2.5, LABEL_WIDTH / 3, BODY.line_height - 5, colour)
        canvas.text(LABEL_WIDTH + GAP, BODY.line_height / 2, text, BODY)

    if any(sample.truth is not None for sample in samples):
        yield Strip(BODY.line_height, partial(draw, "Labelled objects", TRUTH_COLOUR))
    if any(sample.found is not None for sample in samples):
        yield Strip(BODY.line_height, partial(draw, "Found by the reference", FOUND_COLOUR))


def _tile(sample: Sample) -> Iterator[Strip]:
    yield _line(sample.name, QUIET)
    tensors = list(sample.tensors.items())
    for number, (name, values) in enumerate(tensors[:MOST_TENSORS]):
        if sample.is_image and number == 0:
            picture = Picture(values, sample.truth or [], sample.found or [])
            height = min(TILE, TILE * values.shape[0] / values.shape[1])
            yield Strip(height + 3, partial(picture.draw, TILE, height, TAG_SIZE))
        else:
            yield Strip(PLOT_HEIGHT, partial(tensor.draw, name, values, TILE, PLOT_HEIGHT))
    if len(tensors) > MOST_TENSORS:
        yield _line(f"and {counted(len(tensors) - MOST_TENSORS, 'more input')}", QUIET)
    if sample.label is not None:
        yield _line(f"Label: {sample.label}", BODY)
    if sample.answer is not None:
        mark, font = JUDGEMENTS[sample.is_right]
        yield _line(f"{mark} {sample.answer}", font)
    boxes = {"labelled": sample.truth, "found": sample.found}
    if counts := [f"{len(found)} {kind}" for kind, found in boxes.items() if found is not None]:
        yield _line(", ".join(counts), BODY)


def _line(text: str, font: Font, width: float = TILE) -> Strip:
    text = font.shorten(text, width)
    return Strip(font.line_height, lambda canvas: canvas.text(0, font.line_height / 2, text, font))


def _draw_row(tiles: list[list[Strip]], canvas: Canvas) -> None:
    for column, tile in enumerate(tiles):
        draw_stack(tile, canvas.moved(column * (TILE + GAP), 0))

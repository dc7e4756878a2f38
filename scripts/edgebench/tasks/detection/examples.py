"""A few test images with their boxes: a line for the labels, and one for each panel."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from PIL import Image

from edgebench.api.row import Row
from edgebench.api.task import Box
from edgebench.report.charts.axes import write
from edgebench.report.charts.picture import PIXELS_PER_POINT, Picture
from edgebench.report.figures import shorten, subplots
from edgebench.report.task_figures import TITLE_HEIGHT, Panel, class_name
from edgebench.report.theme import MUTED, TEXT_WIDTH, WASH

MOST_EXAMPLES = 4
GAP = 5
TALLEST = 115
NARROWEST, WIDEST = 0.6, 1.8  # a tile's width over its height, so that a panorama shrinks alone
TAG_SIZE, NAME_SIZE, NAME_HEIGHT = 4.4, 6.3, 12

Example = dict[str, Any]


def examples_of(row: Row) -> list[Example]:
    return row["detail"]["figures"].get("examples", [])[:MOST_EXAMPLES]


@dataclass(frozen=True)
class Examples:
    panels: list[Panel]

    @property
    def height(self) -> float:
        return len(self._lines) * (TITLE_HEIGHT + self._tile_height + GAP) - GAP + NAME_HEIGHT

    def draw(self, figure: Figure) -> None:
        widths = self._tile_height * self._shapes
        tiles = subplots(
            figure,
            len(self._lines),
            len(widths),
            right=TEXT_WIDTH + GAP - (widths + GAP).sum(),
            top=TITLE_HEIGHT,
            bottom=NAME_HEIGHT,
            gap=GAP,
            row_gap=TITLE_HEIGHT + GAP,
            width_ratios=widths,
        )
        for number, (image, width) in enumerate(zip(self._images, widths, strict=True)):
            pixels = _reduced(image, width, self._tile_height) if image else None
            for axes, (row, side) in zip(tiles[:, number], self._lines, strict=True):
                _draw_tile(axes, pixels, row, examples_of(row)[number], side)
            name = shorten(self._examples[number]["name"], width, NAME_SIZE)
            write(tiles[-1, number], name, (0, -6), (0, 0), size=NAME_SIZE, color=MUTED)
        if len(self._lines) > len(self.panels):
            write(tiles[0, 0], "Labels", (0, TITLE_HEIGHT - 5), weight="bold")
        for axes, panel in zip(tiles[-len(self.panels) :, 0], self.panels, strict=True):
            panel.draw_title(axes, TEXT_WIDTH)

    @property
    def _examples(self) -> list[Example]:
        return examples_of(self.panels[0].row)

    @property
    def _lines(self) -> list[tuple[Row, str]]:
        """Whose boxes each shows."""
        lines: list[tuple[Row, str]] = [(panel.row, panel.side) for panel in self.panels]
        labelled = any(example["truth"] is not None for example in self._examples)
        return [(self.panels[0].row, "truth"), *lines] if labelled else lines

    @cached_property
    def _images(self) -> list[Image.Image | None]:
        return [_read(example["picture"]) for example in self._examples]

    @property
    def _shapes(self) -> np.ndarray:
        return np.clip([i.width / i.height if i else 1 for i in self._images], NARROWEST, WIDEST)

    @property
    def _tile_height(self) -> float:
        """The same for all, so that they fill the line."""
        return min(TALLEST, (TEXT_WIDTH - GAP * (len(self._images) - 1)) / self._shapes.sum())


def _draw_tile(
    axes: Axes, pixels: np.ndarray | None, row: Row, example: Example, side: str
) -> None:
    if pixels is None:
        axes.set(xticks=[], yticks=[], facecolor=WASH)
        write(axes, "No picture", (0, 0), (0.5, 0.5), size=NAME_SIZE, color=MUTED, ha="center")
        return
    boxes = [_box(row, values, pixels) for values in example[side] or []]
    truth, found = (boxes, []) if side == "truth" else ([], boxes)
    Picture(pixels, truth, found).draw(axes, TAG_SIZE)


def _read(path: str) -> Image.Image | None:
    try:
        with Image.open(path) as image:
            return image.convert("RGB")
    except OSError:
        return None


def _reduced(image: Image.Image, width: float, height: float) -> np.ndarray:
    """At the size at which it is drawn, and in 256 colours: a PDF then packs it tighter."""
    scale = PIXELS_PER_POINT * min(width / image.width, height / image.height)
    size = max(1, int(scale * image.width)), max(1, int(scale * image.height))
    return np.asarray(image.resize(size).quantize().convert("RGB"))


def _box(row: Row, values: list[Any], pixels: np.ndarray) -> Box:
    height, width, _ = pixels.shape
    x1, y1, x2, y2, index, *score = np.array(values, float)
    text = " ".join([class_name(row, int(index)), *(f"{value:.2f}" for value in score)])
    return Box(x1 * width, y1 * height, x2 * width, y2 * height, text)

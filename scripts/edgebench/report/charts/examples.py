"""A few test images with their boxes: a line for the labels, and one for each panel."""

from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from PIL import Image

from edgebench.analysis.rows import Row
from edgebench.report.canvas import Canvas
from edgebench.report.charts.panels import TITLE, TITLE_HEIGHT, Panel
from edgebench.report.charts.picture import PIXELS_PER_POINT, Box, Picture
from edgebench.report.classes import class_name
from edgebench.report.font import Font
from edgebench.report.theme import MUTED, TEXT_WIDTH, WASH

MOST_EXAMPLES = 4
GAP = 5
TALLEST = 115
NARROWEST, WIDEST = 0.6, 1.8  # a tile's width over its height, so that a panorama shrinks alone
TAG_SIZE = 4.4
NAME = Font(6.3, MUTED)

Example = dict[str, Any]


def examples_of(row: Row) -> list[Example]:
    return (row["detail"].get("detection") or {}).get("examples", [])[:MOST_EXAMPLES]


@dataclass(frozen=True)
class Tile:
    left: float
    width: float
    height: float
    pixels: np.ndarray | None

    def draw(self, row: Row, example: Example, side: str, line: Canvas) -> None:
        canvas = line.moved(self.left, TITLE_HEIGHT)
        if self.pixels is None:
            canvas.box(0, 0, self.width, self.height, WASH)
            canvas.text(self.width / 2, self.height / 2, "No picture", NAME, "center")
            return
        boxes = [_box(row, values, self.pixels) for values in example[side] or []]
        truth, found = (boxes, []) if side == "truth" else ([], boxes)
        Picture(self.pixels, truth, found).draw(self.width, self.height, TAG_SIZE, canvas)


@dataclass(frozen=True)
class Examples:
    panels: list[Panel]

    @property
    def height(self) -> float:
        return (len(self.panels) + self._labelled) * self._line_height + NAME.line_height

    def draw(self, canvas: Canvas) -> None:
        if self._labelled:
            canvas.text(0, TITLE.line_height / 2, "Labels", TITLE)
            canvas = self._draw_line(self.panels[0].row, "truth", canvas)
        for panel in self.panels:
            panel.draw_title(TEXT_WIDTH, canvas)
            canvas = self._draw_line(panel.row, panel.side, canvas)
        for tile, example in zip(self._tiles, self._examples, strict=True):
            canvas.text(tile.left, 1, NAME.shorten(example["name"], tile.width), NAME)

    def _draw_line(self, row: Row, side: str, canvas: Canvas) -> Canvas:
        """Returns the canvas below the line."""
        for tile, example in zip(self._tiles, examples_of(row), strict=True):
            tile.draw(row, example, side, canvas)
        return canvas.moved(0, self._line_height)

    @property
    def _examples(self) -> list[Example]:
        return examples_of(self.panels[0].row)

    @property
    def _labelled(self) -> bool:
        return any(example["truth"] is not None for example in self._examples)

    @property
    def _line_height(self) -> float:
        return TITLE_HEIGHT + self._tiles[0].height + GAP

    @cached_property
    def _tiles(self) -> list[Tile]:
        """Of one height, which fills the line."""
        images = [_read(example["picture"]) for example in self._examples]
        shapes = np.clip([i.width / i.height if i else 1 for i in images], NARROWEST, WIDEST)
        height = min(TALLEST, (TEXT_WIDTH - GAP * (len(images) - 1)) / shapes.sum())
        widths = height * shapes
        lefts = accumulate(widths + GAP, initial=0.0)
        return [
            Tile(left, width, height, _reduced(image, width, height) if image else None)
            for left, width, image in zip(lefts, widths, images, strict=False)
        ]


def _read(path: str) -> Image.Image | None:
    try:
        with Image.open(path) as image:
            return image.convert("RGB")
    except OSError:
        return None


def _reduced(image: Image.Image, width: float, height: float) -> np.ndarray:
    """At the size at which it is drawn, and in 256 colours: a PDF then stores a byte a pixel."""
    scale = PIXELS_PER_POINT * min(width / image.width, height / image.height)
    size = max(1, int(scale * image.width)), max(1, int(scale * image.height))
    return np.asarray(image.resize(size).quantize().convert("RGB"))


def _box(row: Row, values: list[Any], pixels: np.ndarray) -> Box:
    height, width, _ = pixels.shape
    x1, y1, x2, y2, index, *score = np.array(values, float)
    text = " ".join([class_name(row, int(index)), *(f"{value:.2f}" for value in score)])
    return Box(x1 * width, y1 * height, x2 * width, y2 * height, text)

"""Brings boxes from the image that was annotated to the upright one that is there."""

from pathlib import Path
from typing import Any

import numpy as np

from edgebench.data.survey import Surveyed
from edgebench.data.text import count_note
from edgebench.errors import Failed

# By EXIF orientation, how stored pixels become upright: swap the axes, then mirror x, then y.
TURNS = {
    2: (False, True, False),
    3: (False, True, True),
    4: (False, False, True),
    5: (True, False, False),
    6: (True, True, False),
    7: (True, True, True),
    8: (True, False, True),
}

Size = tuple[float, float]


class Frames:
    """`sizes` are those that the annotation file gives for the `test` images."""

    def __init__(self, file: Path, sizes: list[Size | None], test: list[Surveyed]) -> None:
        self._file = file
        # Only a quarter turn shows whether the annotation tool heeded EXIF. The rest follow suit.
        shown = {_is_stored(*pair) for pair in zip(sizes, test, strict=True)} - {None}
        self._ignores_exif = shown == {True}
        self._is_guess = len(shown) != 1
        self._turned: list[str] = []
        self._guessed: list[str] = []
        self._scaled: list[str] = []

    def upright(self, boxes: Any, size: Size | None, image: Surveyed) -> Any:
        is_stored = _is_stored(size, image)
        if is_stored is None and image.orientation != 1:
            is_stored = self._ignores_exif
            self._guessed += [image.file] * self._is_guess
        swaps, *mirrors = TURNS[image.orientation] if is_stored else (False, False, False)
        if swaps:
            boxes, size = boxes[:, [1, 0, 3, 2]], size and size[::-1]
        if size and size != image.size:
            if not _is_alike(size, image.size):
                raise Failed(
                    f"{self._file} is for an image of {size[0]:g} × {size[1]:g} pixels, but "
                    f"{image.file} has {image.size[0]} × {image.size[1]}"
                )
            boxes = boxes * np.tile(np.divide(image.size, size), 2)
            self._scaled.append(image.file)
        for axis in np.flatnonzero(mirrors):
            boxes[:, [axis, axis + 2]] = image.size[axis] - boxes[:, [axis + 2, axis]]
        self._turned += [image.file] * bool(is_stored)
        return boxes

    def notes(self) -> list[str]:
        return [
            *count_note("Images whose boxes were turned with them, by EXIF", self._turned),
            *count_note("Images turned by EXIF whose boxes are taken as upright", self._guessed),
            *count_note("Resized images whose boxes were scaled to fit", self._scaled),
        ]


def _is_stored(size: Size | None, image: Surveyed) -> bool | None:
    """Whether `size` is that of the pixels as stored, before a quarter turn. None if unclear."""
    if size is None or image.orientation < 5:
        return None
    as_stored, as_upright = _is_alike(size[::-1], image.size), _is_alike(size, image.size)
    return None if as_stored == as_upright else as_stored


def _is_alike(one: Size, other: Size) -> bool:
    """Whether the smaller is the larger resized, to within a pixel."""
    (width, height), (large_width, large_height) = sorted([one, other])
    return abs(width * large_height - height * large_width) <= max(large_width, large_height)

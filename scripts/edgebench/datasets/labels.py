"""A data set's labels as the user wrote them. What they mean to a model is for `truth` to say."""

import base64
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from edgebench.datasets.text import whole_number
from edgebench.errors import Failed
from edgebench.listing import folders_in

OBJECT = np.dtype([("image", "<i4"), ("box", "<f8", (4,)), ("label", "<i4"), ("crowd", "?")])


@dataclass
class Labels:
    """The index's "labels". A sample's label, or an object's, is a position in `texts`."""

    form: str  # folders, table, array, coco or yolo
    source: str
    texts: list[str] = field(default_factory=list)
    # Where each is first used, for messages. None for an empty folder or an unused category.
    places: list[str | None] = field(default_factory=list)
    ids: list[int] | None = None  # COCO's, for each of `texts`
    class_count: int | None = None  # the width of one-hot labels
    classes_file: str | None = None  # one that lies among YOLO labels
    of_samples: list[int] | None = None
    objects: list[str] | None = None  # `packed`, for each test image

    def __post_init__(self) -> None:
        self._positions = {text: position for position, text in enumerate(self.texts)}

    def position(self, text: str, place: str) -> int:
        if text not in self._positions:
            self._positions[text] = len(self.texts)
            self.texts.append(text)
            self.places.append(None)
        position = self._positions[text]
        self.places[position] = self.places[position] or place
        return position

    def used(self) -> dict[int, str]:
        return {position: place for position, place in enumerate(self.places) if place}

    def numbers(self) -> dict[int, int] | None:
        """Each used label as a number, if all are numbers."""
        parsed = {position: whole_number(self.texts[position]) for position in self.used()}
        numbers = {position: each for position, each in parsed.items() if each is not None}
        return numbers if len(numbers) == len(parsed) and self.ids is None else None

    def span(self) -> int:
        """How many classes the labels need: from the lowest number to the highest, or the names."""
        numbers = (self.numbers() or {}).values()
        return max(numbers) - min(numbers) + 1 if numbers else len(self.texts)

    def unpacked(self) -> Any:
        content = bytearray()
        for of_image in self.objects or []:
            content += base64.b64decode(of_image)
        return np.frombuffer(content, OBJECT)


def packed(objects: Any) -> str:
    """As JSON lists they would take five times the memory."""
    return base64.b64encode(np.array(objects, OBJECT).tobytes()).decode()


def from_folders(
    root: Path, images: list[str], prefix: str
) -> tuple[Labels, dict[str, int]] | None:
    """Each image's label is its first folder after `prefix`. None if there are no folders."""
    paths, source = {image: image.removeprefix(prefix) for image in images}, root / prefix
    loose = [image for image, path in paths.items() if "/" not in path]
    if len(loose) == len(images):
        return None
    if loose:
        raise Failed(f"{root / loose[0]} is in no class folder; move it, or give a `labels` table")
    # An empty folder still takes its index, so that a subset keeps the model's class order.
    names = folders_in(source)
    labels = Labels("folders", str(source), names, [None] * len(names))
    return labels, {
        image: labels.position(path.partition("/")[0], str(source)) for image, path in paths.items()
    }

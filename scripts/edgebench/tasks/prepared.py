"""What the `prepare` stage found out about a model's test set."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from edgebench.files import read_json
from edgebench.tasks.settings import DetectorLayout

SHOWN_SAMPLES = 8  # the first ones, in the preview and the report
# The upright image's width and height; and its left, top, width and height in the input.
IMAGE = np.dtype([("size", "i4", 2), ("placement", "i4", 4)])


class Prepared:
    def __init__(self, inputs: Path) -> None:
        data = read_json(inputs / "data.json")
        self.count: int = read_json(inputs / "test/samples.json")["count"]
        self.preprocess: dict[str, Any] | None = data["preprocess"]
        self.notes: list[str] = data["notes"]
        self.names: list[str] = data["names"]  # of the shown samples
        self.classes: int | None = data["classes"]
        self.class_names: list[str] | None = data["class_names"]
        # Of a classifier.
        self.scores: str | None = data.get("scores")  # the output that holds them
        self.background: int | None = data.get("background")
        self.labels = _load(inputs / "labels.npy")
        # Of a detector.
        self.layout: DetectorLayout | None = data.get("layout")
        self.input_size: list[int] | None = data.get("input_size")
        self.images: Any = _load(inputs / "images.npy")
        self.objects = _load(inputs / "objects.npy")
        self.pictures = {int(each.stem): each for each in sorted(inputs.glob("pictures/*.jpg"))}

    @property
    def is_detection(self) -> bool:
        return self.layout is not None

    @property
    def counted_objects(self) -> NDArray[Any] | None:
        return None if self.objects is None else self.objects[~self.objects["crowd"]]

    def objects_in(self, image: int) -> NDArray[Any]:
        assert self.objects is not None
        first, end = np.searchsorted(self.objects["image"], [image, image + 1])
        return self.objects[first:end]

    def counted_objects_in(self, image: int) -> NDArray[Any]:
        objects = self.objects_in(image)
        return objects[~objects["crowd"]]

    def class_name(self, label: int) -> str:
        return self.class_names[label] if self.class_names else f"class {label}"


def _load(file: Path) -> NDArray[Any] | None:
    return np.load(file) if file.exists() else None

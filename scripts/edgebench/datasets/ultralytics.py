"""Ultralytics' data.yaml, which names a data set's parts. The Snakefile loads this."""

import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from edgebench.datasets.text import whole_number
from edgebench.errors import Failed
from edgebench.files import open_text
from edgebench.listing import files_under, is_image

LEVELS_UP = 2  # from labels/val or valid/labels


@dataclass(frozen=True)
class DataYaml:
    file: Path
    content: dict[str, Any]

    @classmethod
    def read(cls, file: Path) -> "DataYaml":
        try:
            with open_text(file) as text:
                content = yaml.load(text, yaml.BaseLoader)
        except yaml.YAMLError as error:
            raise Failed(f"{file} is not valid YAML: {' '.join(str(error).split())}") from None
        if not isinstance(content, dict) or not content.keys() & {"val", "kpt_shape"}:
            raise Failed(f"{file} has no `val`, which names the images of a YOLO data set")
        return cls(file, content)

    @property
    def keypoint_values(self) -> int | None:
        """How many numbers follow the box in a pose label."""
        shape = self.content.get("kpt_shape")
        if not shape:
            return None
        lengths = [whole_number(str(each)) or 0 for each in shape]
        if not isinstance(shape, list) or len(shape) != 2 or not all(lengths):
            raise Failed(f"{self.file}: kpt_shape is {shape}, and not like [17, 3]")
        return lengths[0] * lengths[1]

    def places(self, part: str) -> list[Path]:
        """Folders of images, or files that list them."""
        written = self.content.get(part) or []
        listed = written if isinstance(written, list) else [written]
        return [self._find(part, str(each)) for each in listed]

    def images(self, part: str) -> list[Path]:
        found: list[Path] = []
        for place in self.places(part):
            if place.is_dir():
                found += (place / name for name in files_under(place) if is_image(name))
            else:
                found += _listed(place)
        return found

    def watched(self) -> list[Path]:
        """All that its images and labels are read from."""
        places = [*self.places("val"), *self.places("train")]
        lists = [place for place in places if not place.is_dir()]
        folders = {*places, *(image.parent for each in lists for image in _listed(each))}
        mirrors = (labels_folder(folder) for folder in folders.difference(lists))
        return sorted({self.file, *folders, *filter(Path.is_dir, mirrors)})

    def _find(self, part: str, written: str) -> Path:
        """`path` is often another machine's, and Roboflow writes a ../ too many."""
        beside, relative = self.file.parent, written.replace("\\", "/")
        roots = [beside / str(self.content.get("path", "")), beside]
        tried = [root / each for root in roots for each in (relative, relative.removeprefix("../"))]
        for place in filter(Path.exists, tried):
            return Path(os.path.normpath(place))
        raise Failed(f"{self.file}: `{part}` is {written!r}, but there is no {tried[0]}")


def nearby(folder: Path) -> list[DataYaml]:
    """Those in the folder and a little above it, the nearest first."""
    found = []
    for level in range(LEVELS_UP + 1):
        place = Path(os.path.normpath(folder.joinpath(*[".."] * level)))
        for file in sorted([*place.glob("*.yaml"), *place.glob("*.yml")]):
            with suppress(Failed, OSError):  # some other program's
                found.append(DataYaml.read(file))
    return found


def labels_folder(images: Path) -> Path:
    """The same path with its last `images` replaced by `labels`."""
    parts = list(images.parts)
    if "images" in parts:
        parts[-1 - parts[::-1].index("images")] = "labels"
    return Path(*parts)


def _listed(file: Path) -> list[Path]:
    with open_text(file) as text:
        names = [line.strip().replace("\\", "/") for line in text]
    return [Path(os.path.normpath(file.parent / name)) for name in names if is_image(name)]

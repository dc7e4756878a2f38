"""YOLO text labels: a file for each image, and in it `class x y width height` for each object."""

from collections.abc import Iterator
from pathlib import Path

from edgebench.data.labels import Labels, packed
from edgebench.data.listing import files_under, is_text, stem_of
from edgebench.data.survey import Surveyed
from edgebench.data.text import count_note, folded, open_text
from edgebench.errors import Failed

CLASS_LISTS = ("classes.txt", "classes.names", "obj.names", "labels.txt")
OVERHANG = 0.25  # tools let a box stick out of the image; pixels would be far beyond this


class YoloFolder:
    def __init__(self, folder: Path, images: list[str]) -> None:
        self._folder = folder
        texts = {folded(name): name for name in files_under(folder) if is_text(name)}
        self.images = {image: _label_file(image, texts) for image in images}
        used = set(self.images.values())
        spare = [name for name in texts.values() if name not in used]
        lists = [name for name in spare if folded(name).rpartition("/")[2] in CLASS_LISTS]
        self._classes_file = str(folder / lists[0]) if lists else None
        if not any(used):
            raise Failed(
                f"{folder} has no YOLO label file for any image, such as "
                f"{stem_of(images[0])}.txt for {images[0]}"
            )
        bare = [image for image, file in self.images.items() if file is None]
        self.notes = [
            *count_note("Images without a label file, taken to show no object", bare),
            *count_note(
                "Label files without an image", [name for name in spare if name not in lists]
            ),
        ]

    def labels(self, names: list[str], test: list[Surveyed]) -> tuple[Labels, list[str]]:
        labels = Labels("yolo", str(self._folder), classes_file=self._classes_file)
        labels.objects, outlined = [], []
        for number, (name, image) in enumerate(zip(names, test, strict=True)):
            file = self.images[name]
            entries = list(_entries(self._folder / file)) if file else []
            if file and any(len(values) > 4 for *_, values in entries):
                outlined.append(file)
            objects = [
                (number, _corners(values, image.size), labels.position(str(label), where), False)
                for where, label, values in entries
            ]
            labels.objects.append(packed(objects))
        return labels, count_note("Label files whose polygons became boxes", outlined)


def labels_nearby(root: Path, images: list[str]) -> Path | None:
    """The folder in which Darknet or Ultralytics would find labels for these images."""
    for folder in (root, Path(_mirrored(root.as_posix(), "labels/")), root.parent / "labels"):
        texts = {folded(name): name for name in files_under(folder) if is_text(name)}
        if any(_label_file(image, texts) for image in images):
            return folder
    return None


def _label_file(image: str, texts: dict[str, str]) -> str | None:
    own = folded(f"{stem_of(image)}.txt")
    candidates = (own, _mirrored(own, "labels/"), _mirrored(own, ""), folded(f"{image}.txt"))
    return next((texts[each] for each in candidates if each in texts), None)


def _mirrored(path: str, replacement: str) -> str:
    """With its last folder named `images` replaced."""
    before, found, after = f"/{path}/".rpartition("/images/")
    return f"{before}/{replacement}{after}"[1:-1] if found else path


def _entries(file: Path) -> Iterator[tuple[str, int, list[float]]]:
    with open_text(file) as text:
        lines = [(number, line.partition("#")[0].strip()) for number, line in enumerate(text, 1)]
    for number, line in lines:
        if line:
            where = f"{file}, line {number}"
            yield where, *_parsed(line, where)


def _parsed(line: str, where: str) -> tuple[int, list[float]]:
    words = line.split()
    try:
        # Tools that follow the locale write 0,5.
        label, *values = (float(word.replace(",", ".")) for word in words)
    except ValueError:
        label, values = -1.0, []
    is_polygon = len(values) >= 6 and len(values) % 2 == 0
    if label < 0 or not label.is_integer() or not (len(values) == 4 or is_polygon):
        raise Failed(
            f"{where}: expected a class index and `x y width height` or a polygon, but found "
            f"{line[:80]!r}"
        )
    if not all(-OVERHANG <= value <= 1 + OVERHANG for value in values):
        raise Failed(
            f"{where}: YOLO's coordinates are fractions of the image from 0 to 1, but these are "
            f"{' '.join(words[1:9])}"
        )
    if not is_polygon and min(values[2:]) < 0:
        raise Failed(f"{where}: the box has a negative width or height")
    return int(label), values


def _corners(values: list[float], size: tuple[int, int]) -> list[float]:
    if len(values) > 4:
        corners = [min(values[::2]), min(values[1::2]), max(values[::2]), max(values[1::2])]
    else:
        x, y, width, height = values
        corners = [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
    return [fraction * side for fraction, side in zip(corners, size * 2, strict=True)]
